"""The two ways in: a figure to show or restyle, and a folder of files."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from torchpg.reports.curves import draw_curves
from torchpg.reports.estimates import check_request
from torchpg.reports.groups import Task, group_runs
from torchpg.reports.panels import save
from torchpg.reports.runs import read_runs
from torchpg.reports.sensitivity import draw_sensitivity, find_sweeps
from torchpg.reports.states import draw_states
from torchpg.reports.table import write_table

Folder = str | os.PathLike[str]


def compare(
    runs: Folder | Iterable[Folder],
    metric: str | None = None,
    x: str = "step",
    labels: Sequence[str] | None = None,
) -> Figure:
    """Learning curves of run or sweep folders: means over seeds with 95% bands, a panel a task.

    `metric` is a column of metrics.csv; by default `return` where episodes end, and
    `reward_per_step` elsewhere. `x` is "step" or "episode". `labels` has a name for each folder.
    """
    return draw_curves(_load(runs, metric, x, labels), metric, x)


def write_report(
    runs: Folder | Iterable[Folder],
    out: Folder,
    metric: str | None = None,
    x: str = "step",
    labels: Sequence[str] | None = None,
) -> list[Path]:
    """Write `compare`'s figure, a sensitivity plot for each swept key, and the table, into `out`.

    Returns the files: each figure as PNG and PDF, then the table as CSV and Markdown.
    """
    tasks = _load(runs, metric, x, labels)
    folder = Path(out).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"Cannot make the folder {out}: {error.strerror}. Set out.") from None
    files = save(draw_curves(tasks, metric, x), folder, "curves")
    for sweep in find_sweeps(tasks):
        name = "sensitivity_" + re.sub(r"[^\w.-]", "_", sweep.key)
        files += save(draw_sensitivity(tasks, sweep, metric), folder, name)
    for index, figure in enumerate(filter(None, map(draw_states, tasks)), 1):
        files += save(figure, folder, "states" if index == 1 else f"states_{index}")
    return files + write_table(tasks, metric, folder)


def _load(
    runs: Folder | Iterable[Folder], metric: str | None, x: str, labels: Sequence[str] | None
) -> list[Task]:
    folders = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not folders:
        raise ValueError("There is nothing to compare. Set runs to one or more run folders.")
    names: list[str | None] = [None] * len(folders)
    if labels is not None:
        names = [labels] if isinstance(labels, str) else [str(label) for label in labels]
    if len(names) != len(folders):
        raise ValueError(
            f"labels has {len(names)} entries and runs has {len(folders)}. "
            "Give one label for each folder in runs."
        )
    tasks = group_runs(
        [
            (name, run)
            for name, folder in zip(names, folders, strict=True)
            for run in read_runs(Path(folder).expanduser())
        ]
    )
    check_request(tasks, metric, x)
    return tasks
