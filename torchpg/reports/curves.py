"""Learning curves with 95% bands."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.typing import ColorType

from torchpg.reports import panels
from torchpg.reports.estimates import (
    Curve,
    choose_metric,
    count_bins,
    final_score,
    last_position,
    learning_curve,
)
from torchpg.reports.groups import Group, Task

HIGHLIGHTED = 7
LOWER_IS_BETTER = ("optimality_gap", "value_error", "gradient_error")
FEWER_SEEDS = (0, (2, 1.2))


def draw_curves(tasks: Sequence[Task], metric: str | None, x: str) -> Figure:
    members = defaultdict(list)
    for task in tasks:
        for group in task.groups:
            members[group.label].append(group)
    crowded = len(members) > panels.MOST_COLOURS
    colours = panels.assign_colours(_best_labels(tasks, metric) if crowded else list(members))
    figure, grid = panels.make_panels(tasks)
    thinned = [
        _draw_task(axes, task, choose_metric(task, metric), x, colours)
        for axes, task in zip(grid, tasks, strict=True)
    ]
    entries = panels.legend_entries(members, colours)
    if any(thinned):
        entries.append(Line2D([], [], color="0.3", linestyle=FEWER_SEEDS, label="fewer seeds left"))
    if any(seed.status == "failed" for task in tasks for seed in task.seeds):
        entries.append(Line2D([], [], color="0.3", marker="x", ls="", label="a seed failed here"))
    panels.add_legend(figure, entries)
    return figure


def _best_labels(tasks: Sequence[Task], metric: str | None) -> list[str]:
    """By mean rank, since scores on different tasks have different units."""
    ranks = defaultdict(list)
    sign = 1 if metric in LOWER_IS_BETTER else -1
    for task in tasks:
        shown = choose_metric(task, metric)
        scores = [sign * final_score(group, shown).mean for group in task.groups]
        for rank, index in enumerate(np.argsort(scores)):
            ranks[task.groups[index].label].append(rank / len(scores))
    return sorted(ranks, key=lambda label: float(np.mean(ranks[label])))[:HIGHLIGHTED]


def _draw_task(axes: Axes, task: Task, metric: str, x: str, colours: dict[str, ColorType]) -> bool:
    """Returns whether some curve goes on after one of its seeds has stopped."""
    curves, bins = [], count_bins(task, metric)
    for group in task.groups:
        colour = colours.get(group.label)
        if curve := learning_curve(group, metric, x, bins):
            _draw_curve(axes, curve, group.label, colour)
            curves.append(curve)
        _mark_failures(axes, group, x, colour or panels.GREY)
    if not curves:
        panels.say_empty(axes, f"no {metric} logged")
    panels.name_axes(axes, f"{x.capitalize()}s", panels.in_words(metric))
    if metric == "gradient_error":  # Estimators differ by orders of magnitude.
        axes.set_yscale("log")
    axes.set_xlim(0, 1.02 * max(1, *(last_position(seed, x) for seed in task.seeds)))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return any(curve.whole < len(curve.x) for curve in curves)


def _draw_curve(axes: Axes, curve: Curve, label: str, colour: ColorType | None) -> None:
    x, whole, (mean, margin, _) = curve.x, curve.whole, curve.estimate
    if colour is None:
        axes.plot(x, mean, color=panels.GREY, linewidth=0.5, zorder=0.9, label=label)
        return
    axes.fill_between(x, mean - margin, mean + margin, color=colour, alpha=0.18, linewidth=0)
    marker = "o" if len(x) == 1 else ""
    axes.plot(x[:whole], mean[:whole], color=colour, linewidth=1.4, marker=marker, label=label)
    if whole < len(x):
        rest = slice(max(whole - 1, 0), None)
        axes.plot(x[rest], mean[rest], color=colour, lw=1.4, marker=marker, ls=FEWER_SEEDS)


def _mark_failures(axes: Axes, group: Group, x: str, colour: ColorType) -> None:
    failed = [seed for seed in group.seeds if seed.status == "failed"]
    if places := [last_position(seed, x) for seed in failed]:
        floor, on_axis = np.zeros(len(places)), axes.get_xaxis_transform()
        axes.plot(places, floor, "x", color=colour, transform=on_axis, clip_on=False, zorder=3)
