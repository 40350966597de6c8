"""The bare loop between an agent and an environment. Everything else happens between calls."""

import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from torchpg.agent import Agent
from torchpg.rollout import Rollout
from torchpg.training.continuity import recoverable, restore_environment, save_environment
from torchpg.training.snapshot import OpaqueError, capture, restore


class StepError(Exception):
    """A step failed, `done` steps into a call of `Stream.run`."""

    def __init__(self, done: int, source: str, cause: Exception) -> None:
        super().__init__(f"{source} {type(cause).__name__}: {cause}")
        self.done = done


def action_mask(info: Mapping[str, Any]) -> Any:
    if "action_mask" not in info:
        raise ValueError(
            'action_mask=true, but the environment gives no info["action_mask"]. '
            "Return it from both reset and step, or set action_mask=false."
        )
    return info["action_mask"]


class Stream:
    """One agent learning in one environment, which is reset at each episode's end."""

    def __init__(self, env: gym.Env, agent: Agent, seed: int, masked: bool) -> None:
        self.env, self.agent, self.seed, self.masked = env, agent, seed, masked
        self._reset(seed)
        # Only now, since some environments build their simulator when they are first reset.
        self.env = recoverable(env)
        if self.env is not env:
            self._reset(seed)

    def _reset(self, seed: int) -> None:
        try:
            self.observation, info = self.env.reset(seed=seed)
            self.mask = action_mask(info) if self.masked else None
        except Exception as error:
            raise StepError(-1, "the environment's reset raised", error) from error

    def run(self, steps: int, episodes: int | None = None) -> tuple[np.ndarray, list[int]]:
        """Take `steps` steps, or fewer if `episodes` end first.

        Returns the rewards, and for each episode that ended the number of steps up to its end.
        """
        act, update, step = self.agent.act, self.agent.update, self.env.step
        observation, mask, masked = self.observation, self.mask, self.masked
        rewards: list[Any] = []
        ends: list[int] = []
        for done in range(steps):
            try:
                action = act(observation, mask)
            except Exception as error:
                raise StepError(done, _blame(error), error) from error
            try:
                observation, reward, terminated, truncated, info = step(action)
                if masked:
                    # A final state often allows no action, and none is asked of it.
                    mask = None if terminated else action_mask(info)
            except Exception as error:
                raise StepError(done, "the environment's step raised", error) from error
            try:
                update(reward, observation, terminated, truncated, mask)
                rewards.append(
                    reward if isinstance(reward, (float, int)) else np.asarray(reward).item()
                )
            except Exception as error:
                raise StepError(done, _blame(error), error) from error
            if terminated or truncated:
                try:
                    observation, info = self.env.reset()
                    mask = action_mask(info) if masked else None
                except Exception as error:
                    raise StepError(done, "the environment's reset raised", error) from error
                ends.append(done + 1)
                if len(ends) == episodes:
                    break
        self.observation, self.mask = observation, mask
        return np.array(rewards, dtype=float), ends

    def state_dict(self) -> dict[str, Any]:
        try:
            position = capture((self.observation, self.mask))
        except OpaqueError as error:
            return {"position": capture((None, None)), "environment": {"reason": str(error)}}
        return {"position": position, "environment": save_environment(self.env)}

    def resume(self, state: dict[str, Any], step: int) -> bool:
        """Go on from `state`. False, with a warning, if that has to be in a new episode."""
        self.observation, self.mask = restore(state["position"])
        try:
            restore_environment(self.env, state["environment"], self.observation)
        except OpaqueError as error:
            warnings.warn(
                f"Seed {self.seed} resumes at step {step:,} in a new episode, because the "
                f"environment cannot be restored exactly: {error}.",
                stacklevel=2,
            )
            self.agent.interrupt()
            self._reset(int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0]))
            return False
        return True


class KernelStream(Stream):
    """The same stream for a task written in tensors, which is stepped inside the kernel."""

    def __init__(self, env: gym.Env, agent: Agent, seed: int, rollout: Rollout) -> None:
        super().__init__(env, agent, seed, masked=False)
        self.rollout = rollout

    def run(self, steps: int, episodes: int | None = None) -> tuple[np.ndarray, list[int]]:
        before = self.agent.steps
        try:
            rewards, ended = self.rollout.run(steps, episodes)
        except Exception as error:
            done = max(self.agent.steps - before - 1, 0)
            raise StepError(done, _blame(error), error) from error
        self.observation = self.rollout.observation
        return rewards, (np.flatnonzero(ended) + 1).tolist()


def _blame(error: Exception) -> str:
    # The agent raises ValueError only for its input, and that came from the environment.
    if type(error) is ValueError:
        return "the environment's output was refused with"
    return "the agent raised"
