"""The agent: it owns the state, checks every input, and runs the rule eagerly or compiled."""

import os
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import nn

from torchpg import checkpoint
from torchpg.assembly import Recipe, assemble, refusals
from torchpg.assembly.recipe import from_plain
from torchpg.learning import lstd
from torchpg.learning.algorithms import ActorCritic, Algorithm
from torchpg.learning.critics import LSTDCritic
from torchpg.learning.learner import AVERAGE
from torchpg.learning.objectives import Discounted, Objective
from torchpg.learning.state import DIVERGED
from torchpg.learning.step_rules import DefaultRule, StepRule
from torchpg.networks import MLP
from torchpg.options import check_number
from torchpg.policies import PolicyOptions
from torchpg.runtime import ports, readout, transfer
from torchpg.runtime.engine import Engine
from torchpg.runtime.ports import LARGEST
from torchpg.tree import Params, overwrite

FilePath = str | os.PathLike[str]


class DivergenceError(FloatingPointError):
    """The parameters are no longer finite, so this agent cannot go on."""


class NoPendingActionError(RuntimeError, ValueError):
    """`update` was called with no action to learn from."""


class Agent:
    """A policy-gradient learner: call `act`, take the action, then call `update`.

    `docs/api.md` describes the arguments. `policy`, `critic` and their parameters are live.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        policy: nn.Module | PolicyOptions | None = None,
        critic: nn.Module | LSTDCritic | str = "td",
        model: Any = None,
        algo: Algorithm | None = None,
        objective: Objective | None = None,
        optimizer: StepRule | DefaultRule | None = None,
        normalize: bool = True,
        seed: int = 0,
        compile: bool = True,
    ) -> None:
        parts = assemble(
            Recipe(
                observation_space,
                action_space,
                PolicyOptions() if policy is None else policy,
                LSTDCritic() if critic == "lstd" else critic,
                MLP() if model is None else model,
                algo or ActorCritic(),
                objective or Discounted(),
                optimizer or DefaultRule(),
                bool(normalize),
                seed,
            )
        )
        self.observation_space, self.action_space, self.seed = observation_space, action_space, seed
        self._recipe, self._learner, self._state = parts.recipe, parts.learner, parts.state
        self.algo, self.objective = parts.recipe.algo, parts.recipe.objective
        self.optimizer, self.normalize, self.steps = parts.recipe.optimizer, bool(normalize), 0
        with torch.inference_mode(False):
            self.engine = engine = Engine(parts, compile)
        self._pending = self._masked = self._flagged = False
        self._write = ports.observation_writer(self._learner.flatten, engine.outcome.observation)
        self._read = ports.action_reader(action_space, engine.choice.command)
        self._read_aside = ports.action_reader(action_space, engine.aside.command)
        self._take_noise, self._mask = engine.noise.take, engine.outcome.mask.numpy()
        self._signals, self._greedy = map(ports.cells, (engine.outcome.signals, engine.greedy))
        self._alert, self._act_alert, self._aside_alert = (
            ports.cells(x.alert) for x in (self._state, engine.choice, engine.aside)
        )

    def act(self, obs: Any, mask: Any = None, learn: bool = True, greedy: bool = False) -> Any:
        """A member of the action space. With `learn=False` or `greedy`, learning is untouched."""
        self._write(obs)
        if mask is not None or self._masked:
            self._set_mask(mask)
        if greedy or not learn:
            return self._act_aside(greedy)
        if self._pending:
            self.interrupt()
        self._take_noise()
        self.engine.act()
        if self._act_alert[0]:
            raise self._diverged()
        self._pending = True
        return self._read()

    def update(
        self,
        reward: Any,
        obs: Any,
        terminated: Any = False,
        truncated: Any = False,
        next_mask: Any = None,
        overridden: Any = False,
    ) -> None:
        """Learn from what the last learning `act` led to. `obs` is never the reset observation."""
        if not self._pending:
            raise NoPendingActionError("update has no action to learn from: call act before it.")
        if isinstance(reward, (float, int)) and -LARGEST < reward < LARGEST:
            self._signals[0] = reward
        else:
            ports.write_checked(self.engine.outcome.signals.numpy()[:1], reward, "reward")
        self._write(obs)
        if terminated or truncated or overridden or self._flagged:
            self._set_flags(bool(terminated), bool(truncated), bool(overridden))
        if next_mask is not None or self._masked:
            self._set_mask(None if terminated else next_mask)
        self.engine.learn()
        self._pending = False
        self.steps += 1
        if self._alert[0]:
            self.attend()

    def interrupt(self) -> None:
        """Mark a gap in the stream: drop the pending action and the traces, and keep the rest."""
        self._pending = False
        self._state.carry.zero_()
        self._state.emphasis.fill_(1)
        if self._state.rewards:
            self._state.rewards.recent.zero_()

    def warmup(self) -> None:
        """Compile now, or load from the cache, rather than at the first step."""
        self.engine.warmup()

    def attend(self) -> None:
        """Do what a step has asked for and a kernel cannot do."""
        if self._alert[0] == DIVERGED or self._state.lstd is None:
            raise self._diverged()
        overwrite(self._state.lstd, lstd.settle(self._state.lstd))

    def _act_aside(self, greedy: bool) -> Any:
        self._greedy[0] = bool(greedy)
        if not greedy:
            self.engine.aside_noise.take()
        self.engine.act_aside()
        if self._aside_alert[0]:
            raise self._diverged()
        return self._read_aside()

    def _set_mask(self, mask: Any) -> None:
        size = self._learner.policy.mask_size
        self._mask[:] = True if mask is None else ports.read_mask(mask, self.action_space, size)
        self._masked = mask is not None

    def _set_flags(self, terminated: bool, truncated: bool, overridden: bool) -> None:
        if terminated and self._learner.centers:
            raise ValueError(
                "The episode terminated, but the average objective and reward centering need a "
                "continuing task. Wrap it: torchpg.envs.Continuing(env, termination_reward=-10)."
            )
        self._signals[1], self._signals[2], self._signals[3] = terminated, truncated, overridden
        self._flagged = terminated or truncated or overridden

    def _diverged(self) -> DivergenceError:
        return DivergenceError(
            f"Learning diverged by step {self.steps:,}: the parameters or outputs are not finite. "
            "Lower optimizer.actor_lr and optimizer.critic_lr, or use optimizer=bounded."
        )

    @property
    def policy(self) -> nn.Module:
        return self.engine.parts.policy

    @property
    def critic(self) -> nn.Module | None:
        return self.engine.parts.critic

    @property
    def traces(self) -> Params:
        """A copy of each eligibility trace, keyed like `policy.weight` and `critic.weight`."""
        return readout.traces(self._learner, self._state)

    @property
    def average_reward(self) -> float:
        """R̄, in the environment's units; 0 while discounting without centering."""
        return readout.average_reward(self._state)

    @average_reward.setter
    def average_reward(self, value: float) -> None:
        self._state.store[AVERAGE] += value - self.average_reward
        self._state.average_weight.fill_(1)  # Or the first steps, which are large, would erase it.

    @property
    def compiled(self) -> bool:
        """Whether the step runs as native code. It is false before `warmup` or the first step."""
        return self.engine.compiled

    @property
    def description(self) -> str:
        return readout.description(self.engine.parts)

    @property
    def settings(self) -> dict[str, Any]:
        """The agent's arguments as plain values, with every default filled in."""
        return self._recipe.to_plain()

    @property
    def hyperparameters(self) -> dict[str, float]:
        """The numbers that `set` can change."""
        return readout.hyperparameters(self.engine.parts)

    def set(self, **numbers: float) -> None:
        """Change step sizes or the entropy bonus. Nothing is compiled again."""
        known = self.hyperparameters
        for name, value in numbers.items():
            if name not in known:
                raise ValueError(f"This agent has no {name} to set; it has {', '.join(known)}.")
            check_number(name, value)
        for name, value in numbers.items():
            getattr(self.engine.parts.numbers, name).fill_(value)

    def check_task(self, continuing: bool) -> None:
        """Raise ValueError if this agent cannot learn a task with, or without, episodes."""
        refusals.check_task(self._recipe, continuing)

    def pop_metrics(self) -> dict[str, float]:
        """The metrics of `docs/metrics.md`, over the steps since the last call."""
        engine = self.engine
        metrics = readout.pop_metrics(
            self._learner, self._state, engine.parts.numbers, engine.marks
        )
        if not np.isfinite(list(metrics.values())).all():
            raise self._diverged()
        return metrics

    @property
    def movement(self) -> Params:
        """Each parameter's change since the last `pop_metrics`, sparse tables aside."""
        now = readout.parameters(self._learner, self._state)
        return {name: now[name] - mark for name, mark in self.engine.marks.items()}

    def probabilities(self, obs: Any) -> np.ndarray:
        """π(·|obs), for discrete actions."""
        self._write(obs)
        return readout.probabilities(
            self._learner, self._state, self.engine.outcome.observation
        ).numpy()

    def value(self, obs: Any) -> float | None:
        """The critic's v(obs) in the environment's units, or None without a critic."""
        self._write(obs)
        return readout.value(self._learner, self._state, self.engine.outcome.observation)

    def state_dict(self) -> dict[str, Any]:
        """A copy of everything that changes, as tensors and plain values."""
        learned = readout.parameters(self._learner, self._state).values()
        if self._alert[0] == DIVERGED or not all(x.isfinite().all() for x in learned):
            raise self._diverged()
        return self.engine.state_dict() | {"steps": self.steps, "pending": self._pending}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.engine.load_state_dict(saved)
        self.steps, self._pending = saved["steps"], saved["pending"]

    def save(self, path: FilePath, extra: dict[str, Any] | None = None) -> None:
        """Write one file, atomically. `extra` may hold your own tensors and plain values."""
        checkpoint.write(
            path, {"recipe": self.settings, "agent": self.state_dict(), "extra": extra}
        )

    def adopt(self, path: FilePath) -> None:
        """Start from a saved agent's policy and normaliser, and its critic too if that fits."""
        transfer.adopt(self.engine, checkpoint.read(path))
        self.interrupt()

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (vars(self._recipe) | {"compile": self.engine.wanted}, self.state_dict())


def _rebuild(arguments: dict[str, Any], saved: dict[str, Any]) -> Agent:
    agent = Agent(**arguments)
    agent.load_state_dict(saved)
    return agent


def load(
    path: FilePath,
    *,
    policy: Any = None,
    critic: Any = None,
    model: Any = None,
    optimizer: Any = None,
    compile: bool = True,
) -> Agent:
    """The agent that was saved at `path`. Parts that were your own must be passed in again."""
    contents = checkpoint.read(path)
    arguments = from_plain(
        contents["recipe"], policy=policy, critic=critic, model=model, optimizer=optimizer
    )
    return _rebuild(arguments | {"compile": compile}, contents["agent"])
