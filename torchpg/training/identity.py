"""What tells one task or agent made in Python from another, in the command line's own keys."""

import dataclasses
import hashlib
from collections.abc import Mapping
from functools import partial
from os import PathLike, fspath
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit
from torch import Tensor

from torchpg.agent import Agent
from torchpg.envs import Continuing
from torchpg.envs.continuing import BYSTANDERS, name_of, wrappers_of
from torchpg.training.environment import is_continuing

LONGEST_ARRAY = 1_000  # Entries. A longer one is recorded by its digest.
UNLISTED = (*BYSTANDERS, TimeLimit, Continuing)  # The last two have keys of their own.


def of_agent(agent: Agent) -> dict[str, Any]:
    """Each part's options, under its `name`."""

    def named(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {"name" if k in ("kind", "own") else k: named(v) for k, v in value.items()}

    given, left_out = agent.settings, ("observation_space", "action_space", "seed")
    settings = {key: named(value) for key, value in given.items() if key not in left_out}
    own = any("own" in value for value in given.values() if isinstance(value, dict))
    modules = [module for module in (agent.policy, agent.critic) if module is not None]
    sizes = [sum(x.numel() for x in module.parameters()) for module in modules]
    return settings | ({"parameters": sizes} if own else {})


def of_task(env: gym.Env) -> dict[str, Any]:
    stack = list(wrappers_of(env))
    rewards = [w.termination_reward for w in stack if isinstance(w, Continuing)]
    return {
        "env": name_of(env),
        "env_kwargs": plain(_arguments(env)),
        "wrappers": [
            {"_target_": _name(type(wrapper)), **plain(getattr(wrapper, "_saved_kwargs", {}))}
            for wrapper in reversed(stack)
            if type(wrapper) not in UNLISTED
        ],
        "max_episode_steps": env.spec and env.spec.max_episode_steps,
        "continuing": is_continuing(env),
        "termination_reward": None if not rewards or rewards[0] is None else float(rewards[0]),
    }


def omitted(env: gym.Env, recorded: Mapping[str, Any]) -> list[str]:
    """The arguments that `recorded` leaves out, if it is from 0.1.0 and so lists no wrappers."""

    def kept(value: Any) -> bool:
        if type(value) is list:
            return all(map(kept, value))
        return value is None or type(value) in (bool, int, float, str)

    given = {} if "wrappers" in recorded else _arguments(env)
    return [key for key, value in given.items() if not kept(value)]


def _arguments(env: gym.Env) -> dict[str, Any]:
    spec = env.unwrapped.spec
    return {k: v for k, v in (spec.kwargs if spec else {}).items() if k != "render_mode"}


def _name(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}"


def plain(value: Any) -> Any:
    """`value` as YAML holds it, the same in every process. Code is only named."""
    if isinstance(value, np.ndarray | np.generic | Tensor):
        array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
        if array.size > LONGEST_ARRAY and array.dtype != object:
            return f"{array.dtype}{array.shape} {hashlib.sha256(array.tobytes()).hexdigest()[:16]}"
        return plain(array.tolist())
    if value is None or type(value) in (bool, int, float, str):
        return value if value == value else "nan"  # NaN would differ from itself.
    if isinstance(value, PathLike):
        return str(fspath(value))
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, partial):
        return plain([value.func, value.args, value.keywords])
    if hasattr(value, "__qualname__") and hasattr(value, "__module__"):
        return _name(value)
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"_target_": _name(type(value)), **plain(fields)}
    text = repr(value)
    return _name(type(value)) if " at 0x" in text else text
