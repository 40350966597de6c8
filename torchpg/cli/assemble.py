"""From a resolved configuration to an environment, an agent and a trainer."""

import random
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

import torchpg
from torchpg.cli import options
from torchpg.training import Decay, PeriodicEvaluation, StopAtReward, folder
from torchpg.training.environment import make_environment
from torchpg.training.loop import CHECKPOINT, Trainer

Config = Mapping[str, Any]

SCHEDULED = ("actor_lr", "critic_lr", "entropy")
# With these left out, TensorBoard pools the runs that differ only by seed.
_NOT_HYPERPARAMETERS = ("seed", "num_seeds", "workers", "steps", "episodes", "compile")
_BOOKKEEPING = ("log_", "checkpoint_", "evaluation.", "stop.")


def make_env(config: Config) -> gym.Env:
    return make_environment(
        config["env"],
        kwargs=config["env_kwargs"],
        wrappers=[partial(_wrap, wrapper) for wrapper in config["wrappers"]],
        max_episode_steps=config["max_episode_steps"],
        continuing=config["continuing"],
        termination_reward=config["termination_reward"],
    )


def _wrap(wrapper: Any, env: gym.Env) -> gym.Env:
    wrap = options.locate("wrappers", wrapper)
    try:
        return wrap(env)
    except Exception as error:
        raise ValueError(
            f"The wrapper {wrapper['_target_']} raised {type(error).__name__}: {error}"
        ) from error


def make_agent(config: Config, env: gym.Env, seed: int) -> torchpg.Agent:
    rate = config["average_rate"]
    return torchpg.Agent(
        env.observation_space,
        env.action_space,
        objective=torchpg.Average(rate)
        if config["objective"] == "average"
        else torchpg.Discounted(config["gamma"], config["centering"], rate),
        normalize=config["normalize"],
        seed=seed,
        compile=config["compile"],
        **{
            group: options.build(group, config[group])
            for group in options.GROUPS
            if group in config
        },
    )


def saved_agent(source: Path, seed: int) -> Path:
    """The file that `start_from` means: itself, or a run's same seed, or else its only one."""
    only = list(source.glob(f"seed_*/{CHECKPOINT}"))
    candidates = [source, source / CHECKPOINT, folder.seed_folder(source, seed) / CHECKPOINT]
    for path in candidates + (only if len(only) == 1 else []):
        if path.is_file():
            return path
    raise ValueError(
        f"start_from={source} holds no agent for seed {seed}. "
        f"Name a saved agent, such as runs/a/seed_0/{CHECKPOINT}."
    )


def prepare_process(seed: int) -> None:
    """A user's code may draw on the global generators, and must get the same in any worker."""
    torch.set_num_threads(1)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


@contextmanager
def make_trainer(config: Config, run: Path | None, seed: int) -> Iterator[Trainer]:
    prepare_process(seed)
    schedule, stop, evaluation = config["schedule"], config["stop"], config["evaluation"]
    with ExitStack() as stack:
        env = stack.enter_context(make_env(config))
        agent = make_agent(config, env, seed)
        begun = run is not None and (folder.seed_folder(run, seed) / CHECKPOINT).exists()
        if config["start_from"] is not None and not begun:
            agent.adopt(saved_agent(Path(config["start_from"]), seed))
        periodic = None
        if evaluation["every"]:
            periodic = PeriodicEvaluation(stack.enter_context(make_env(config)), **evaluation)
        yield Trainer(
            env,
            agent,
            seed,
            steps=config["steps"],
            episodes=config["episodes"],
            action_mask=config["action_mask"],
            log_every=config["log_every"],
            checkpoint_seconds=config["checkpoint_seconds"],
            exact=config["log_exact"],
            log_gradient=config["log_gradient"],
            callbacks=[] if stop["target"] is None else [StopAtReward(**stop)],
            schedules={
                name: Decay(schedule[name], schedule["steps"], schedule["shape"])
                for name in SCHEDULED
                if schedule[name] is not None
            },
            evaluation=periodic,
            hyperparameters={
                key.removesuffix(".name"): value
                for key, value in folder.flatten(config).items()
                if key not in _NOT_HYPERPARAMETERS and not key.startswith(_BOOKKEEPING)
            },
        )
