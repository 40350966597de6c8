"""Agent and environment in one kernel, several steps a call, for tasks written in tensors."""

import math
import warnings
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from torch import Tensor

from torchpg.agent import Agent
from torchpg.compile import Kernel, build, flushing_denormals
from torchpg.compile.fusion import MATRIX
from torchpg.envs import TensorEnv
from torchpg.envs.continuing import wrappers_of
from torchpg.learning.state import UNSETTLED, Numbers, Outcome, State
from torchpg.runtime.engine import stir
from torchpg.runtime.ports import LARGEST, cells, dtype_of
from torchpg.tree import Params, Rows

UNROLLED = 4
# Columns of the log, which has a row for each step of a block of noise.
REWARD, ENDED, SOUND = 0, 1, 2


class World(NamedTuple):
    agent: State
    task: Tensor
    elapsed: Tensor
    """Steps of this episode, for the time limit."""
    cursor: Tensor
    log: Any


class Supplies(NamedTuple):
    numbers: Numbers
    action_noise: Tensor
    task_noise: Tensor
    time_limit: Tensor


def _is_small(trace: Params) -> bool:
    """Whether it is the trace of one small layer."""
    return 0 < len(trace) <= 2 and all(x.numel() < MATRIX for x in trace.values())


class Rollout:
    """Runs the agent's own `act` and `learn` around the task's own `step`, on the same noise as
    the step-by-step loop. Between calls of `run`, the agent and the environment are up to date.
    """

    @classmethod
    def create(cls, agent: Agent, env: gym.Env) -> "Rollout | None":
        """None unless `env` is a tensor task with no wrapper that changes it, and all compiles."""
        harmless = (OrderEnforcing, PassiveEnvChecker, TimeLimit)
        wrappers = list(wrappers_of(env))
        limits = [wrapper for wrapper in wrappers if isinstance(wrapper, TimeLimit)]
        plain = len(limits) <= 1 and all(type(wrapper) in harmless for wrapper in wrappers)
        if type(env.unwrapped) is not TensorEnv or not plain:
            return None
        agent.warmup()
        if not agent.compiled:
            return None
        rollout = cls(agent, env.unwrapped, limits[0] if limits else None)
        return rollout if rollout._build() else None

    def __init__(self, agent: Agent, env: TensorEnv, limit: Any) -> None:
        self.agent, self.env, self._limit = agent, env, limit
        self._addresses: list[int] = []
        engine = agent.engine
        rows = engine.noise.rows
        cursor = torch.zeros(1, dtype=torch.int64)
        log = torch.zeros(rows, 3, dtype=torch.float64)
        self._world = World(engine.state, env.state.clone(), cursor[0].clone(), cursor, log)
        self._supplies = Supplies(
            engine.parts.numbers,
            engine.noise.block,
            torch.zeros(rows, 2, env.task.noise_size, dtype=torch.float64),
            torch.tensor(limit._max_episode_steps if limit else math.inf, dtype=torch.float64),
        )

    @property
    def observation(self) -> Any:
        return self.env.observation()

    def run(self, steps: int, episodes: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Take `steps` steps, or fewer if `episodes` end first. Returns each one's R and end."""
        self._bind()
        self._world.task.copy_(self.env.state)
        if self._limit:
            self._world.elapsed.fill_(self._limit._elapsed_steps)
        logs, ends_left = [np.empty((0, 3))], episodes or math.inf
        while steps and ends_left:
            logs.append(self._run_block(int(min(steps, ends_left))))
            steps, ends_left = steps - len(logs[-1]), ends_left - logs[-1][:, ENDED].sum()
        self.env.state = self._world.task.clone()
        if self._limit:
            self._limit._elapsed_steps = int(self._world.elapsed)
        log = np.concatenate(logs)
        return log[:, REWARD], log[:, ENDED] > 0

    def _run_block(self, most: int) -> np.ndarray:
        """Up to `most` steps, as far as the end of the agent's block of noise."""
        agent = self.agent
        rows = agent.engine.noise.take_rows(most)
        log, noise = self._world.log.numpy()[rows], self._supplies.task_noise.numpy()[rows]
        self.env.np_random.random(out=noise)
        log[:] = 0
        self._world.cursor.numpy()[0] = rows.start
        alert, (single, several) = cells(self._world.agent.alert), self._calls
        calls, rest = divmod(len(log), UNROLLED) if several else (0, len(log))

        def advance() -> None:
            for _ in range(calls):
                several()
            for _ in range(rest):
                single()
                if alert[0] == UNSETTLED:
                    agent.attend()

        flushing_denormals(advance)()
        if not log[:, SOUND].all():
            agent.steps += int(log[:, SOUND].argmin()) + 1
            raise ValueError(
                "The task's reward or observation is not finite, or is not one of "
                f"{self.env.observation_space}."
            )
        agent.steps += len(log)
        if alert[0]:
            agent.attend()
        self.env.spare = None if log[-1, ENDED] else noise[-1, 1].copy()
        return log.copy()

    def _step(self, world: World, supplies: Supplies) -> World:
        task, learner = self.env.task, self.agent.engine.learner
        space: Any = self.env.action_space
        mask = torch.ones(learner.policy.mask_size or 1, dtype=torch.bool)
        action_noise, task_noise = (x.index_select(0, world.cursor)[0] for x in supplies[1:3])

        choice = learner.act(
            world.agent, self._pack(world.task), mask, action_noise, torch.tensor(False)
        )
        action = choice.command.to(dtype_of(space)).reshape(-1 if space.shape else ())
        after, reward, terminated = task.step(world.task, action, task_noise[0])
        truncated = world.elapsed + 1 >= supplies.time_limit
        signals = torch.stack([reward, terminated, truncated, torch.zeros_like(reward)]).double()
        seen = self._pack(after)
        state = learner.learn(world.agent, supplies.numbers, choice, Outcome(seen, mask, signals))
        # What a task makes of a diverged agent's action is no fault of the task's.
        sound = (reward.abs() < LARGEST) & self._is_member(seen) | (choice.alert != 0)

        ended = terminated | truncated
        return World(
            state,
            torch.where(ended, task.reset(task_noise[1]), after),
            torch.where(ended, 0, world.elapsed + 1),
            world.cursor + 1,
            Rows(world.cursor, torch.stack([reward, ended, sound]).double()[None]),
        )

    def _pack(self, task_state: Tensor) -> Tensor:
        """The observation, rounded to its space's dtype as Gymnasium's form would."""
        dtype = dtype_of(self.env.observation_space)
        return self.env.task.observe(task_state).to(dtype).double().reshape(-1)

    def _is_member(self, packed: Tensor) -> Tensor:
        """What `Agent.update` checks: a `Box`'s values may leave its bounds."""
        space = self.env.observation_space
        if isinstance(space, gym.spaces.Discrete):
            return ((packed >= int(space.start)) & (packed < int(space.start + space.n))).all()
        return (packed.abs() < LARGEST).all()

    def _probe(self, world: World, supplies: Supplies, step: int, rng: np.random.Generator) -> None:
        if step == 0:
            stir(world.agent, supplies.numbers, rng)
            supplies.task_noise.copy_(torch.from_numpy(rng.random(supplies.task_noise.shape)))
            supplies.time_limit.fill_(3)
        world.cursor.fill_(int(rng.integers(len(world.log) - UNROLLED + 1)))

    def _build(self) -> bool:
        # Inductor fuses a network's unrolled steps into each other, which is far slower, so only
        # tables and small linear models unroll. And LSTD may need the shell after any step.
        state = self._world.agent
        memories = [memory for memory in (state.actor, state.critic) if memory]
        light = all(memory.ring or _is_small(memory.trace) for memory in memories)
        unrolls = light and state.lstd is None and len(self._world.log) >= UNROLLED
        single = Kernel(
            self._step, self._world, self._supplies, self._probe, strict=unrolls, fixed=True
        )
        if problem := build(single):
            name = type(self.env.task).__name__
            warnings.warn(f"{name} is stepped through Gymnasium. {problem}", stacklevel=3)
            return False
        # Where a run is stopped decides which kernel takes a step, and must change no bit.
        self._kernels = single, single.repeated(UNROLLED) if unrolls else None
        return True

    def _bind(self) -> None:
        """Between calls of `run`, a callback may have assigned to a parameter's `data`."""
        addresses = [tensor.data_ptr() for tensor in self._world.agent.store.values()]
        if addresses != self._addresses:
            self._addresses = addresses
            self._calls: list[Any] = [kernel and kernel.bind() for kernel in self._kernels]
