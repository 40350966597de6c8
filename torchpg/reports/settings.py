"""A configuration as flat dotted keys, split into what sets the task and what sets the agent."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import gymnasium as gym

Item = TypeVar("Item")
Value = str | int | float | None
Values = dict[str, Value]

TASK = ("env", "env_kwargs", "wrappers", "continuing", "termination_reward", "max_episode_steps")
# These change nothing that is learned, and neither do keys such as `checkpoint_seconds`.
BOOKKEEPING = (
    *("seed", "num_seeds", "workers", "out", "resume", "compile", "hydra"),
    *("checkpoint", "log", "logging", "evaluation"),
)
MAIN_CHOICES = ("algo", "critic", "model", "optimizer")


@dataclass(frozen=True)
class Settings:
    """`choices` are the keys of `agent` that pick a part, such as `algo`, not an option."""

    task: Values
    agent: Values
    choices: frozenset[str]

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Settings":
        task: Values = {}
        agent: Values = {}
        choices: set[str] = set()
        for key, value in (config | _unregistered(config)).items():
            if key in TASK:
                task |= _flatten(key, value, None)
            elif not any(f"{key}_".startswith(f"{name}_") for name in BOOKKEEPING):
                agent |= _flatten(key, value, choices)
        return cls(task, agent, frozenset(choices | (agent.keys() & MAIN_CHOICES)))

    def chosen(self, nested: bool) -> Hashable:
        """The choice of parts, with or without their own parts, such as `critic.features`."""
        return identity({key: self.agent[key] for key in self.choices if nested or "." not in key})


def _unregistered(config: dict[str, Any]) -> dict[str, Any]:
    """The task's arguments and time limit, less those that its registration gives anyway."""
    spec = gym.registry.get(str(config.get("env")))
    if spec is None:
        return {}
    given, limit = config.get("env_kwargs") or {}, config.get("max_episode_steps")
    usual = limit == spec.max_episode_steps and not config.get("continuing")
    return {
        "env_kwargs": {k: v for k, v in given.items() if _plain(v) != _plain(spec.kwargs.get(k))},
        "max_episode_steps": None if usual else limit,
    }


def _flatten(key: str, value: Any, choices: set[str] | None) -> Values:
    if not isinstance(value, dict):
        return {key: _plain(value)}
    flat: Values = {}
    naming = next((name for name in ("name", "_target_") if value.get(name)), None)
    for name, inner in value.items():
        if name == naming and choices is not None:
            choices.add(key)
            flat[key] = str(inner).removeprefix("torchpg.")
        else:
            flat |= _flatten(f"{key}.{name}", inner, choices)
    return flat


def _plain(value: Any) -> Value:
    """A hashable form, in which 1e6 equals 1000000 and an empty list equals no list."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or value == []:
        return None
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return value
    text = json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False, default=str)
    return text.replace('"', "")


def identity(values: Values) -> Hashable:
    """Equal for equal settings; a null and an absent key are the same."""
    return frozenset((key, value) for key, value in values.items() if value is not None)


def partition(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Items with equal keys together, in order of first appearance."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())


def differing(settings: Iterable[Values]) -> set[str]:
    """The keys that do not have one value throughout."""
    settings = list(settings)
    keys = {key for values in settings for key in values}
    return {key for key in keys if len({values.get(key) for values in settings}) > 1}


def show(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "null" if value is None else str(value)


def describe(name: str | None, values: Values) -> str:
    """Such as `mine, algo.lam=0.5`."""
    pairs = [f"{key}={show(value)}" for key, value in values.items()]
    return ", ".join([name, *pairs] if name else pairs)


def order(value: Value) -> tuple[bool, float, int, str]:
    """A sort key: numbers by size, then text, with [32,32] before [128,128]."""
    if isinstance(value, int | float):
        return False, value, 0, ""
    text = show(value)
    return True, 0, len(text) if text.startswith("[") else 0, text
