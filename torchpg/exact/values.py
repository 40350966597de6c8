"""What a policy earns, and where it spends its time."""

from torch import Tensor

from torchpg.exact.arrays import Array
from torchpg.exact.chain import Chain
from torchpg.exact.mdp import FiniteMDP
from torchpg.exact.policy import Policy, policy_table


def objective(
    mdp: FiniteMDP, policy: Policy, gamma: float | None, *, inputs: Array | None = None
) -> Tensor:
    """r(π) if `gamma` is None, else J = E[v(S₀)]; both start from the initial distribution."""
    chain = Chain(mdp, policy_table(mdp, policy, inputs=inputs), gamma)
    return chain.visits @ chain.rewards


def visit_counts(
    mdp: FiniteMDP, policy: Policy, gamma: float | None, *, inputs: Array | None = None
) -> Tensor:
    """[S]: η(s) = Σ_t γ^t·Pr(S_t = s). If `gamma` is None, visits per step, which is d."""
    return Chain(mdp, policy_table(mdp, policy, inputs=inputs), gamma).visits


def stationary_distribution(
    mdp: FiniteMDP, policy: Policy, gamma: float | None = None, *, inputs: Array | None = None
) -> Tensor:
    """[S]: d, the long-run share of steps taken from each state, one episode after another.

    With a `gamma`, the task also restarts with probability 1 − γ a step, which gives η/Ση.
    """
    table = policy_table(mdp, policy, inputs=inputs)
    visits = Chain(mdp, table, gamma, restarting=gamma is None).visits
    return visits / visits.sum()


def state_values(
    mdp: FiniteMDP, policy: Policy, gamma: float | None, *, inputs: Array | None = None
) -> Tensor:
    """[S]: v. If `gamma` is None, the differential values whose mean under d is 0."""
    return Chain(mdp, policy_table(mdp, policy, inputs=inputs), gamma).state_values


def action_values(
    mdp: FiniteMDP, policy: Policy, gamma: float | None, *, inputs: Array | None = None
) -> Tensor:
    """[S, A]: q, whose mean under the policy is `state_values`."""
    return Chain(mdp, policy_table(mdp, policy, inputs=inputs), gamma).action_values
