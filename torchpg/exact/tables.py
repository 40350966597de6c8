"""Reads the table of a finite task out of a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Discrete

from torchpg.envs import Continuing, FiniteTask, TensorEnv
from torchpg.envs.continuing import BYSTANDERS, name_of, wrappers_of


def read_table(env: gym.Env) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Any]]:
    """The transitions, expected rewards, initial distribution and observations of `env`."""
    outcomes, initial, observations = _source(env)
    continuing = _continuing_wrapper(env)
    states, actions = len(outcomes), len(outcomes[0])
    transitions = np.zeros((states, actions, states))
    rewards, endings = np.zeros((2, states, actions))
    for state, action in np.ndindex(states, actions):
        for probability, next_state, reward, terminated in outcomes[state][action]:
            rewards[state, action] += probability * reward
            if terminated:
                endings[state, action] += probability
            else:
                transitions[state, action, next_state] += probability
    if continuing is not None and endings.any():
        if continuing.termination_reward is None:
            raise ValueError(
                f"{name_of(env)} can terminate, but continuing=true has no episodes. "
                "Set termination_reward (such as -10) to go on from a reset."
            )
        transitions += endings[..., None] * initial
        rewards += endings * continuing.termination_reward
    return transitions, rewards, initial, observations


def _source(env: gym.Env) -> tuple[Any, np.ndarray, list[Any]]:
    bare: Any = env.unwrapped
    if isinstance(bare, TensorEnv) and isinstance(bare.task, FiniteTask):
        seen = bare.task.observations
        observations = seen.tolist() if seen.ndim == 1 else list(seen.copy())
        return bare.task.outcomes, bare.task.initial, observations
    spaces = (bare.observation_space, bare.action_space)
    if not (
        hasattr(bare, "P")
        and hasattr(bare, "initial_state_distrib")
        and all(isinstance(space, Discrete) and space.start == 0 for space in spaces)
    ):
        raise ValueError(
            f"{name_of(env)} has no table of transitions, so it cannot be solved exactly. Use a "
            "FiniteTask, or an environment with toy text's P and initial_state_distrib."
        )
    if getattr(bare, "fickle_passenger", False):
        raise ValueError(
            f"{name_of(env)} has a fickle passenger, whose changes of mind are missing from its "
            "table. Set fickle_passenger=False."
        )
    return bare.P, np.asarray(bare.initial_state_distrib), list(range(len(bare.P)))


def _continuing_wrapper(env: gym.Env) -> Continuing | None:
    """The innermost `Continuing`, once every other wrapper is known to leave the task alone."""
    found = None
    for wrapper in wrappers_of(env):
        kind = type(wrapper)
        if isinstance(wrapper, Continuing) and kind.step is Continuing.step:
            found = wrapper
        elif kind is wrappers.TimeLimit:
            if found is not None:
                raise ValueError(
                    f"{name_of(env)} has a TimeLimit inside Continuing, so it restarts by a clock "
                    "that is no part of its state. Remove the limit, or put it outside."
                )
        elif kind not in BYSTANDERS and (
            kind.step is not gym.Wrapper.step or kind.reset is not gym.Wrapper.reset
        ):
            raise ValueError(
                f"{name_of(env)} is wrapped in {kind.__name__}, so its table may no longer "
                "describe it. Remove the wrapper, or build the FiniteMDP from arrays."
            )
    return found
