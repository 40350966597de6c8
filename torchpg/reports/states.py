"""On a finite MDP: the final policy and values in each state, beside the optimal ones."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import ColorType

from torchpg.reports import panels
from torchpg.reports.estimates import estimate
from torchpg.reports.groups import Group, Task
from torchpg.reports.runs import Log

SPREAD = 0.5  # Of the gap between two states, over which the groups' markers are set apart.


def _tables(group: Group) -> list[Log]:
    return [seed.states for seed in group.seeds if len(seed.states)]


def draw_states(task: Task) -> Figure | None:
    """None if no seed of `task` has written a table of states."""
    groups = [group for group in task.groups if _tables(group)][: panels.MOST_COLOURS]
    if not groups:
        return None
    # The probabilities sum to 1, so the first action's is left out.
    actions = [name for name in _tables(groups[0])[0].names if name.startswith("action_")][1:]
    columns = {name: f"Pr({name.replace('_', ' ')})" for name in actions}
    columns |= {"value": "Value", "visits": "Share of steps"}
    figure, grid = panels.make_panels([task] * len(columns), stacked=True)
    colours = panels.assign_colours([group.label for group in groups])
    for axes, (column, title) in zip(grid, columns.items(), strict=True):
        for index, group in enumerate(groups):
            shift = SPREAD * ((index + 0.5) / len(groups) - 0.5)
            _draw_group(axes, _tables(group), column, shift, colours[group.label])
        panels.name_axes(axes, "State" if axes is grid[-1] else "", title)
        axes.set_xlim(-1, len(_tables(groups[0])[0]))
        axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
        if axes is not grid[0]:
            axes.set_title("")
    entries = panels.legend_entries({group.label: [group] for group in groups}, colours)
    panels.add_legend(figure, [*entries, Line2D([], [], color="0.2", label="optimal")])
    return figure


def _draw_group(
    axes: Axes, tables: list[Log], column: str, shift: float, colour: ColorType
) -> None:
    states = tables[0]["state"]
    # Each group draws its own optimum, since groups may differ in their objective.
    axes.hlines(tables[0][f"optimal_{column}"], states - 0.45, states + 0.45, "0.2", linewidth=1)
    mean, margin, _ = estimate(np.array([table[column] for table in tables]))
    axes.errorbar(
        states + shift, mean, margin, fmt="o", color=colour, markersize=2.5, linewidth=0.8
    )
