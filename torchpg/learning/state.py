"""The tensors that the rule reads and writes. Scalars are 0-d and float64."""

from typing import Any, NamedTuple

from torch import Tensor

from torchpg.learning.lstd import LSTDState
from torchpg.learning.normalizers import Moments, RewardScaler
from torchpg.learning.traces import Ring
from torchpg.tree import Params

DIVERGED, UNSETTLED = 1, 2
"""Values of `State.alert`, by which a step asks for the shell's attention."""


class Numbers(NamedTuple):
    """Hyperparameters. They are data, so that changing one compiles nothing."""

    gamma: Tensor
    lam: Tensor
    average_rate: Tensor
    actor_lr: Tensor
    critic_lr: Tensor
    advantage_lr: Tensor
    damping: Tensor
    entropy: Tensor
    window: Tensor
    forgetting: Tensor
    epsilon: Tensor


class Choice(NamedTuple):
    """What `act` decided: the pending step."""

    observation: Tensor
    """S, packed."""
    mask: Tensor
    action: Tensor
    """A as sampled, before clipping."""
    command: Tensor
    """A as the environment gets it."""
    alert: Tensor


class Outcome(NamedTuple):
    """What came of the pending step."""

    observation: Tensor
    """S′, packed."""
    mask: Tensor
    signals: Tensor
    """R, and terminated, truncated and overridden as 0 or 1."""


class Memory(NamedTuple):
    """What the actor or the critic carries from step to step."""

    trace: Params
    ring: Ring | None
    rule: Any


class State(NamedTuple):
    store: Params
    """Every parameter and buffer of both networks, once each, and R̄ as `average_reward`."""
    held: Params
    """Increments that the forward view has yet to apply."""
    actor: Memory | None
    critic: Memory | None
    direction: Params
    lstd: LSTDState | None
    observations: Moments | None
    rewards: RewardScaler | None
    carry: Tensor
    """0 after an episode or window ends, else 1. Clearing traces by it saves a pass over them."""
    emphasis: Tensor
    """I = γ^t."""
    age: Tensor
    """Steps since the last release."""
    average_weight: Tensor
    """1 − (1 − α₁)^t, which corrects R̄'s bias towards its start."""
    totals: Params
    """Sums of the metrics since they were last read."""
    alert: Tensor
