"""The numbers of a report: curves and final scores, as means over seeds with 95% intervals."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from torchpg.reports.groups import Group, Task
from torchpg.reports.runs import Seed

AXES = ("step", "episode")
FEWEST_BINS, MOST_BINS, EPISODES_A_BIN = 20, 100, 10
EPISODE_COLUMNS = {"return": "return", "episode_length": "length"}


class Estimate(NamedTuple):
    """A mean over `n` seeds and the half-width of its interval, which is NaN below two seeds."""

    mean: np.ndarray
    margin: np.ndarray
    n: np.ndarray


class Samples(NamedTuple):
    x: np.ndarray
    value: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class Curve:
    """The first `whole` points come before any seed with data had stopped."""

    x: np.ndarray
    estimate: Estimate
    whole: int


def estimate(values: np.ndarray) -> Estimate:
    """mean ± t₀.₉₇₅(n − 1)·s/√n along the first axis, over the values that exist."""
    present = np.isfinite(values)
    n = present.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        mean = np.where(present, values, 0).sum(axis=0) / n
        variance = (np.where(present, values - mean, 0) ** 2).sum(axis=0) / (n - 1)
        return Estimate(mean, stdtrit(n - 1, 0.975) * np.sqrt(variance / n), n)


def choose_metric(task: Task, metric: str | None) -> str:
    if metric is not None:
        return metric
    ended = any(len(_samples(seed, "return", "step").x) for seed in task.seeds)
    return "return" if ended else "reward_per_step"


def check_request(tasks: Sequence[Task], metric: str | None, x: str) -> None:
    """Refuse a metric or an axis that these runs cannot show."""
    if x not in AXES:
        raise ValueError(f"x={x} is not an axis. Set x=step or x=episode.")
    for task in tasks:
        started = any(seed.steps for seed in task.seeds)
        if x == "episode" and started and not any(len(seed.episodes) for seed in task.seeds):
            raise ValueError(
                f"No episode ended on {task.title}, so x=episode is empty. Set x=step."
            )
    seeds = [seed for task in tasks for seed in task.seeds]
    if metric is None or any(len(_samples(seed, metric, x).x) for seed in seeds):
        return
    columns = {name for seed in seeds for name in seed.windows.names}
    logged = sorted(
        name
        for name in columns - {"step"}
        if any(np.isfinite(seed.windows[name]).any() for seed in seeds)
    )
    if metric in columns:
        problem = f"These runs have no values of {metric!r}."
    else:
        nearest = difflib.get_close_matches(metric, logged, n=1, cutoff=0.4)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        problem = f"These runs have no metric {metric!r}.{hint}"
    raise ValueError(f"{problem} They logged: {', '.join(logged) or 'nothing yet'}.")


def last_position(seed: Seed, x: str) -> int:
    return int(_position(seed, np.array(seed.steps), x))


def _position(seed: Seed, steps: np.ndarray, x: str) -> np.ndarray:
    """Where a seed's `steps` lie on the axis `x`."""
    return steps if x == "step" else np.searchsorted(seed.episodes["step"], steps, side="right")


def _samples(seed: Seed, metric: str, x: str) -> Samples:
    """One sample an episode where the metric is an episode's; else one a window, by its width."""
    if _by_episode(seed, metric):
        steps, value = seed.episodes["step"], seed.episodes[EPISODE_COLUMNS[metric]]
        weight = np.ones(len(steps))
    else:
        steps, value = seed.windows["step"], seed.windows[metric]
        weight = np.diff(steps, prepend=0)
    kept = np.isfinite(value) & (weight > 0)
    return Samples(_position(seed, steps[kept], x), value[kept], weight[kept])


def _by_episode(seed: Seed, metric: str) -> bool:
    return metric in EPISODE_COLUMNS and len(seed.episodes) > 0


def count_bins(task: Task, metric: str) -> int:
    """The same for all of a task's curves. Single episodes or errors are too noisy to draw."""
    if metric not in EPISODE_COLUMNS:
        return FEWEST_BINS if metric == "gradient_error" else MOST_BINS
    episodes = np.median([len(_samples(seed, metric, "step").x) for seed in task.seeds])
    return int(np.clip(episodes // EPISODES_A_BIN, FEWEST_BINS, MOST_BINS))


def learning_curve(group: Group, metric: str, x: str, bins: int) -> Curve | None:
    """Each seed is averaged within equal bins of x first, so that every seed weighs the same."""
    logged = [(seed, each) for seed in group.seeds if len((each := _samples(seed, metric, x)).x)]
    if not logged:
        return None
    edges = np.linspace(0, max(samples.x[-1] for _, samples in logged), bins + 1)[1:]
    places, values = np.stack([_bin(samples, edges) for _, samples in logged], axis=1)
    used = np.isfinite(values).any(axis=0)
    grid, values = estimate(places[:, used]).mean, values[:, used]
    stops = [last_position(seed, x) for seed, _ in logged]
    for row, stop in zip(values, stops, strict=True):
        known = np.isfinite(row)
        # A seed in the middle of an episode is still there, with its latest value.
        gaps = ~known & (grid <= stop)
        row[gaps] = np.interp(grid[gaps], grid[known], row[known], left=np.nan)
    return Curve(grid, estimate(values), int(np.searchsorted(grid, min(stops), side="right")))


def _bin(samples: Samples, edges: np.ndarray) -> np.ndarray:
    """The mean x and the mean value in each bin; NaN in an empty one."""
    bins, size = np.searchsorted(edges, samples.x), len(edges)
    sums = [np.bincount(bins, samples.weight * each, size) for each in (samples.x, samples.value)]
    with np.errstate(invalid="ignore"):
        return np.array(sums) / np.bincount(bins, samples.weight, size)


def final_score(group: Group, metric: str) -> Estimate:
    """Over seeds, each by the last tenth of its own steps, so that one that failed still counts."""
    return estimate(np.array([_last_tenth(seed, metric) for seed in group.seeds]))


def _last_tenth(seed: Seed, metric: str) -> float:
    if metric in ("return", "reward_per_step") and seed.summary.get(metric) is not None:
        return float(seed.summary[metric])  # The figure that training printed.
    steps, value, weight = _samples(seed, metric, "step")
    inside = np.clip(steps - 0.9 * seed.steps, 0, None)
    weight = inside > 0 if _by_episode(seed, metric) else np.minimum(weight, inside)
    return float(np.average(value, weights=weight)) if weight.any() else np.nan
