"""A seed's CSV tables and TensorBoard events, which a resume rewinds to its checkpoint."""

import csv
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from torchpg.training.tally import Row

TABLES = ("metrics", "episodes", "timing", "evaluations", "states")
EVENTS = "events.out.tfevents."

_GROUPS = {
    "reward": ("reward_per_step", "return", "episode_length", "average_reward"),
    "critic": ("td_error", "value", "critic_trace_norm", "critic_update_norm"),
    "policy": ("entropy", "std", "actor_trace_norm", "actor_update_norm"),
    "exact": ("true_objective", "optimality_gap", "value_error", "gradient_error"),
    "speed": ("steps_per_second",),
}
_GROUP_OF = {name: group for group, names in _GROUPS.items() for name in names}
_NOT_PLOTTED = ("step", "episodes", "seconds")


class Logbook(ExitStack):
    """Opens a seed's logs, cut back to `sizes`: what `sync` returned for the last checkpoint."""

    def __init__(self, folder: Path, sizes: Mapping[str, int], step: int) -> None:
        super().__init__()
        self.folder = folder
        self._files: dict[str, IO[Any]] = {}
        self._tables: dict[str, Any] = {}
        for path in self._paths():
            if path.name in sizes:
                os.truncate(path, min(sizes[path.name], path.stat().st_size))
            else:
                path.unlink()
        # A new file, so that a TensorBoard that is already open follows the resume.
        name = f"{EVENTS}{int(time.time())}.{step:012d}"
        self._files[name] = self.enter_context((folder / name).open("ab"))
        self._events = RecordWriter(self._files[name])
        self._emit(Event(file_version="brain.Event:2"))
        self._emit(Event(step=step + 1, session_log=SessionLog(status=SessionLog.START)))
        self.add_episodes([])

    def _paths(self) -> list[Path]:
        tables = [self.folder / f"{table}.csv" for table in TABLES]
        return [path for path in tables if path.exists()] + list(self.folder.glob(f"{EVENTS}*"))

    def _table(self, table: str, columns: Iterable[str]) -> Any:
        if table not in self._tables:
            file = self.enter_context((self.folder / f"{table}.csv").open("a", newline=""))
            self._files[table] = file
            self._tables[table] = csv.writer(file, lineterminator="\n")
            if file.tell() == 0:
                self._tables[table].writerow(columns)
        return self._tables[table]

    def _emit(self, event: Event) -> None:
        event.wall_time = time.time()
        self._events.write(event.SerializeToString())

    def add_episodes(self, episodes: Sequence[Sequence[float]]) -> None:
        self._table("episodes", ("episode", "step", "return", "length")).writerows(episodes)

    def add_row(self, table: str, row: Row) -> None:
        self._table(table, row).writerow(row.values())

    def plot(self, step: int, row: Row, group: str | None = None) -> None:
        """Send a row to TensorBoard as one event, which costs far less than one for each tag."""
        event = Event(step=step)
        for name, value in row.items():
            if value is not None and name not in _NOT_PLOTTED:
                tag = f"{group or _GROUP_OF.get(name, 'agent')}/{name}"
                event.summary.value.add(tag=tag, simple_value=value)
        self._emit(event)

    def add_hyperparameters(self, values: Mapping[str, Any]) -> None:
        plain = {
            key: value if isinstance(value, bool | int | float) else str(value)
            for key, value in values.items()
            if value is not None
        }
        self._emit(Event(summary=hparams_pb(plain)))

    def flush(self) -> None:
        for file in self._files.values():
            file.flush()

    def sync(self) -> dict[str, int]:
        """Put everything on the disk, and return each file's size."""
        self.flush()
        for file in self._files.values():
            os.fsync(file.fileno())
        return {path.name: path.stat().st_size for path in self._paths()}


def read_table(path: Path) -> dict[str, np.ndarray]:
    """A table's columns, with NaN for empty cells. A table that was never begun has none."""
    if not path.exists():
        return {}
    with path.open(newline="") as file:
        columns = zip(*csv.reader(file), strict=True)
        return {name: np.array([float(c or "nan") for c in cells]) for name, *cells in columns}
