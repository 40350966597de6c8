"""Carrying an environment across a restart, exactly wherever that can be done."""

import copy
import random
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.utils.env_checker import data_equivalence

from torchpg.envs.continuing import wrappers_of
from torchpg.training.snapshot import OpaqueError, capture, restore

LONGEST_REPLAY = 10_000


def global_streams() -> tuple[Any, ...]:
    """The state of the global generators, which many environments draw on."""
    return np.random.get_state(legacy=False), random.getstate(), torch.get_rng_state().numpy()


def set_global_streams(streams: tuple[Any, ...]) -> None:
    np.random.set_state(streams[0])
    random.setstate(streams[1])
    torch.set_rng_state(torch.from_numpy(streams[2]))


class Recorded(gym.Wrapper):
    """Keeps what it takes to play the current episode again: its random state and its actions."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.start: dict[str, Any] = {}
        self.actions: list[Any] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.start = {"seed": seed, "random": self.np_random.bit_generator.state}
        self.actions = []
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        if self.actions is not None and len(self.actions) < LONGEST_REPLAY:
            self.actions.append(copy.copy(action))
        else:
            self.actions = None
        return self.env.step(action)

    def replay(self, start: dict[str, Any], actions: list[Any]) -> Any:
        """Play an episode's start again, and return the observation that it leads to."""
        self.np_random.bit_generator.state = start["random"]
        observation, _ = self.reset(seed=start["seed"])
        for action in actions:
            observation, _, terminated, truncated, _ = self.step(action)
            if terminated or truncated:
                raise OpaqueError("its episode ended early when played again")
        return observation


def recoverable(env: gym.Env) -> gym.Env:
    """`env`, with a record of its episode if a snapshot cannot reach its state."""
    # Once vars() has looked at an object, CPython reads its attributes by a slow path, which
    # costs CartPole's step 13%. A dictionary that is built key by key restores the fast one.
    for layer in (*wrappers_of(env), env.unwrapped):
        layer.__dict__ = dict(vars(layer).items())
    try:
        capture(env)
    except OpaqueError:
        return Recorded(env)
    return env


def save_environment(env: gym.Env) -> dict[str, Any]:
    state = {"globals": capture(global_streams())}
    try:
        if not isinstance(env, Recorded):
            return {**state, "snapshot": capture(env)}
        if env.actions is None:
            raise OpaqueError(f"its episode is over {LONGEST_REPLAY:,} steps, too long to replay")
        return {**state, "episode": capture((env.start, env.actions))}
    except OpaqueError as error:
        return {**state, "reason": str(error)}


def restore_environment(env: gym.Env, state: dict[str, Any], observation: Any) -> None:
    """Put `env` back where it gave `observation`, or raise OpaqueError with the reason."""
    if "snapshot" in state:
        restore(state["snapshot"], env)
    elif "episode" in state and isinstance(env, Recorded):
        if not data_equivalence(env.replay(*restore(state["episode"])), observation, exact=True):
            raise OpaqueError("its episode went differently when played again")
    else:
        raise OpaqueError(state.get("reason", "it is not built as it was"))
    set_global_streams(restore(state["globals"]))
