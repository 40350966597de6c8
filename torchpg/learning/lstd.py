"""LSTD(λ): w = A⁻¹b with A = εI + Σ z·dᵀ and b = Σ R·z, kept by Sherman–Morrison in float64."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchpg.options import check_number

MAX_FEATURES = 4096
NEAR_ZERO = 1e-3  # A smaller denominator would cost P too many digits.
BACKLOG = 4


class Backlog(NamedTuple):
    """Samples that would have made A singular. They wait here until `settle` folds them in."""

    traces: Tensor
    differences: Tensor
    rewards: Tensor
    length: Tensor


class LSTDState(NamedTuple):
    inverse: Tensor
    """P = A⁻¹, which is not symmetric."""
    weights: Tensor
    trace: Tensor
    turn: Tensor
    """The diagonal entry of εI that forgetting restores next."""
    backlog: Backlog


def init(features: int, average: bool, epsilon: float, forgetting: float) -> LSTDState:
    """The state before any sample. The average-reward form has one more weight, which is r(π)."""
    check_number("epsilon", epsilon, above=True)
    check_number("forgetting", forgetting, high=1, above=True)
    if features > MAX_FEATURES:
        raise ValueError(
            f"LSTD keeps a square matrix, which for {features:,} features takes "
            f"{8 * features**2 / 2**20:,.0f} MiB; the limit is {MAX_FEATURES:,} features. "
            "Use fewer (critic.features), or critic=td."
        )
    size = features + average
    if (1 - forgetting) * size > 10:
        raise ValueError(
            f"forgetting={forgetting} fades {size} features faster than their regularisation can "
            f"be restored. Raise it to {1 - 10 / size:.6f} or more."
        )

    def zeros(*shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64)

    backlog = Backlog(zeros(BACKLOG, size), zeros(BACKLOG, size), zeros(BACKLOG), zeros().long())
    inverse = torch.eye(size, dtype=torch.float64) / epsilon
    return LSTDState(inverse, zeros(size), zeros(features), zeros().long(), backlog)


def sample(trace: Tensor, difference: Tensor, average: bool) -> tuple[Tensor, Tensor]:
    """z and d = φ − γφ′, each extended by a 1 in the average-reward form."""
    if average:
        return pad(trace, (0, 1), value=1.0), pad(difference, (0, 1), value=1.0)
    return trace, difference


def _reciprocal(denominator: Tensor) -> Tensor:
    """1/denominator, or 0, which leaves P and w alone, if the denominator is near zero."""
    return torch.where(denominator.abs() < NEAR_ZERO, 0.0, 1 / denominator)


def update(
    state: LSTDState,
    phi: Tensor,
    reward: Tensor,
    discounted_next_phi: Tensor,
    decay: Tensor,
    forgetting: Tensor | None,
    epsilon: Tensor,
) -> LSTDState:
    """A ← f·A + z·dᵀ and b ← f·b + R·z, where z ← γλ·z + φ.

    With v = Pᵀd: P −= (P·z)·vᵀ/(1 + vᵀz), and w += P·z·(R − dᵀw)/(1 + vᵀz).
    """
    trace = decay * state.trace + phi
    size = len(state.weights)
    z, d = sample(trace, phi - discounted_next_phi, average=size > len(phi))
    growth = 1.0 if forgetting is None else 1 / forgetting
    gain, v = growth * (state.inverse @ z), growth * (d @ state.inverse)
    share = _reciprocal(1 + v @ z)
    gain = share * gain
    inverse = growth * state.inverse - gain[:, None] * v
    weights = state.weights + gain * (reward - d @ state.weights)

    turn = state.turn
    if forgetting is not None:
        # Forgetting fades εI too, and P would overflow along features that are never active.
        # So put it back, one diagonal entry a step, as a sample with z = c·e, d = e and R = 0.
        i, c = turn[None], (1 - forgetting) * size * epsilon
        column = growth * state.inverse.index_select(1, i)[:, 0] - gain * v[i]
        row = growth * state.inverse.index_select(0, i)[0] - gain[i] * v
        column = c * column * _reciprocal(1 + c * row[i])
        inverse = inverse - column[:, None] * row
        weights = weights - column * weights[i]
        turn = torch.where(turn + 1 < size, turn + 1, 0)

    traces, differences, rewards, count = state.backlog
    slot = (torch.arange(BACKLOG) == count) & (share == 0)
    backlog = Backlog(
        torch.where(slot[:, None], z, traces if forgetting is None else forgetting * traces),
        torch.where(slot[:, None], d, differences),
        torch.where(slot, reward, rewards),
        count + (share == 0),
    )
    return LSTDState(inverse, weights, trace, turn, backlog)


def settle(state: LSTDState, threshold: float = NEAR_ZERO) -> LSTDState:
    """Fold the backlog in by Woodbury's identity, if A with it is regular or the backlog is full.

    Unlike `update`, this branches on data: the shell calls it while `backlog.length` is not zero.
    """
    count = int(state.backlog.length)
    if not count or not state.inverse.isfinite().all():
        return state
    z, d, rewards = (x[:count] for x in state.backlog[:3])
    gains, v = state.inverse @ z.T, d @ state.inverse
    identity = torch.eye(count, dtype=torch.float64)
    denominator = identity + v @ z.T
    smallest = torch.linalg.svdvals(denominator)[-1]
    if smallest < threshold and count < BACKLOG:
        return state
    if smallest < 1e-9:
        denominator = denominator + 1e-8 * identity  # Counts these samples 1 − 1e-8 times each.
    gains = torch.linalg.solve(denominator, gains, left=False)
    return state._replace(
        inverse=state.inverse - gains @ v,
        weights=state.weights + gains @ (rewards - d @ state.weights),
        backlog=Backlog(*map(torch.zeros_like, state.backlog)),
    )


def solve(
    state: LSTDState,
    traces: Tensor,
    differences: Tensor,
    rewards: Tensor,
    forgetting: float,
    epsilon: float,
) -> LSTDState:
    """The state after a batch of samples, one a row, by forming A and b and solving."""
    size, steps = len(state.weights), len(rewards)
    z, d = sample(traces, differences, average=size > traces.shape[1])
    earlier = torch.linalg.inv(state.inverse)
    waiting = state.backlog.traces.T
    fade = forgetting ** torch.arange(steps - 1, -1, -1, dtype=torch.float64)
    z = (fade[:, None] * z).T
    a = forgetting**steps * (earlier + waiting @ state.backlog.differences) + z @ d
    b = (
        forgetting**steps * (earlier @ state.weights + waiting @ state.backlog.rewards)
        + z @ rewards
    )
    turns = (state.turn + torch.arange(steps)) % size
    a.diagonal().index_add_(0, turns, (1 - forgetting) * size * epsilon * fade)
    inverse, failed = torch.linalg.inv_ex(a)
    if failed:
        raise ValueError("These samples make A singular. Add more of them, or change epsilon.")
    empty = Backlog(*map(torch.zeros_like, state.backlog))
    return LSTDState(
        inverse, torch.linalg.solve(a, b), state.trace, (state.turn + steps) % size, empty
    )
