"""Training the seeds of a run that are still unfinished, here or in a pool."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from torchpg.training import folder
from torchpg.training.loop import Trainer, TrainingError
from torchpg.training.pool import WorkerDied, run_in_pool
from torchpg.training.progress import Display
from torchpg.training.signals import HeldSignals
from torchpg.training.tally import Row

MakeTrainer = Callable[[int], AbstractContextManager[Trainer]]
ERROR = "error.txt"
# The workers of a command that was killed take a moment to notice, and save before they leave.
ORPHAN_SECONDS = 60.0


def train_seed(trainer: Trainer, run: Path, report: Callable[[float], None]) -> Row:
    """Train one seed and write its result. A signal takes effect once that is on the disk."""
    trainer.warmup()
    report(0.0)
    place = folder.seed_folder(run, trainer.seed)
    with folder.locked(place, ORPHAN_SECONDS), HeldSignals() as signals:
        for draft in place.glob(".draft-*"):  # What a kill during a save leaves behind.
            draft.unlink()
        scores = trainer.run(place, signals, report)
        status = "finished" if trainer.finished else "interrupted"
        result = {"seed": trainer.seed, "status": status, **scores, **_effort(trainer)}
        folder.write_result(run, result)
        (place / ERROR).unlink(missing_ok=True)
    return result


def _effort(trainer: Trainer) -> Row:
    return {
        "steps": trainer.tally.step,
        "episodes": trainer.tally.episodes,
        "budget": [trainer.steps, trainer.episodes],
        "seconds": trainer.seconds,
        "compile_seconds": trainer.compile_seconds,
        "compiled": trainer.agent.compiled,
    }


def record_failure(run: Path, seed: int, error: Exception, trainer: Trainer | None = None) -> Row:
    named = isinstance(error, TrainingError)
    message = str(error) if named else f"Seed {seed} failed: {type(error).__name__}: {error}"
    result = {**folder.blank_result(seed), "status": "failed", "error": message}
    result.update(_effort(trainer) if trainer else {})
    with suppress(OSError):  # The failure may be a full disk, and it must still be reported.
        place = folder.seed_folder(run, seed)
        place.mkdir(exist_ok=True)
        folder.write_result(run, result)
        (place / ERROR).write_text("".join(traceback.format_exception(error)), encoding="utf-8")
    return result


def _attempt(make: MakeTrainer, run: Path, seed: int, report: Callable[[float], None]) -> Row:
    trainer = None
    try:
        with make(seed) as trainer:
            return train_seed(trainer, run, report)
    except Exception as error:
        return record_failure(run, seed, error, trainer)


def train_seeds(
    make: MakeTrainer, run: Path, seeds: Sequence[int], budget: list[int | None], workers: int
) -> Row:
    """Finish each seed that `run` has not yet taken to `budget`, and return the summary."""
    started = time.perf_counter()
    results = {seed: folder.read_result(run, seed) for seed in seeds}
    for result in results.values():
        if result["status"] == "failed" or result.get("budget") != budget:
            result.pop("error", None)
            result["status"] = "interrupted"

    def pending() -> list[int]:
        return [seed for seed in seeds if results[seed]["status"] == "interrupted"]

    def summarise() -> Row:
        return folder.write_summary(run, list(results.values()), time.perf_counter() - started)

    def finish(seed: int, outcome: Row | WorkerDied) -> None:
        if isinstance(outcome, WorkerDied):
            outcome = record_failure(run, seed, outcome)
        results[seed] = outcome
        display.advance(seed, 1.0)

    if not pending() and (run / folder.SUMMARY).exists():
        summary = folder.read_summary(run)
        if summary["seeds"] == list(results.values()):
            return summary
    summarise()
    attempt = partial(_attempt, make, run)
    try:
        with Display(len(pending())) as display:
            # More than once round only under submitit, which lets a job outlive SIGTERM.
            while todo := pending():
                if min(workers, len(todo)) > 1:
                    run_in_pool(attempt, todo, workers, display.advance, finish)
                else:
                    finish(todo[0], attempt(todo[0], partial(display.advance, todo[0])))
    finally:
        for seed in pending():
            if (latest := folder.read_result(run, seed)).get("budget") == budget:
                results[seed] = latest
        summary = summarise()
    return summary
