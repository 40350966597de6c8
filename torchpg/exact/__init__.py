"""Ground truth for finite MDPs, by linear algebra in float64.

Most functions take `(mdp, policy, gamma)`. `gamma=None` is the average-reward objective, and
`gamma=1` the total reward of an episode. A policy is an [S, A] table of probabilities, or a
module from a batch of one input row to logits; `inputs=` replaces the rows that it is given.
"""

from torchpg.exact.critics import lstd_fixed_point, value_error
from torchpg.exact.gradients import fisher_matrix, natural_gradient, policy_gradient
from torchpg.exact.mdp import FiniteMDP, random_mdp
from torchpg.exact.optimal import optimal_policy
from torchpg.exact.policy import policy_table
from torchpg.exact.values import (
    action_values,
    objective,
    state_values,
    stationary_distribution,
    visit_counts,
)

__all__ = [
    "FiniteMDP",
    "action_values",
    "fisher_matrix",
    "lstd_fixed_point",
    "natural_gradient",
    "objective",
    "optimal_policy",
    "policy_gradient",
    "policy_table",
    "random_mdp",
    "state_values",
    "stationary_distribution",
    "value_error",
    "visit_counts",
]
