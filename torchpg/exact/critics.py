"""What a critic should converge to, and how far an estimate is from the truth."""

import torch
from torch import Tensor

from torchpg.exact.arrays import Array, as_array
from torchpg.exact.chain import Chain
from torchpg.exact.linear import solve
from torchpg.exact.mdp import FiniteMDP
from torchpg.exact.policy import Policy, policy_table
from torchpg.exact.values import stationary_distribution


def lstd_fixed_point(
    mdp: FiniteMDP,
    policy: Policy,
    features: Array,
    gamma: float | None,
    lam: float = 0.0,
    *,
    inputs: Array | None = None,
) -> Tensor:
    """The weights that LSTD(λ) and linear TD(λ) approach, for [S, m] `features`.

    They solve E[z·(φ − γφ′)ᵀ]·w = E[R·z], and are the shortest solution if there are several.
    If `gamma` is None, both vectors gain a 1, and the last of the m + 1 weights is r(π).
    """
    table = policy_table(mdp, policy, inputs=inputs)
    chain = Chain(mdp, table, gamma)
    basis = as_array("features", features, states=mdp.num_states, features=None)
    if not 0 <= lam <= 1 or (lam == 1 and gamma is None):
        raise ValueError(
            f"lam is {lam}, but traces must fade or be cleared. Set it from 0 to 1, and below 1 "
            "for the average reward."
        )
    chain.require_one_recurrent_class("the LSTD fixed point")
    shares = stationary_distribution(mdp, table)
    onward = chain.discount * chain.transitions
    # Row s is d(s)·E[z | S = s]. States that are never visited must not make this singular.
    fading = torch.eye(mdp.num_states).double() - lam * onward * chain.reachable[:, None]
    traces = solve(fading.T, shares[:, None] * basis)
    differences = basis - onward @ basis
    if gamma is None:
        traces = torch.column_stack([traces, shares])
        differences = torch.column_stack([differences, torch.ones_like(shares)])
    return torch.linalg.pinv(traces.T @ differences, rtol=1e-13) @ (traces.T @ chain.rewards)


def value_error(
    mdp: FiniteMDP,
    policy: Policy,
    values: Array,
    gamma: float | None,
    *,
    inputs: Array | None = None,
) -> Tensor:
    """√(Σ_s d(s)·(values(s) − v(s))²), where d is the share of steps taken from each state.

    If `gamma` is None, the estimate is first shifted by the constant that suits it best.
    """
    table = policy_table(mdp, policy, inputs=inputs)
    estimate = as_array("values", values, states=mdp.num_states)
    errors = estimate - Chain(mdp, table, gamma).state_values
    shares = stationary_distribution(mdp, table)
    if gamma is None:
        errors = errors - shares @ errors
    return (shares @ errors.square()).sqrt()
