"""One progress bar for all of a run's seeds, shown only on a terminal."""

from typing import Self

from rich import progress
from rich.console import Console


class Display:
    def __init__(self, seeds: int) -> None:
        console = Console(stderr=True)
        self._seeds = seeds
        self._fractions: dict[int, float] = {}
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            disable=not console.is_terminal,
            transient=True,
            refresh_per_second=3,
        )
        self._task = self._bar.add_task("Compiling", total=None)

    def advance(self, seed: int, fraction: float) -> None:
        self._fractions[seed] = fraction
        done = sum(value >= 1 for value in self._fractions.values())
        text = "Training" if self._seeds == 1 else f"Training, {done} of {self._seeds} seeds done"
        completed = sum(self._fractions.values())
        self._bar.update(self._task, description=text, total=self._seeds, completed=completed)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
