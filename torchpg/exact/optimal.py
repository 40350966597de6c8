"""The best policy of a finite MDP."""

import numpy as np
import torch
from torch import Tensor

from torchpg.exact.chain import Chain
from torchpg.exact.mdp import FiniteMDP
from torchpg.exact.values import objective

# An improvement smaller than this, relative to the values, may be rounding and could cycle.
_TIE = 1e-10
_MAX_ITERATIONS = 1000
_STARTS = 4
_MAX_LOGIT = 10.0


def optimal_policy(mdp: FiniteMDP, gamma: float | None, *, by_state: bool = False) -> Tensor:
    """[S, A]: the best policy that acts on the current observation, or with `by_state` the state.

    Policy iteration finds the best policy by state, exactly. If that one tells apart states that
    share an observation, no agent could follow it. The best one that does not may be stochastic
    and is NP-hard to find, so the answer is then the best of several local maxima.

    With `gamma=1`, only policies that terminate are considered.
    """
    with torch.no_grad():
        table = _policy_iteration(mdp, gamma)
    if by_state:
        return table
    groups = mdp.inputs.unique(dim=0, return_inverse=True)[1]
    same = groups[:, None] == groups
    if table.equal(table[same.byte().argmax(1)]):
        return table
    return _ascend(mdp, gamma, groups)


def _policy_iteration(mdp: FiniteMDP, gamma: float | None) -> Tensor:
    """Howard's method, in the form that allows several recurrent classes.

    It starts from the uniform policy, which terminates if any does, and changes a state's action
    only for a strictly better one, which keeps it so.
    """
    table = torch.full_like(mdp.rewards, 1 / mdp.num_actions)
    for _ in range(_MAX_ITERATIONS):
        chain = Chain(mdp, table, gamma)
        gains = mdp.transitions @ chain.gains
        margin = _TIE * mdp.rewards.abs().max()
        best, actions = gains.max(-1)
        better = best > (table * gains).sum(-1) + margin
        if not better.any():
            values = chain.action_values
            keeps_gain = gains >= best[:, None] - margin
            best, actions = values.masked_fill(~keeps_gain, -torch.inf).max(-1)
            better = best > (table * values).sum(-1) + _TIE * values.abs().max()
        if not better.any():
            return table
        table = torch.where(better[:, None], torch.eye(mdp.num_actions)[actions], table)
    raise ValueError(
        f"Policy iteration did not settle in {_MAX_ITERATIONS} rounds, since rounding decides "
        "between some actions. Set a smaller gamma."
    )


@torch.enable_grad()
def _ascend(mdp: FiniteMDP, gamma: float | None, groups: Tensor) -> Tensor:
    # Importing SciPy is slow, and few tasks need it.
    from scipy.optimize import minimize

    size = (int(groups.max()) + 1) * mdp.num_actions
    scale = float(mdp.rewards.detach().abs().max())

    def table_of(logits: Tensor) -> Tensor:
        return logits.view(-1, mdp.num_actions).softmax(-1)[groups]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = torch.tensor(point, requires_grad=True)
        value = -objective(mdp, table_of(logits), gamma) / scale
        return value.item(), torch.autograd.grad(value, logits)[0].numpy()

    starts = [np.zeros(size), *np.random.default_rng(0).normal(size=(_STARTS - 1, size))]
    bounds = [(-_MAX_LOGIT, _MAX_LOGIT)] * size
    options = {"ftol": 1e-15, "gtol": 1e-10}
    results = [
        minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        for start in starts
    ]
    return table_of(torch.from_numpy(min(results, key=lambda result: result.fun).x))
