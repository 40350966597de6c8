"""The table of final scores, as CSV and as Markdown."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torchpg.reports.estimates import choose_metric, final_score
from torchpg.reports.groups import Group, Task
from torchpg.reports.panels import count_seeds
from torchpg.reports.runs import Seed

STATUSES = ("finished", "failed", "interrupted", "unfinished")
LONGEST_ERROR = 200


class Row(NamedTuple):
    task: str
    group: Group
    metric: str
    mean: float
    margin: float
    scored: int

    @property
    def steps(self) -> int:
        return max(seed.steps for seed in self.group.seeds)

    @property
    def notes(self) -> str:
        notes = [_mishap(seed) for seed in self.group.seeds if seed.status != "finished"]
        if missing := len(self.group.seeds) - self.scored:
            notes.append(f"{missing} without a final {self.metric}")
        return "; ".join(notes)


def _mishap(seed: Seed) -> str:
    note = f"seed {seed.number} {seed.status} after {seed.steps:,} logged steps"
    error = " ".join(str(seed.summary.get("error") or "").split())
    if len(error) > LONGEST_ERROR:
        error = f"{error[:LONGEST_ERROR]}…"
    return f"{note}: {error}" if error else note


def write_table(tasks: Sequence[Task], metric: str | None, folder: Path) -> list[Path]:
    rows = []
    for task in tasks:
        shown = choose_metric(task, metric)
        for group in task.groups:
            mean, margin, n = final_score(group, shown)
            rows.append(Row(task.title, group, shown, float(mean), float(margin), int(n)))
    as_csv, as_markdown = folder / "table.csv", folder / "table.md"
    records = [_record(row) for row in rows]
    with as_csv.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    as_markdown.write_text(_markdown(rows), encoding="utf-8")
    return [as_csv, as_markdown]


def _record(row: Row) -> dict[str, str | float]:
    statuses = [seed.status for seed in row.group.seeds]
    cells: dict[str, str | float] = {
        "task": row.task,
        "label": row.group.label,
        "metric": row.metric,
        "mean": row.mean,
        "low": row.mean - row.margin,
        "high": row.mean + row.margin,
        "steps": row.steps,
        "seeds": len(statuses),
        "scored": row.scored,
        **{status: statuses.count(status) for status in STATUSES},
        "notes": row.notes,
    }
    return {name: _csv_cell(value) for name, value in cells.items()}


def _csv_cell(value: str | float) -> str | float:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if math.isnan(value) else value


def _markdown(rows: Sequence[Row]) -> str:
    header = ["Task", "Run", "Metric", "Mean ± 95%", "Steps", "Seeds"]
    rule = ["---", "---", "---", "---:", "---:", "---"]
    lines = [
        [r.task, r.group.label, r.metric, _score(r), f"{r.steps:,}", count_seeds([r.group])]
        for r in rows
    ]
    if any(row.notes for row in rows):
        header, rule = [*header, "Notes"], [*rule, "---"]
        lines = [[*line, row.notes] for line, row in zip(lines, rows, strict=True)]
    return "".join(f"| {' | '.join(map(_escape, line))} |\n" for line in [header, rule, *lines])


def _score(row: Row) -> str:
    """The margin to two significant digits, and the mean to the same place."""
    if math.isnan(row.mean):
        return "–"
    if not 0 < row.margin < math.inf:
        return f"{row.mean:.5g}" + " ± 0" * (row.margin == 0)
    decimals = max(0, 1 - math.floor(math.log10(row.margin)))
    if decimals > 6:
        return f"{row.mean:.6g} ± {row.margin:.2g}"
    return f"{row.mean:,.{decimals}f} ± {row.margin:,.{decimals}f}"


def _escape(text: str) -> str:
    # An underscore inside a word is not markup, and keys are full of them.
    markup = r"[\\|`*\[\]<>$~&]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, r"\\\g<0>", " ".join(text.split()))
