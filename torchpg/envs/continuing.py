"""The wrapper that joins a task's episodes into one endless stream."""

import math
from collections.abc import Iterator
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium.wrappers import TimeLimit

# These only watch the task.
BYSTANDERS = (
    gym.wrappers.HumanRendering,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.RecordVideo,
    gym.wrappers.RenderCollection,
)


class Continuing(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Makes `env` endless: the end of an episode becomes an ordinary step to the reset state.

    `termination_reward` is added to the reward of a step that terminated. It has no default
    value, because it decides what the task is: with 0, CartPole pays the same whether or not the
    pole falls. The time limit that `env` was registered with is taken out of its wrappers. Any
    other truncation is a step to the reset state with nothing added.
    """

    def __init__(self, env: gym.Env, termination_reward: float | None = None) -> None:
        if termination_reward is not None and not math.isfinite(termination_reward):
            raise ValueError(
                f"termination_reward is {termination_reward}, which cannot be averaged. "
                "Set it to a finite number, such as -10."
            )
        gym.utils.RecordConstructorArgs.__init__(self, termination_reward=termination_reward)
        gym.Wrapper.__init__(self, env)
        _remove_registered_time_limit(self)
        self.metadata = {**env.metadata, "continuing": True}
        self.termination_reward = termination_reward
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._steps = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        if terminated:
            if self.termination_reward is None:
                raise ValueError(
                    f"{name_of(self)} terminated at step {self._steps}, but continuing=true has "
                    "no episodes. Set termination_reward (such as -10) to go on from a reset."
                )
            reward = float(reward) + self.termination_reward
        if terminated or truncated:
            observation, reset_info = self.env.reset()
            # The reset's entries win: an action mask must describe the observation beside it.
            info = {**info, **reset_info}
        return observation, reward, False, False, info


def name_of(env: gym.Env) -> str:
    """The id that `env` was made from, or else its class's name."""
    spec = env.unwrapped.spec
    return spec.id if spec is not None else type(env.unwrapped).__name__


def wrappers_of(env: gym.Env) -> Iterator[gym.Wrapper]:
    """The wrappers around the bare environment, outermost first."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _remove_registered_time_limit(env: gym.Wrapper) -> None:
    # The bare environment's own spec never holds the limit; only the registry's copy does.
    registered = gym.registry.get(name_of(env))
    if registered is None:
        return
    stack = list(wrappers_of(env))
    for depth in reversed(range(1, len(stack))):
        inner = stack[depth]
        if type(inner) is TimeLimit and inner._max_episode_steps == registered.max_episode_steps:
            stack[depth - 1].env = inner.env
            for outer in stack[:depth]:
                outer._cached_spec = None
            return
