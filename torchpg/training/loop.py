"""One seed's run: chunks of bare steps, with logging, schedules and checkpoints between them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym

from torchpg.agent import Agent
from torchpg.checkpoint import CheckpointError, read
from torchpg.options import whole
from torchpg.rollout import Rollout
from torchpg.training.callbacks import Callback, StopAtReward, reward_metric
from torchpg.training.environment import is_continuing
from torchpg.training.logbook import Logbook
from torchpg.training.periodic import PeriodicEvaluation
from torchpg.training.schedules import SCHEDULE_EVERY, Schedule
from torchpg.training.signals import HeldSignals
from torchpg.training.stream import KernelStream, StepError, Stream
from torchpg.training.tally import Row, Tally, next_multiple, window_end
from torchpg.training.truth import Truth, check_gradient_logging

CHECKPOINT = "checkpoint.pt"
BEST = "best.pt"
CHECKPOINT_SECONDS = 60.0
CHUNK_SECONDS = 0.1
LONGEST_CHUNK = 20_000


class TrainingError(RuntimeError):
    """A run failed. The message names the seed, the step and the source."""


@dataclass
class Trainer:
    """Trains `agent` in `env` until `steps` or `episodes` are done, whichever comes first."""

    env: gym.Env
    agent: Agent
    seed: int
    steps: int | None = None
    episodes: int | None = None
    action_mask: bool = False
    log_every: int | None = None
    checkpoint_seconds: float | None = CHECKPOINT_SECONDS
    """None saves no checkpoint at all."""
    exact: bool = True
    log_gradient: bool = False
    callbacks: Sequence[Callback] = ()
    schedules: Mapping[str, Schedule] = field(default_factory=dict)
    evaluation: PeriodicEvaluation | None = None
    hyperparameters: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.steps is None and self.episodes is None:
            raise ValueError("Training needs a budget. Set steps or episodes.")
        for name in ("steps", "episodes", "log_every"):
            setattr(self, name, whole(name, getattr(self, name)))
        if not (self.checkpoint_seconds or 0) >= 0:
            raise ValueError(f"checkpoint_seconds cannot be {self.checkpoint_seconds}.")
        continuing = is_continuing(self.env)
        self.agent.check_task(continuing)
        if (
            continuing
            and not self.steps
            and not (self.env.spec and self.env.spec.max_episode_steps)
        ):
            raise ValueError(
                f"episodes={self.episodes} would never be reached, since the task is continuing. "
                "Set steps, or cut it into episodes with max_episode_steps."
            )
        if self.evaluation and self.evaluation.env.unwrapped is self.env.unwrapped:
            raise ValueError("Evaluation would disturb training. Give it a second environment.")
        self.initial = dict(self.agent.hyperparameters)
        for name in self.schedules:
            if not self.initial.get(name):
                usable = ", ".join(key for key, value in self.initial.items() if value)
                raise ValueError(f"This agent has no {name} to schedule. It has {usable}.")
        for stop in (call for call in self.callbacks if isinstance(call, StopAtReward)):
            stop.metric = stop.metric or reward_metric(continuing)
            if stop.metric == "true_objective" and self.truth is None:
                raise ValueError(
                    "true_objective is known only for a finite MDP, with log_exact=true and no "
                    "action mask. Stop on return or reward_per_step."
                )
        if self.log_gradient:
            check_gradient_logging(self.truth, self.agent)
        self.tally = Tally()
        self.seconds = self.compile_seconds = 0.0
        self.stopped = False
        self.rollout: Rollout | None = None

    def warmup(self) -> None:
        """Compile the agent, and with it a task that is written in tensors."""
        started = time.perf_counter()
        self.agent.warmup()
        self.rollout = None if self.action_mask else Rollout.create(self.agent, self.env)
        self.compile_seconds = time.perf_counter() - started

    @cached_property
    def truth(self) -> Truth | None:
        return Truth.of(self.env, self.agent) if self.exact and not self.action_mask else None

    @property
    def finished(self) -> bool:
        return (
            self.stopped
            or self.tally.step >= (self.steps or math.inf)
            or self.tally.episodes >= (self.episodes or math.inf)
        )

    def run(self, folder: Path, signals: HeldSignals, report: Callable[[float], None]) -> Row:
        """Train until finished or signalled, from the folder's checkpoint if there is one.

        `report` hears the fraction done. Returns the scores for the summary.
        """
        try:
            return self._run(folder, signals, report)
        except Exception as error:
            step, reason = self.tally.step, f"{type(error).__name__}: {error}"
            if isinstance(error, StepError):
                step, reason = step + error.done + 1, str(error)
            elif isinstance(error, CheckpointError):
                raise TrainingError(f"Seed {self.seed} cannot resume: {error}") from error
            raise TrainingError(f"Seed {self.seed} failed at step {step}: {reason}") from error

    def _run(self, folder: Path, signals: HeldSignals, report: Callable[[float], None]) -> Row:
        self.folder = folder
        self.stream = (
            KernelStream(self.env, self.agent, self.seed, self.rollout)
            if self.rollout
            else Stream(self.env, self.agent, self.seed, self.action_mask)
        )
        truth = self.truth  # Solved now, before the clock starts.
        log_sizes = self._restore() if (folder / CHECKPOINT).exists() else {}
        with Logbook(folder, log_sizes, self.tally.step) as self.log:
            if not log_sizes:
                self.log.add_hyperparameters({**self.hyperparameters, **self.initial})
            self._loop(signals, report)
            self._save()
            self._clock = time.perf_counter()
            # What follows comes after the checkpoint, so a run that goes on later drops it.
            if self.finished and self.tally.step > self.tally.window_start:
                self._close_window()
            scores = self.tally.last_tenth()
            if self.finished:
                self.log.plot(self.tally.step, scores, "summary")
                for row in truth.by_state() if truth else ():
                    self.log.add_row("states", row)
        return {**scores, **(truth.measure() if truth else {})}

    def _loop(self, signals: HeldSignals, report: Callable[[float], None]) -> None:
        tally, chunk = self.tally, 1
        self._clock = saved = reported = time.perf_counter()
        self._window_opened = tally.step, self.seconds
        while not self.finished and not signals.received:
            started = time.perf_counter()
            self._advance(chunk)
            now = self._tick()
            # Chunks are sized by the clock, so a slow environment still stops promptly.
            if now - started < CHUNK_SECONDS:
                chunk = min(2 * chunk, LONGEST_CHUNK)
            else:
                chunk = max(chunk // 2, 1)
            if now - reported >= CHUNK_SECONDS:
                reported = now
                self.log.flush()
                by_steps = tally.step / (self.steps or math.inf)
                report(max(by_steps, tally.episodes / (self.episodes or math.inf)))
            if self.checkpoint_seconds is not None and now - saved >= self.checkpoint_seconds:
                self._save()
                saved = time.perf_counter()

    def _advance(self, most: int) -> None:
        """Step up to the next event, `most` steps at most, and do what is then due."""
        tally = self.tally
        boundary = window_end(tally.step, self.log_every)
        events = [boundary, tally.step + most, self.steps or boundary]
        if self.schedules:
            events.append(next_multiple(tally.step, SCHEDULE_EVERY))
            if tally.step % SCHEDULE_EVERY == 0:
                self.agent.set(**self._scheduled(tally.step))
        if self.evaluation:
            events.append(next_multiple(tally.step, self.evaluation.every))
        episodes = self.episodes - tally.episodes if self.episodes else None
        self.log.add_episodes(tally.add(*self.stream.run(min(events) - tally.step, episodes)))
        if tally.step == boundary:
            metrics = self._close_window()
            # A list, so that every callback sees the last window too.
            self.stopped = any([call(self.agent, metrics) for call in self.callbacks])  # noqa: C419
        if self.evaluation and tally.step % self.evaluation.every == 0:
            best = self.folder / BEST
            row = self.evaluation.run(self.agent, tally.step, self.seed, self.action_mask, best)
            self.log.add_row("evaluations", row)
            self.log.plot(tally.step, row, "evaluation")

    def _scheduled(self, step: int) -> dict[str, float]:
        return {name: self.initial[name] * factor(step) for name, factor in self.schedules.items()}

    def _tick(self) -> float:
        now = time.perf_counter()
        self.seconds += now - self._clock
        self._clock = now
        return now

    def _close_window(self) -> Row:
        start, step = self.tally.window_start, self.tally.step
        error = {}
        if self.truth and self.log_gradient:
            ended = self.tally.window_episodes
            error["gradient_error"] = self.truth.gradient_error(step - start, ended)
        metrics = {**self.tally.close_window(), **self.agent.pop_metrics(), **error}
        if self.truth:
            metrics.update(self.truth.for_window(start, step, thinned=self.log_every is None))
        self._tick()
        steps, seconds = step - self._window_opened[0], self.seconds - self._window_opened[1]
        self._window_opened = step, self.seconds
        # Times have their own table, so that metrics.csv is the same in every repeat of a run.
        timing = {"step": step, "seconds": self.seconds, "steps_per_second": steps / seconds}
        self.log.add_row("metrics", metrics)
        self.log.add_row("timing", timing)
        self.log.plot(step, {**metrics, **timing})
        if self.schedules:
            self.log.plot(step, self._scheduled(step), "schedule")
        return metrics

    def _stateful_callbacks(self) -> list[Any]:
        return [callback for callback in self.callbacks if hasattr(callback, "state_dict")]

    def _save(self) -> None:
        if self.checkpoint_seconds is None:
            return
        state = {
            "tally": self.tally.state_dict(),
            "seconds": self.seconds,
            "stopped_within": [self.steps, self.episodes] if self.stopped else None,
            "initial": self.initial,
            "callbacks": [callback.state_dict() for callback in self._stateful_callbacks()],
            "stream": self.stream.state_dict(),
            "logs": self.log.sync(),
        }
        self.agent.save(self.folder / CHECKPOINT, extra={"trainer": state})

    def _restore(self) -> dict[str, int]:
        checkpoint = read(self.folder / CHECKPOINT)
        state = (checkpoint["extra"] or {}).get("trainer")
        if state is None:
            raise CheckpointError(f"{self.folder / CHECKPOINT} holds an agent, but not a run.")
        self.agent.load_state_dict(checkpoint["agent"])
        self.tally = Tally.from_state_dict(state["tally"])
        self.seconds, self.initial = state["seconds"], state["initial"]
        self.stopped = state["stopped_within"] == [self.steps, self.episodes]
        for callback, saved in zip(self._stateful_callbacks(), state["callbacks"], strict=False):
            callback.load_state_dict(saved)
        if not self.stream.resume(state["stream"], self.tally.step):
            self.tally.abandon_episode()
        return state["logs"]
