"""Directions for the actor: what is differentiated, and the update made of that gradient."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchpg.learning.state import Numbers
from torchpg.learning.step_rules import Signal
from torchpg.tree import Params

FULL_PACE_STD, SLOWEST_PACE = 0.69, 0.1
FLOOR_SHARE, FLOOR_STIFFNESS = 0.1, 100


class Evidence(NamedTuple):
    """What one step tells the actor."""

    action: Tensor
    td_error: Tensor
    action_values: Tensor | None
    entropy_weight: Tensor


@dataclass
class Direction:
    """Actor-critic: the gradient is the score ψ, and the update is δ·z.

    With `bonus` the gradient is ∇[log π + τ·sign(δ)·H], so that δ·z always raises the entropy.
    If `floored`, H also falls steeply once σ is below a tenth of where it started.
    """

    #: Whether the gradient is summed into a trace, and whether the update is then just δ·z.
    has_trace = True
    follows_trace = True

    bonus: bool = False
    variance_scaled: bool = False
    paced: bool = False
    floored: bool = False

    def init(self, parameters: Params) -> Params:
        return {}

    def objective(self, policy: Any, output: Tensor, evidence: Evidence) -> Tensor:
        objective = policy.log_prob(output, evidence.action)
        if self.bonus:
            weight = evidence.entropy_weight * evidence.td_error.sign()
            exploration = policy.exploration(output)
            if self.floored:
                std, first = (policy.mean_and_std(x)[1] for x in (output, torch.zeros_like(output)))
                shortfall = (FLOOR_SHARE * first / std).log().clamp(min=0)
                exploration = exploration - FLOOR_STIFFNESS * shortfall.square().sum()
            objective = objective + weight.to(output.dtype) * exploration
        if self.variance_scaled:
            objective = objective * policy.mean_and_std(output.detach())[1].square().mean()
        return objective

    def pace(self, policy: Any, output: Tensor) -> Tensor | float:
        """The factor on the actor's step size in this state."""
        if not self.paced:
            return 1.0
        std = policy.mean_and_std(output)[1].mean().double()
        return (std / FULL_PACE_STD).clamp(SLOWEST_PACE, 1)

    def redirect(
        self, state: Params, signal: Signal, weight: Tensor, numbers: Numbers
    ) -> tuple[Signal, Params]:
        """Turn actor-critic's signal into this direction's. `weight` is I, in its gradient."""
        return signal, state


class AllActionsDirection(Direction):
    """Σ_a q(S,a)·∇π(a|S) with q held constant, or its one-sample estimate q(S,A)·ψ."""

    has_trace = follows_trace = False

    def __init__(self, sampled: bool) -> None:
        self.sampled = sampled

    def objective(self, policy: Any, output: Tensor, evidence: Evidence) -> Tensor:
        assert evidence.action_values is not None
        if not self.sampled:
            return (evidence.action_values * policy.probabilities(output)).sum()
        taken = (evidence.action_values * policy.one_hot(output, evidence.action)).sum()
        return taken * policy.log_prob(output, evidence.action)

    def redirect(
        self, state: Params, signal: Signal, weight: Tensor, numbers: Numbers
    ) -> tuple[Signal, Params]:
        return signal._replace(update=signal.gradient), state


class NaturalDirection(Direction):
    """u += α_u·(δ·z − I·(ψ·u)·ψ − ε·u), whose fixed point is (F + εI)⁻¹∇J; the update is u.

    Bhatnagar et al. 2009; with traces, Degris et al. 2012. They have no damping ε. A network
    needs it: its F has a vast null space, along which an old u would push θ for ever.
    """

    follows_trace = False

    def init(self, parameters: Params) -> Params:
        return {name: torch.zeros_like(x) for name, x in parameters.items()}

    def redirect(
        self, state: Params, signal: Signal, weight: Tensor, numbers: Numbers
    ) -> tuple[Signal, Params]:
        def dot(a: Params, b: Params) -> Tensor:  # Of I·ψ with something, less the factor I.
            total = torch.stack([(a[name] * b[name]).sum().double() for name in a]).sum()
            return torch.where(weight > 0, total / weight, 0.0)

        gradient = signal.gradient
        advantage = dot(gradient, state)
        # Past α_u·‖ψ‖² = 1 the regression overshoots, and past 2 it diverges.
        rate = numbers.advantage_lr / (numbers.advantage_lr * dot(gradient, gradient)).clamp(min=1)
        kept = (1 - rate * numbers.damping).clamp(min=0)
        u = {
            k: kept * state[k] + rate * (signal.update[k] - advantage * gradient[k]) for k in state
        }
        credit = (weight > 0).double()
        return signal._replace(update={k: credit * x for k, x in u.items()}, trace={}), u
