"""A finite task that is simulated by sampling from its own table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from torchpg.envs.tensor import TensorTask


class Outcome(NamedTuple):
    """One thing that an action can lead to, laid out as in Gymnasium's toy-text tables."""

    probability: float
    state: int
    reward: float
    terminated: bool = False


class FiniteTask(TensorTask):
    """The task whose action `a` in state `s` leads to one of `outcomes[s][a]`.

    Args:
        outcomes: For each state and action, the `Outcome`s, whose probabilities sum to 1.
        initial: The probability of starting in each state.
        observations: What each state shows, which states may share: an integer each for a
            `Discrete` space, or a vector each for a `Box`. By default, the state's number.

    The task is continuing if no outcome terminates.
    """

    noise_size = 1

    def __init__(
        self,
        outcomes: Sequence[Sequence[Sequence[Outcome]]],
        initial: Sequence[float] | np.ndarray,
        observations: Sequence[Any] | np.ndarray | None = None,
    ) -> None:
        self.outcomes = [[[Outcome(*o) for o in cell] for cell in row] for row in outcomes]
        self.initial = np.array(initial, dtype=np.float64)
        seen = np.arange(len(outcomes)) if observations is None else np.array(observations)
        _check(self.outcomes, self.initial, seen)
        self.observation_space = _space_of(seen)
        self.observations = seen.astype(self.observation_space.dtype)
        self._num_actions = len(outcomes[0])
        self.action_space = Discrete(self._num_actions)

        cells = [[o for o in cell if o.probability > 0] for row in self.outcomes for cell in row]
        self._width = max(map(len, cells))
        table = np.zeros((len(Outcome._fields), len(cells), self._width))
        for index, cell in enumerate(cells):
            table[:, index, : len(cell)] = np.transpose(cell)
        probabilities, states, rewards, terminated = table
        self.continuing = not terminated.any()
        self._cdf = _cdf(probabilities)
        self._states = torch.tensor(states.ravel(), dtype=torch.int64)
        self._rewards = torch.tensor(rewards.ravel())
        self._terminated = torch.tensor(terminated.ravel(), dtype=torch.bool)
        self._initial_cdf = _cdf(self.initial)
        self._observations = None if observations is None else torch.tensor(self.observations)

    def reset(self, noise: Tensor) -> Tensor:
        return (self._initial_cdf <= noise).sum()

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cell = action.add(state, alpha=self._num_actions)
        drawn = (self._cdf.index_select(0, cell) <= noise).sum().add(cell, alpha=self._width)
        return self._states.take(drawn), self._rewards.take(drawn), self._terminated.take(drawn)

    def observe(self, state: Tensor) -> Tensor:
        if self._observations is None:
            return state
        return self._observations.index_select(0, state).squeeze(0)


def _cdf(probabilities: np.ndarray) -> Tensor:
    # Dividing by the total makes the last entries exactly 1, so no uniform falls beyond them.
    totals = probabilities.cumsum(-1)
    return torch.from_numpy(totals / totals[..., -1:])


def _space_of(observations: np.ndarray) -> Box | Discrete:
    if observations.ndim == 1:
        low, high = int(observations.min()), int(observations.max())
        return Discrete(high - low + 1, start=low)
    vectors = observations.astype(np.float32)
    return Box(vectors.min(0), vectors.max(0))


def _is_distribution(probabilities: Sequence[float] | np.ndarray) -> bool:
    return abs(sum(probabilities) - 1) <= 1e-6 and min(probabilities) >= 0


def _check(
    outcomes: list[list[list[Outcome]]], initial: np.ndarray, observations: np.ndarray
) -> None:
    size = len(outcomes)
    if initial.shape != (size,) or not _is_distribution(initial.tolist()):
        raise ValueError(
            f"initial is {initial}, which is not a distribution over the {size} states. "
            "Give one probability per state, summing to 1."
        )
    integers = observations.ndim == 1 and np.issubdtype(observations.dtype, np.integer)
    if not (integers or observations.ndim == 2) or len(observations) != size:
        raise ValueError(
            f"observations has shape {observations.shape} and type {observations.dtype}, but "
            f"there are {size} states. Give one integer, or one vector, per state."
        )
    for state, row in enumerate(outcomes):
        if len(row) != len(outcomes[0]) or not row:
            raise ValueError(
                f"State {state} has {len(row)} actions and state 0 has {len(outcomes[0])}, but "
                "all share one action space. Give each state the same number, at least one."
            )
        for action, cell in enumerate(row):
            probabilities = [o.probability for o in cell]
            if not _is_distribution(probabilities):
                raise ValueError(
                    f"outcomes[{state}][{action}] has probabilities {probabilities}, which are "
                    "not a distribution. Make them non-negative and sum to 1."
                )
            for outcome in cell:
                if outcome.state not in range(size) or not np.isfinite(outcome.reward):
                    raise ValueError(
                        f"outcomes[{state}][{action}] holds {outcome}, which cannot be "
                        f"simulated. Give it a finite reward and a state from 0 to {size - 1}, "
                        "even if it terminates."
                    )
