"""Finding run folders and reading them, whether they are finished, still going or killed."""

import csv
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml


class Log:
    """A CSV file of numbers. A file that does not exist yet has no rows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
        # What follows the last line end is a row still being written, or cut off by a kill.
        lines = [line for line in text.split("\n")[:-1] if line]
        self.names: list[str] = next(csv.reader(lines[:1]), [])
        self._rows = lines[1:]
        self._columns: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> np.ndarray:
        """A column, with NaN where there is no value."""
        if name not in self.names:
            return np.full(len(self), np.nan)
        if name not in self._columns:
            at = self.names.index(name)
            try:
                cells = [float(row[at] or "nan") for row in csv.reader(self._rows)]
            except (ValueError, IndexError, csv.Error) as error:
                raise ValueError(f"{self.path} is damaged in column {name!r}: {error}.") from None
            self._columns[name] = np.array(cells)
        return self._columns[name]


@dataclass(frozen=True)
class Seed:
    """One seed of a run. `recorded` is the result that training wrote for it, if any."""

    number: int
    windows: Log
    episodes: Log
    states: Log
    recorded: dict[str, Any]

    @cached_property
    def steps(self) -> int:
        return int(np.nanmax([0, *self.windows["step"][-1:], *self.episodes["step"][-1:]]))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The recorded result, unless the seed was resumed after that was written."""
        steps = self.recorded.get("steps")
        return {} if steps is not None and self.steps > steps else self.recorded

    @property
    def status(self) -> str:
        """`finished`, `interrupted`, `failed`, or `unfinished` (still going, or killed)."""
        return str(self.summary.get("status", "unfinished"))


@dataclass(frozen=True)
class Run:
    folder: Path
    config: dict[str, Any]
    seeds: list[Seed]


def read_runs(path: Path) -> list[Run]:
    """The run at `path`, or every run below it."""
    if not path.is_dir():
        problem = "is not a folder" if path.exists() else "does not exist"
        raise FileNotFoundError(f"{path} {problem}. Give a run's folder, or a sweep's.")
    runs = _runs_below(path)
    if not runs:
        raise FileNotFoundError(
            f"{path} holds no runs. Give a folder that training wrote (it has a config.yaml and "
            "a seed_N folder for each seed), or a folder above it."
        )
    return runs


def _runs_below(folder: Path) -> list[Run]:
    config = _read_config(folder / "config.yaml")
    runs = [Run(folder, config, _read_seeds(folder, config))] if config else []
    for child in sorted(folder.iterdir()):
        # Hydra keeps a config.yaml of its own in .hydra.
        if child.is_dir() and not child.name.startswith(".") and not _links_upward(child):
            runs += _runs_below(child)
    return runs


def _links_upward(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))


def _read_config(path: Path) -> dict[str, Any] | None:
    """A run's resolved configuration; None if the file is missing or is something else."""
    if not path.is_file():
        return None
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is damaged: {' '.join(str(error).split())}") from None
    is_run = isinstance(config, dict) and "env" in config and "defaults" not in config
    return config if is_run else None


def _read_seeds(folder: Path, config: dict[str, Any]) -> list[Seed]:
    """Every seed that was asked for, including those that left nothing behind."""
    recorded = _read_summary(folder / "summary.json")
    first = int(config.get("seed") or 0)
    suffixes = (path.name.removeprefix("seed_") for path in folder.glob("seed_*"))
    numbers = {
        *range(first, first + int(config.get("num_seeds") or 1)),
        *(int(suffix) for suffix in suffixes if suffix.isdecimal()),
        *recorded,
    }
    return [_read_seed(folder, number, recorded.get(number, {})) for number in sorted(numbers)]


def _read_seed(run: Path, number: int, recorded: dict[str, Any]) -> Seed:
    folder = run / f"seed_{number}"
    # A seed writes its own result at once, but the summary waits for the last seed.
    own = _read_json(folder / "result.json")
    latest = max(recorded, own, key=lambda result: result.get("steps") or 0)
    windows, episodes, states = (
        Log(folder / f"{n}.csv") for n in ("metrics", "episodes", "states")
    )
    return Seed(number, windows, episodes, states, latest)


def _read_summary(path: Path) -> dict[int, dict[str, Any]]:
    summary = _read_json(path)
    entries = {entry["seed"]: entry for entry in summary.get("seeds", [])}
    for entry in entries.values():
        if entry.get("status") == "finished":
            entry.setdefault("steps", summary.get("steps"))
    return entries


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
