"""Environments written as pure functions of tensors, and their Gymnasium form."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, Space
from torch import Tensor


class TensorTask(ABC):
    """Dynamics that can be traced, and so run inside the agent's compiled step.

    The three methods must be pure: no writes to their arguments or to `self`, no `.item()`, no
    Python branch on data, and no randomness other than `noise`. Look rows up with
    `index_select` or `torch.take`, since `table[index]` calls `.item()` on a 0-d index.

    Attributes:
        observation_space, action_space: Each a `Discrete` or a `Box`.
        noise_size: How many float64 uniforms in [0, 1) `reset` and `step` each get; at least 1.
        continuing: Whether the task has no episodes.
    """

    observation_space: Space
    action_space: Space
    noise_size: int
    continuing: bool = False

    @abstractmethod
    def reset(self, noise: Tensor) -> Tensor:
        """The first state."""

    @abstractmethod
    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, the reward (0-d float64) and whether the episode ended (0-d bool).

        `action` is a 0-d int64 for `Discrete`. For `Box` it is a float vector in the action's
        own units, already clipped to the bounds.
        """

    def observe(self, state: Tensor) -> Tensor:
        """What the agent sees: a 0-d int64 for `Discrete`, a vector for `Box`."""
        return state


class TensorEnv(gym.Env):
    """The Gymnasium form of a `TensorTask`.

    Every step draws two rows of noise, one for itself and one for the reset that may follow.
    A compiled loop cannot branch, so it computes that reset on every step; drawing alike here
    gives both the same trajectory.

    Attributes:
        task: The dynamics.
        state: The task's current state.
        spare: The last step's second row of noise, until a reset uses it.
    """

    def __init__(self, task: TensorTask) -> None:
        _check(task)
        self.task = task
        self.observation_space = task.observation_space
        self.action_space = task.action_space
        self.metadata = {"render_modes": [], "continuing": task.continuing}
        self.state = task.reset(torch.zeros(task.noise_size, dtype=torch.float64))
        self.spare: np.ndarray | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        noise, self.spare = self.spare, None
        if noise is None or seed is not None:
            noise = self.np_random.random(self.task.noise_size)
        self.state = self.task.reset(torch.from_numpy(noise))
        return self.observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        chosen = self._action(action)
        noise = self.np_random.random((2, self.task.noise_size))
        self.state, reward, terminated = self.task.step(
            self.state, chosen, torch.from_numpy(noise[0])
        )
        self.spare = noise[1]
        return self.observation(), float(reward), bool(terminated), False, {}

    def _action(self, action: Any) -> Tensor:
        space = self.action_space
        if isinstance(space, Box):
            values = np.asarray(action, dtype=space.dtype)
            if values.size == space.low.size:
                clipped = np.minimum(np.maximum(values.ravel(), space.low.flat), space.high.flat)
                return torch.from_numpy(clipped)
        elif isinstance(space, Discrete):
            index = int(action)
            # A task that looks up a flat table would silently read another state's row.
            if index == action and space.start <= index < space.start + space.n:
                return torch.scalar_tensor(index, dtype=torch.int64)
        raise ValueError(f"The action {action!r} does not fit {space}. Pass a member of it.")

    def observation(self) -> Any:
        observation, space = self.task.observe(self.state), self.observation_space
        if isinstance(space, Box):
            return observation.numpy().astype(space.dtype).reshape(space.shape)
        return int(observation)


def _check(task: TensorTask) -> None:
    name = type(task).__name__
    for key in ("observation_space", "action_space"):
        space = getattr(task, key, None)
        if not isinstance(space, Box | Discrete):
            raise ValueError(
                f"{name}.{key} is {space}, but a tensor task exchanges one tensor. "
                "Set it to a Discrete or a Box."
            )
    size = getattr(task, "noise_size", None)
    if not isinstance(size, int) or size < 1:
        raise ValueError(
            f"{name}.noise_size is {size}, but every step gets at least one random number. "
            "Set it to how many the task needs, or to 1 if it needs none."
        )
