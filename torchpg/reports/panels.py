"""What every figure shares: a panel for each task, colours, one legend, and files.

Figures are made without pyplot, so the caller's backend, style and open figures are untouched.
User text is drawn with `parse_math=False`, or a `$` in it would start a formula.
"""

import io
import logging
import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from torchpg.reports.groups import Group, Task

# Okabe and Ito's colours, which stay distinct to colour-blind readers.
SAFE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MOST_COLOURS = 20
GREY = "0.75"
TEXT_SIZE = 9
CHARACTER_INCHES = 0.068


class Report(Figure):
    """A figure that a notebook shows although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


def make_panels(tasks: Sequence[Task], stacked: bool = False) -> tuple[Figure, list[Axes]]:
    columns = len(tasks) if len(tasks) <= 3 else math.ceil(math.sqrt(len(tasks)))
    width, height = {1: (5.5, 3.4), 2: (3.6, 2.7)}.get(columns, (2.9, 2.2))
    if stacked:
        columns, width, height = 1, 7.0, 1.8
    rows = math.ceil(len(tasks) / columns)
    figure = Report(figsize=(columns * width, rows * height), layout="constrained")
    panels = []
    for index, task in enumerate(tasks):
        axes = figure.add_subplot(rows, columns, index + 1)
        title = textwrap.fill(task.title, int((width - 0.7) / CHARACTER_INCHES / 1.1))
        axes.set_title(title, fontsize=TEXT_SIZE + 1, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(which="both", labelsize=TEXT_SIZE - 1)
        axes.yaxis.get_offset_text().set_fontsize(TEXT_SIZE - 1)
        axes.grid(color="0.92", linewidth=0.6)
        axes.set_axisbelow(True)
        panels.append(axes)
    return figure, panels


def name_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, fontsize=TEXT_SIZE, parse_math=False)
    axes.set_ylabel(y, fontsize=TEXT_SIZE, parse_math=False)


def say_empty(axes: Axes, text: str) -> None:
    style = {"ha": "center", "va": "center", "color": "0.4", "fontsize": TEXT_SIZE}
    axes.text(0.5, 0.5, text, style, transform=axes.transAxes, parse_math=False)
    axes.set_yticks([])


def in_words(metric: str) -> str:
    return metric[:1].upper() + metric[1:].replace("_", " ")


def assign_colours(labels: Sequence[str]) -> dict[str, ColorType]:
    """Colours for the first MOST_COLOURS labels."""
    paired = mpl.colormaps["tab20"]
    many = [paired(index) for start in (0, 1) for index in range(start, MOST_COLOURS, 2)]
    colours: Sequence[ColorType] = SAFE_COLOURS if len(labels) <= len(SAFE_COLOURS) else many
    return dict(zip(labels, colours, strict=False))


def count_seeds(groups: Sequence[Group]) -> str:
    """Such as `5 seeds, 1 failed`. Of several groups: the seeds in each, the mishaps in all."""
    sizes = [len(group.seeds) for group in groups]
    size = f"{min(sizes)}–{max(sizes)}" if len(set(sizes)) > 1 else str(sizes[0])
    seeds = f"{size} seed{'s' * (max(sizes) > 1)}{' each' * (len(groups) > 1)}"
    statuses = Counter(seed.status for group in groups for seed in group.seeds)
    del statuses["finished"]
    return ", ".join([seeds, *(f"{n} {status}" for status, n in sorted(statuses.items()))])


def legend_entries(members: dict[str, list[Group]], colours: dict[str, ColorType]) -> list[Line2D]:
    """One entry for each coloured label, and one for all the rest."""
    entries = [
        Line2D([], [], color=colour, label=f"{label} ({count_seeds(members[label])})")
        for label, colour in colours.items()
    ]
    if rest := [label for label in members if label not in colours]:
        seeds = count_seeds([group for label in rest for group in members[label]])
        entries.append(Line2D([], [], color=GREY, label=f"{len(rest)} others ({seeds})"))
    return entries


def add_legend(figure: Figure, entries: Sequence[Line2D]) -> None:
    """Below the panels, in as many columns as fit. The figure grows to hold it."""
    width, height = figure.get_size_inches()
    room = int(width / CHARACTER_INCHES)
    labels = [textwrap.fill(str(entry.get_label()), room - 10) for entry in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    rows = math.ceil(len(labels) / max(1, room // (longest + 7)))
    legend = figure.legend(
        entries,
        labels,
        loc="outside lower center",
        ncols=math.ceil(len(labels) / rows),
        frameon=False,
        fontsize=TEXT_SIZE - 0.5,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.set_size_inches(width, height + legend.get_window_extent().height / figure.dpi)


def save(figure: Figure, folder: Path, name: str) -> list[Path]:
    paths = [folder / f"{name}.png", folder / f"{name}.pdf"]
    # Embedding a font logs a hundred lines at INFO, a level that the command line shows.
    fonts = logging.getLogger("fontTools")
    level = fonts.level
    fonts.setLevel(logging.WARNING)
    try:
        with mpl.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3.
            for path in paths:
                figure.savefig(path, dpi=200)
    finally:
        fonts.setLevel(level)
    return paths
