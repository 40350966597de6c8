"""`torchpg.train`: the command line's loop for an agent and an environment made in Python."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from torchpg.agent import Agent
from torchpg.training import folder, identity
from torchpg.training.callbacks import Callback
from torchpg.training.logbook import TABLES, read_table
from torchpg.training.loop import CHECKPOINT_SECONDS, Trainer, TrainingError
from torchpg.training.periodic import PeriodicEvaluation
from torchpg.training.progress import Display
from torchpg.training.schedules import Schedule
from torchpg.training.seeds import record_failure, train_seed


@dataclass(frozen=True)
class History:
    """Each table maps a column's name to an array, with NaN where there is no value."""

    windows: dict[str, np.ndarray]
    episodes: dict[str, np.ndarray]
    timing: dict[str, np.ndarray]
    evaluations: dict[str, np.ndarray]
    states: dict[str, np.ndarray]
    summary: dict[str, Any]


def train(
    env: gym.Env,
    agent: Agent,
    steps: int | None = None,
    episodes: int | None = None,
    *,
    out: str | Path | None = None,
    callbacks: Sequence[Callback] = (),
    schedules: Mapping[str, Schedule] | None = None,
    evaluation: PeriodicEvaluation | None = None,
    seed: int | None = None,
    action_mask: bool = False,
    log_every: int | None = None,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    exact: bool = True,
    log_gradient: bool = False,
) -> History:
    """Train `agent` for `steps` or `episodes`, whichever comes first.

    `out` is a run folder. If it holds this run already, the agent and the environment go back to
    its checkpoint, and the budget is the new total. `seed` is the environment's; the default is
    the agent's own.
    """
    if isinstance(env, gym.vector.VectorEnv):
        raise ValueError(
            f"{type(env).__name__} is a vector environment, but an agent learns from one stream. "
            "Pass a single environment."
        )
    seed = agent.seed if seed is None else seed
    config = {
        **identity.of_task(env),
        "agent": identity.of_agent(agent),
        "schedules": identity.plain(sorted((schedules or {}).items())),
        "action_mask": action_mask,
        "seed": seed,
        "steps": steps and int(steps),
        "episodes": episodes and int(episodes),
    }
    trainer = Trainer(
        env,
        agent,
        seed,
        steps=steps,
        episodes=episodes,
        action_mask=action_mask,
        log_every=log_every,
        checkpoint_seconds=None if out is None else checkpoint_seconds,
        exact=exact,
        log_gradient=log_gradient,
        callbacks=callbacks,
        schedules=schedules or {},
        evaluation=evaluation,
        hyperparameters={"env": config["env"], "agent": agent.description},
    )
    started = time.perf_counter()
    with ExitStack() as stack:
        run = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        stack.enter_context(folder.locked(run))
        recorded = folder.read_config(run) if (run / folder.CONFIG).exists() else {}
        unknown = {key: config["env_kwargs"][key] for key in identity.omitted(env, recorded)}
        may_change = ["steps", "episodes", *folder.flatten(unknown, "env_kwargs.")]
        folder.claim(run, {**config, **trainer.initial}, may_change)
        # The environment is about to be reset, and no credit may cross that gap.
        agent.interrupt()
        try:
            with Display(1) as display:
                result = train_seed(trainer, run, partial(display.advance, seed))
        except TrainingError as error:
            record_failure(run, seed, error, trainer)
            raise
        finally:
            agent.set(**{name: trainer.initial[name] for name in trainer.schedules})
            folder.write_summary(
                run, [folder.read_result(run, seed)], time.perf_counter() - started
            )
        tables = {
            name: read_table(folder.seed_folder(run, seed) / f"{name}.csv") for name in TABLES
        }
    return History(tables.pop("metrics"), **tables, summary=result)
