"""`torchpg compare`."""

from typing import Any


def compare(config: dict[str, Any]) -> None:
    from torchpg.reports import write_report  # It imports matplotlib, which training never needs.

    runs = config["runs"]
    if not runs:
        raise ValueError("There is nothing to compare. Name folders, as in 'runs=[runs/a,runs/b]'.")
    folders = [str(run) for run in (runs if isinstance(runs, list) else [runs])]
    for path in write_report(
        folders, config["out"], config["metric"], config["x"], config["labels"]
    ):
        print(path)
