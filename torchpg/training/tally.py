"""Counting rewards and episodes. No sum depends on how the steps were split into calls."""

from dataclasses import asdict, dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

Row = dict[str, Any]

# (until this step, windows are this wide). Short runs get a curve, and long ones log cheaply.
_WINDOWS = ((2_000, 100), (10_000, 500), (50_000, 1_000), (200_000, 2_000), (1_000_000, 5_000))


def next_multiple(step: int, interval: int) -> int:
    return (step // interval + 1) * interval


def window_end(step: int, log_every: int | None = None) -> int:
    """The first window boundary after `step`. It depends on nothing else, such as the budget."""
    widths = (width for until, width in _WINDOWS if step < until)
    return next_multiple(step, log_every or next(widths, 0) or 10 ** (len(str(step)) - 3))


def _mark_spacing(step: int) -> int:
    return 10 ** max(len(str(step)) - 4, 0)


@dataclass
class Tally:
    """Running sums for the current episode, the current window and the run's last tenth."""

    step: int = 0
    episodes: int = 0
    episode_start: int = 0
    episode_return: float = 0.0
    window_start: int = 0
    window_reward: float = 0.0
    window_episodes: int = 0
    window_returns: float = 0.0
    window_lengths: int = 0
    # Rows of (step, reward, sum of returns, episodes), each counted from the run's start. Where
    # the last tenth begins is not known in advance, so there is one for each recent step of
    # four significant digits: about a thousand at most, however long the run.
    marks: np.ndarray = field(default_factory=lambda: np.zeros((1, 4)))
    totals: list[float] = field(default_factory=lambda: [0.0] * 4)

    def add(self, rewards: np.ndarray, ends: list[int]) -> list[tuple[int, int, float, int]]:
        """Count some steps. Returns (episode, step, return, length) for each episode that ended."""
        values, start, finished = rewards.tolist(), 0, []
        for end in ends:
            # Not sum(), whose rounding from Python 3.12 on depends on where the list was cut.
            episode_return = reduce(add, values[start:end], self.episode_return)
            length = self.step + end - self.episode_start
            self.episodes += 1
            finished.append((self.episodes, self.step + end, episode_return, length))
            self.window_returns += episode_return
            self.window_lengths += length
            self.episode_return, self.episode_start, start = 0.0, self.step + end, end
        self.episode_return = reduce(add, values[start:], self.episode_return)
        self.window_reward = float(np.append(self.window_reward, rewards).cumsum()[-1])
        self.window_episodes += len(ends)
        self._mark(rewards, ends, [episode[2] for episode in finished])
        self.step += len(values)
        return finished

    def _mark(self, rewards: np.ndarray, ends: list[int], returns: list[float]) -> None:
        sums = np.zeros((4, len(rewards) + 1))
        sums[0], sums[1, 1:], sums[2, ends], sums[3, ends] = 1, rewards, returns, 1
        sums[:, 0] = self.totals
        sums = sums.cumsum(axis=1)
        self.totals = sums[:, -1].tolist()
        spacing = _mark_spacing(self.step)
        marks = np.concatenate([self.marks, sums[:, spacing - self.step % spacing :: spacing].T])
        self.marks = marks[marks[:, 0].searchsorted(0.89 * self.totals[0] - 2) :]

    def abandon_episode(self) -> None:
        self.episode_start, self.episode_return = self.step, 0.0

    def close_window(self) -> Row:
        ended = self.window_episodes
        row = {
            "step": self.step,
            "episodes": self.episodes,
            "reward_per_step": self.window_reward / (self.step - self.window_start),
            "return": self.window_returns / ended if ended else None,
            "episode_length": self.window_lengths / ended if ended else None,
        }
        self.window_start, self.window_episodes, self.window_lengths = self.step, 0, 0
        self.window_reward = self.window_returns = 0.0
        return row

    def last_tenth(self) -> Row:
        """Reward per step, and the mean return of the episodes that ended, in the last tenth."""
        start = self.step * 9 // 10
        mark = self.marks[self.marks[:, 0].searchsorted(start - start % _mark_spacing(start))]
        steps, reward, returns, episodes = (self.totals - mark).tolist()
        return {
            "reward_per_step": reward / steps if steps else None,
            "return": returns / episodes if episodes else None,
        }

    def state_dict(self) -> dict[str, Any]:
        return {**asdict(self), "marks": self.marks.tolist()}

    @classmethod
    def from_state_dict(cls, state: dict[str, Any]) -> "Tally":
        return cls(**{**state, "marks": np.array(state["marks"])})
