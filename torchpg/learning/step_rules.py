"""Step rules: from the raw update of one step to the increment that is applied."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from torchpg.options import check_number
from torchpg.tree import Params

TINY = 1e-8


class Signal(NamedTuple):
    """What the actor or the critic wants at one step. Scalars are 0-d tensors."""

    role: str
    """`actor` or `critic`."""
    step_size: Tensor
    """α: the rule's `actor_lr` or `critic_lr`, as a schedule has it now."""
    update: Params
    """The direction to climb: δ·z for actor-critic."""
    td_error: Tensor
    trace: Params
    """z, with this step's gradient added. Empty where the update is not δ·z."""
    gradient: Params
    decay: Tensor
    """γλ."""


@dataclass
class StepRule(ABC):
    """A pure function from a signal to an increment, run for the actor and for the critic.

    Its state is tensors in tuples and dicts. A step size of None is chosen by the agent.
    """

    actor_lr: float | None = None
    critic_lr: float | None = None
    #: True if the rule reads `Signal.trace`, and so suits only algorithms whose update is δ·z.
    needs_trace: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_number("optimizer.actor_lr", self.actor_lr)
        check_number("optimizer.critic_lr", self.critic_lr)

    def init(self, parameters: Params) -> Any:
        return ()

    @abstractmethod
    def step(self, state: Any, signal: Signal) -> tuple[Params, Any]:
        """The increment to add to each parameter, and the new state."""


@dataclass
class DefaultRule:
    """Whichever rule suits the model: `SGD` for linear ones, and `Bounded` for networks."""

    actor_lr: float | None = None
    critic_lr: float | None = None


def _zeros(parameters: Params) -> Params:
    return {name: torch.zeros_like(parameter) for name, parameter in parameters.items()}


@dataclass
class SGD(StepRule):
    """α·update: the only rule that follows the true gradient in expectation."""

    def step(self, state: Any, signal: Signal) -> tuple[Params, Any]:
        return {name: signal.step_size * x for name, x in signal.update.items()}, state


@dataclass
class Bounded(StepRule):
    """Per element, m = max(decay·m, |δz|), and the step is α·δz/m (arXiv 2410.14606)."""

    decay: float = 0.99995

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("optimizer.decay", self.decay, high=1)

    def init(self, parameters: Params) -> Params:
        return _zeros(parameters)

    def step(self, state: Params, signal: Signal) -> tuple[Params, Params]:
        update = signal.update
        peak = {name: update[name].abs().clamp(min=self.decay * state[name]) for name in update}
        return {
            name: signal.step_size * (update[name] / (peak[name] + TINY)) for name in update
        }, peak


class IntentionalState(NamedTuple):
    steps: Tensor
    second_moment: Params
    gradient_size: Tensor
    gradient_weight: Tensor
    squared_error: Tensor
    absolute_error: Tensor


@dataclass
class Intentional(StepRule):
    """A step sized to move the output by η·δ, where η is the step size (arXiv 2604.19033).

    step = η·d·ρ⊙z / √(S·Σρz²). Here ρ is RMSProp's scale, S the recent mean of Σρg², and d is δ,
    clipped, and for the actor divided by its mean size.
    """

    needs_trace: ClassVar[bool] = True

    def init(self, parameters: Params) -> IntentionalState:
        count, size, weight, squared, absolute = torch.tensor([0, 0, 0, 1, 0]).double()
        scalars = (x.clone() for x in (size, weight, squared, absolute))
        return IntentionalState(count.clone(), _zeros(parameters), *scalars)

    def step(self, state: IntentionalState, signal: Signal) -> tuple[Params, IntentionalState]:
        g, z, delta, count = signal.gradient, signal.trace, signal.td_error, state.steps + 1
        moment = {name: 0.999 * state.second_moment[name] + 0.001 * g[name].square() for name in g}
        unbias = 1 / (1 - 0.999**count)
        rho = {name: 1 / ((unbias * moment[name]).sqrt() + TINY) for name in g}

        def size(x: Params) -> Tensor:
            return torch.stack([(rho[name] * x[name].square()).sum().double() for name in x]).sum()

        # A sum over its weight is the bias-corrected mean, and is defined at γλ = 1 as well.
        gradient_size = signal.decay * state.gradient_size + size(g)
        weight = signal.decay * state.gradient_weight + 1
        alpha = signal.step_size / (gradient_size / weight * size(z)).sqrt().clamp(min=TINY)

        memory = 0.9998
        seen = 1 - memory**count
        squared = memory * state.squared_error + (1 - memory) * delta.square()
        limit = 20 * (squared / seen).sqrt()
        error = delta.clamp(-limit, limit)
        absolute = memory * state.absolute_error + (1 - memory) * error.abs()
        if signal.role == "actor":
            error = error / (absolute / seen).clamp(min=1e-12)
        increment = {name: alpha * error * (rho[name] * z[name]) for name in z}
        return increment, IntentionalState(count, moment, gradient_size, weight, squared, absolute)


@dataclass
class ObGD(StepRule):
    """α·δz / max(1, α·κ·max(|δ|, 1)·‖z‖₁): shrunk so as not to overshoot (arXiv 2410.14606v2)."""

    actor_kappa: float = 3.0
    critic_kappa: float = 2.0
    needs_trace: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("optimizer.actor_kappa", self.actor_kappa)
        check_number("optimizer.critic_kappa", self.critic_kappa)

    def step(self, state: Any, signal: Signal) -> tuple[Params, Any]:
        kappa = self.actor_kappa if signal.role == "actor" else self.critic_kappa
        length = torch.stack([z.abs().sum().double() for z in signal.trace.values()]).sum()
        overshoot = signal.step_size * kappa * signal.td_error.abs().clamp(min=1) * length
        alpha = signal.step_size / overshoot.clamp(min=1)
        return {name: alpha * x for name, x in signal.update.items()}, state
