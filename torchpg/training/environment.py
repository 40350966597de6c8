"""From an id and its options to the environment that is trained on."""

import difflib
import importlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from torchpg.envs import Continuing, TensorEnv


def is_continuing(env: gym.Env) -> bool:
    return bool(env.metadata.get("continuing", False))


def make_environment(
    name: str,
    *,
    kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[Callable[[gym.Env], gym.Env]] = (),
    max_episode_steps: int | None = None,
    continuing: bool | None = None,
    termination_reward: float | None = None,
) -> gym.Env:
    """Gymnasium's environment, without the checking wrappers, which cost time on every step."""
    if max_episode_steps is not None and max_episode_steps < 1:
        raise ValueError(f"max_episode_steps must be 1 or more, not {max_episode_steps}.")
    spec = find_spec(name)
    try:
        bare = replace(spec, order_enforce=False, max_episode_steps=None)
        env = gym.make(bare, disable_env_checker=True, **(kwargs or {}))
    except Exception as error:
        raise ValueError(f"{name} could not be made: {type(error).__name__}: {error}") from error
    marked = is_continuing(env)
    continuing = marked if continuing is None else continuing
    if termination_reward is not None and not continuing:
        raise ValueError(
            f"termination_reward is set, but {name} has episodes, so it would never be paid. "
            "Set continuing=true as well."
        )
    if not continuing and (limit := max_episode_steps or spec.max_episode_steps):
        env = gym.wrappers.TimeLimit(env, limit)
    for wrap in wrappers:
        env = wrap(env)
    # A tensor task that never ends stays bare, so that it can run inside the kernel.
    endless = marked and isinstance(env, TensorEnv) and termination_reward is None
    if continuing and not endless:
        env = Continuing(env, termination_reward)
    if continuing and max_episode_steps:
        env = gym.wrappers.TimeLimit(env, max_episode_steps)
    if is_continuing(env) != continuing:
        env.metadata = {**env.metadata, "continuing": continuing}
    return env


def find_spec(name: str) -> EnvSpec:
    """The registered environment. `module:Id` imports the module first."""
    module, _, env_id = name.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except Exception as error:
            raise ValueError(
                f"env={name} needs the module {module}, but importing it raised "
                f"{type(error).__name__}: {error}. Install it, or put it in the "
                "working directory."
            ) from error
    if env_id.startswith("MinAtar/"):
        _register_minatar()
    if env_id not in gym.registry:
        try:
            namespace, stem, version = parse_env_id(env_id)
            if version is None:
                env_id = get_env_id(namespace, stem, find_highest_version(namespace, stem))
        except gym.error.Error:
            pass
    if env_id not in gym.registry:
        by_lower_case = {known.lower(): known for known in gym.registry}
        close = difflib.get_close_matches(env_id.lower(), by_lower_case, n=1)
        advice = f"Did you mean {by_lower_case[close[0]]}? " if close else ""
        raise ValueError(
            f"No environment is registered as {env_id}. {advice}"
            "For your own, write env=module:Id, where importing the module registers it."
        )
    return gym.registry[env_id]


def _register_minatar() -> None:
    if "MinAtar/Breakout-v1" in gym.registry:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            from minatar.gym import register_envs
    except ImportError:
        raise ValueError("MinAtar is not installed. Run: pip install 'torchpg[minatar]'") from None
    register_envs()
