"""Reading a learner's state: metrics, traces, and the policy and values at given observations."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from torchpg.assembly import Assembly
from torchpg.learning.critics import ActionValues, LeastSquares
from torchpg.learning.learner import AVERAGE, Learner
from torchpg.learning.normalizers import reward_scale
from torchpg.learning.state import Memory, Numbers, State
from torchpg.learning.traces import Traces
from torchpg.tree import Params, Rows, overwrite


def _learners(learner: Learner, state: State) -> Iterator[tuple[str, Traces, Memory]]:
    if learner.actor_traces and state.actor:
        yield "actor", learner.actor_traces, state.actor
    if learner.critic_traces and state.critic:
        yield "critic", learner.critic_traces, state.critic


def average_reward(state: State) -> float:
    return float(state.store[AVERAGE]) + (float(state.rewards.origin) if state.rewards else 0.0)


def traces(learner: Learner, state: State) -> Params:
    """Each trace, shaped like its parameter."""
    found: Params = {}
    for _, kind, memory in _learners(learner, state):
        live = {name: state.carry * z for name, z in memory.trace.items()}
        parameters = kind.network.parameters(state.store)
        dense = {name: torch.zeros_like(parameters[name]) for name in live}
        overwrite(dense, kind.spread(live, memory.ring))
        found |= dense
    return found


def _norm(trace: Tensor | Rows) -> float:
    if isinstance(trace, Rows):
        rows, places = trace.indices.unique(return_inverse=True)
        compact = trace.values.new_zeros(len(rows), trace.values.shape[-1])
        trace = compact.index_put_((places,), trace.values, accumulate=True)
    return float(trace.norm())


def parameters(learner: Learner, state: State) -> Params:
    """Every parameter that learns by a step rule."""
    return {
        k: x
        for _, t, _ in _learners(learner, state)
        for k, x in t.network.parameters(state.store).items()
    }


def hyperparameters(parts: Assembly) -> dict[str, float]:
    offered = vars(parts.recipe.algo).keys() & {"entropy", "advantage_lr"}
    names = ["actor_lr", "critic_lr", *sorted(offered)]
    return {name: float(getattr(parts.numbers, name)) for name in names}


def description(parts: Assembly) -> str:
    recipe = parts.recipe
    algo, critic, rule = (
        part if isinstance(part, str) else type(part).__name__
        for part in (recipe.algo, recipe.critic, recipe.optimizer)
    )
    sizes = ", ".join(f"{name} {size:.3g}" for name, size in hyperparameters(parts).items())
    count = sum(x.numel() for x in parameters(parts.learner, parts.state).values())
    return f"{algo}, critic {critic}, {rule} ({sizes}), {count:,} parameters"


def marked(learner: Learner, state: State) -> Params:
    """The parameters whose movement is measured. A pass over a sparse table would cost too much."""
    dense = [kind for _, kind, memory in _learners(learner, state) if not memory.ring]
    return {k: x for kind in dense for k, x in kind.network.parameters(state.store).items()}


def pop_metrics(
    learner: Learner, state: State, numbers: Numbers, marks: Params
) -> dict[str, float]:
    """Metrics since the last call, when the parameters were `marks`. Both start afresh."""
    totals = {name: float(total) for name, total in state.totals.items()}
    count = totals.pop("count")
    if not count:
        return {}
    metrics = {name: total / count for name, total in totals.items()}
    metrics["td_error"] = math.sqrt(metrics["td_error"])
    if learner.centers:
        metrics["average_reward"] = average_reward(state)
    for role, kind, memory in _learners(learner, state):
        if memory.trace:
            spread = kind.spread(memory.trace, memory.ring)
            metrics[f"{role}_trace_norm"] = math.hypot(*map(_norm, spread.values()))
        if memory.ring:  # Its rule is SGD, so a step is α·δ·z.
            size = float(getattr(numbers, f"{role}_lr")) * metrics["td_error"]
            metrics[f"{role}_update_norm"] = size * metrics[f"{role}_trace_norm"]
            continue
        moves = []
        for name, now in kind.network.parameters(state.store).items():
            moves.append(float(marks[name].sub_(now).norm()))
            marks[name].copy_(now)
        metrics[f"{role}_update_norm"] = math.hypot(*moves) / count
    for total in state.totals.values():
        total.zero_()
    return metrics


@torch.no_grad()
def probabilities(learner: Learner, state: State, packed: Tensor) -> Tensor:
    policy: Any = learner.policy
    if not hasattr(policy, "probabilities"):
        raise ValueError(f"A {type(policy).__name__} has no table of probabilities.")
    here = learner.see(state.observations, packed)
    return learner.actor(state.store, here, lambda output: policy.probabilities(output.double()))


@torch.no_grad()
def value(learner: Learner, state: State, packed: Tensor) -> float | None:
    """v(s) in the environment's units."""
    critic, here = learner.critic, learner.see(state.observations, packed)
    if critic.network is None:
        return None
    if isinstance(critic, LeastSquares):
        return float(critic.value(state.store, here))
    values = critic.network(state.store, here).double()
    if isinstance(critic, ActionValues):
        values = values * probabilities(learner, state, packed)
    return float(values.sum() * (reward_scale(state.rewards.moments) if state.rewards else 1))
