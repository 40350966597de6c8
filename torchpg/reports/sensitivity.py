"""The final score against a swept key."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy
from matplotlib.typing import ColorType

from torchpg.reports import panels
from torchpg.reports.estimates import choose_metric, final_score
from torchpg.reports.groups import Group, Task
from torchpg.reports.settings import Value, describe, order, partition, show

FEWEST_TRIALS = 5
MOST_TICKS = 8


@dataclass(frozen=True)
class Sweep:
    """`grid` is false for a search in which other numbers changed along with `key`."""

    key: str
    grid: bool

    def series(self, task: Task) -> dict[str, list[Group]]:
        """The task's groups by label, each in the order of the key's values."""
        groups = [group for group in task.groups if self.key in group.values]
        groups.sort(key=lambda group: order(group.values[self.key]))
        return {self._label(same[0]): same for same in partition(groups, self._label)}

    def values(self, task: Task) -> list[Value]:
        return sorted({g.values[self.key] for g in task.groups if self.key in g.values}, key=order)

    def _label(self, group: Group) -> str:
        held = {
            key: value
            for key, value in group.values.items()
            if key != self.key and (self.grid or not _numeric([value]))
        }
        return describe(group.name, held) or "mean and 95% interval"


def _numeric(values: Sequence[Value]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def find_sweeps(tasks: Sequence[Task]) -> list[Sweep]:
    sweeps = []
    for key in dict.fromkeys(key for t in tasks for group in t.groups for key in group.values):
        grid = Sweep(key, grid=True)
        if any(len(groups) > 1 for task in tasks for groups in grid.series(task).values()):
            sweeps.append(grid)
        elif any(len(v) >= FEWEST_TRIALS and _numeric(v) for v in map(grid.values, tasks)):
            sweeps.append(Sweep(key, grid=False))
    return sweeps


def draw_sensitivity(tasks: Sequence[Task], sweep: Sweep, metric: str | None) -> Figure:
    tasks = [task for task in tasks if sweep.values(task)]
    members: dict[str, list[Group]] = defaultdict(list)
    for task in tasks:
        for label, groups in sweep.series(task).items():
            members[label] += groups
    colours = panels.assign_colours(list(members))
    figure, grid = panels.make_panels(tasks)
    for axes, task in zip(grid, tasks, strict=True):
        _draw_task(axes, task, sweep, choose_metric(task, metric), colours)
    entries = panels.legend_entries(members, colours)
    if not all(_finished(group) for groups in members.values() for group in groups):
        hollow = Line2D([], [], color="0.3", marker="o", markerfacecolor="white", linestyle="")
        hollow.set_label("not every seed finished")
        entries.append(hollow)
    panels.add_legend(figure, entries)
    return figure


def _finished(group: Group) -> bool:
    return all(seed.status == "finished" for seed in group.seeds)


def _draw_task(
    axes: Axes, task: Task, sweep: Sweep, metric: str, colours: dict[str, ColorType]
) -> None:
    values, series = sweep.values(task), sweep.series(task)
    places = dict(zip(values, _lay_out_axis(axes, values), strict=True))
    line = "-" if sweep.grid and _numeric(values) else ""
    for index, (label, groups) in enumerate(series.items()):
        x = np.array([places[group.values[sweep.key]] for group in groups])
        mean, margin, _ = np.array([final_score(group, metric) for group in groups]).T
        colour = colours.get(label, panels.GREY)
        # Series stand a little apart, or their error bars would hide one another.
        shift = (index - (len(series) - 1) / 2) * min(3, 18 / len(series))
        axes.update_datalim(np.c_[np.r_[x, x], np.r_[mean - np.nan_to_num(margin), mean]])
        axes.update_datalim(np.c_[x, mean + np.nan_to_num(margin)])
        beside = offset_copy(axes.transData, axes.get_figure(root=True), shift, units="points")
        style: dict[str, Any] = {"color": colour, "marker": "o", "markersize": 4, "linewidth": 1.2}
        axes.errorbar(x, mean, margin, linestyle=line, label=label, transform=beside, **style)
        style.update(linestyle="", markerfacecolor="white", zorder=3)
        partial = np.array([not _finished(group) for group in groups])
        axes.plot(x[partial], mean[partial], transform=beside, **style)
        if (unscored := x[partial & np.isnan(mean)]).size:
            on_axis = axes.get_xaxis_transform()
            axes.plot(unscored, 0 * unscored, transform=on_axis, clip_on=False, **style)
    panels.name_axes(axes, sweep.key, f"Final {metric.replace('_', ' ')}")


def _lay_out_axis(axes: Axes, values: list[Value]) -> np.ndarray:
    """Set the scale and the ticks, and return where each value lies."""
    labels = [show(value) for value in values]
    if not _numeric(values):
        places = np.arange(len(values), dtype=float)
        long = sum(map(len, labels)) > 28
        slant: dict[str, Any] = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(places, labels, parse_math=False, **(slant if long else {}))
        axes.set_xlim(-0.5, len(values) - 0.5)
        return places
    places = spaced = np.array(values, dtype=float)
    if places[0] > 0 and places[-1] >= 4 * places[0] and _uneven(np.log(places)) < _uneven(places):
        axes.set_xscale("log")
        spaced = np.log(places)
    label_width = 0.025 * max(map(len, labels)) * np.ptp(spaced)
    if len(values) <= MOST_TICKS and (np.diff(spaced) > label_width).all():
        axes.set_xticks(places, labels)
        axes.set_xticks([], minor=True)
    return places


def _uneven(places: np.ndarray) -> float:
    """How far sorted places are from evenly spaced ones, as a share of their range."""
    even = np.linspace(places[0], places[-1], len(places))
    return float(np.abs(places - even).max() / np.ptp(places))
