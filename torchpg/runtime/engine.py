"""The tensors of one agent, and the two kernels that work on them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchpg.assembly import Assembly
from torchpg.checkpoint import restore
from torchpg.compile import Kernel, build, flushing_denormals, runs_eagerly
from torchpg.learning.learner import Learner
from torchpg.learning.state import Choice, Numbers, Outcome, State
from torchpg.runtime.noise import ASIDE, LEARNING, Noise
from torchpg.runtime.readout import marked
from torchpg.tree import Params, clone, leaves

# Signals for the self-check's steps: an ordinary one, a termination, another, and a takeover.
PROBE_SIGNALS = [(0, 0, 0), (1, 0, 0), (0, 0, 0), (0, 1, 1)]


class Request(NamedTuple):
    """The inputs of `act`. `state` is only what it reads."""

    state: State
    observation: Tensor
    mask: Tensor
    noise: Tensor
    cursor: Tensor
    greedy: Tensor


def _random(like: Tensor, rng: np.random.Generator) -> Tensor:
    return torch.as_tensor(rng.standard_normal(like.shape)).to(like.dtype)


def stir(state: State, numbers: Numbers | None, rng: np.random.Generator) -> None:
    """Make copies of a fresh state look used, since zeros would hide a wrong product."""
    for key, tensor in state.store.items():
        if tensor.is_floating_point() and key.endswith(("weight", "bias")):
            tensor += 0.02 * _random(tensor, rng)
    for memory in filter(None, (state.actor, state.critic)):
        for tensor in memory.trace.values():
            tensor += 0.1 * _random(tensor, rng)
        for tensor in leaves(memory.rule).values():
            if tensor.is_floating_point():
                tensor += 0.01
    if state.observations:
        state.observations.samples.add_(2)
        state.observations.variance.add_(1)
    if numbers:
        state.carry.fill_(1)
        for size in (numbers.actor_lr, numbers.critic_lr, numbers.advantage_lr, numbers.entropy):
            size.fill_(1e-3)
        numbers.lam.fill_(0.5)


class Engine:
    """`act`, `act_aside` and `learn` run one kernel each, on the tensors held here."""

    def __init__(self, parts: Assembly, compile: bool) -> None:
        self.parts, self.learner, self.state = parts, parts.learner, parts.state
        self.wanted, self._ready, self.compiled = compile, False, False
        learner, policy = self.learner, self.learner.policy

        def draw(rng: np.random.Generator, rows: int) -> np.ndarray:
            return policy.noise(rng, rows, parts.outputs)

        self.noise, self.aside_noise = (
            Noise(draw, parts.recipe.seed, s) for s in (LEARNING, ASIDE)
        )
        observation = learner.flatten.random(np.random.default_rng(0))
        mask = torch.ones(policy.mask_size or 1, dtype=torch.bool)
        self.outcome = Outcome(observation, mask, torch.zeros(4, dtype=torch.float64))
        read = self.state._replace(
            held={}, actor=None, critic=None, direction={}, lstd=None, totals={}
        )
        self._request = Request(
            read, observation, mask, self.noise.block, self.noise.cursor, torch.tensor(False)
        )
        self.greedy = torch.tensor(False)
        self._aside_request = self._request._replace(
            noise=self.aside_noise.block, cursor=self.aside_noise.cursor, greedy=self.greedy
        )
        self.choice = self._blank_choice()
        self.aside = clone(self.choice)
        self.marks = clone(marked(learner, self.state))  # As of the last metrics.
        self._inputs = parts.numbers, self.choice, self.outcome
        self.act, self.act_aside, self.learn = map(
            self._on_first_use, ("act", "act_aside", "learn")
        )

    def tensors(self) -> Params:
        """Every tensor that a checkpoint holds, by its path."""
        parts = {"state": self.state, "pending": self.choice, "numbers": self.parts.numbers}
        return leaves(parts | {"marks": self.marks})

    def state_dict(self) -> dict[str, Any]:
        return {"tensors": clone(self.tensors()), "noise": [self.noise.used, self.aside_noise.used]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        restore(self.tensors(), saved["tensors"])
        for noise, used in zip((self.noise, self.aside_noise), saved["noise"], strict=True):
            noise.seek(used)

    def _blank_choice(self) -> Choice:
        """Zeros of the right shapes, found without calling the user's network."""
        policy = self.learner.policy
        floats = [p.dtype for p in policy.parameters()] or [self.learner.actor.dtype]
        output = torch.zeros(self.parts.outputs, dtype=floats[-1])
        action = torch.zeros_like(policy.sample(output, self.noise.block[0].to(output.dtype)))
        command = torch.zeros_like(policy.to_environment(action))
        packed, mask, _ = self.outcome
        return Choice(packed.clone(), mask.clone(), action, command, self.state.alert.clone())

    def _on_first_use(self, name: str) -> Any:
        def call() -> None:
            self.warmup()
            getattr(self, name)()

        return call

    def warmup(self) -> None:
        if self._ready:
            return
        learner = self.learner
        act = Kernel(
            lambda _, request: _act(learner, request), self.choice, self._request, self._probe_act
        )
        learn = Kernel(
            lambda state, inputs: learner.learn(state, *inputs),
            self.state,
            self._inputs,
            self._probe_learn,
        )
        problem = None
        if self.wanted and self.parts.python_state:
            changed = self.parts.python_state[0]
            problem = runs_eagerly(f"a call changes {changed}, which a graph would freeze")
        elif self.wanted:
            problem = build(act, learn)
        self.act = act.bind()
        self.act_aside = act.bind(self.aside, self._aside_request)
        self.learn = flushing_denormals(learn.bind())
        self._ready, self.compiled = True, learn.native
        if problem:
            warnings.warn(problem, stacklevel=3)

    def _random_mask(self, mask: Tensor, step: int) -> None:
        mask.fill_(True)
        mask[0] = step != 2 or len(mask) == 1

    def _probe_act(self, _: Choice, request: Request, step: int, rng: np.random.Generator) -> None:
        if step == 0:
            stir(request.state, None, rng)
        request.observation.copy_(self.learner.flatten.random(rng))
        self._random_mask(request.mask, step)
        request.cursor.fill_(int(rng.integers(len(request.noise))))
        request.greedy.fill_(step == 1)

    def _probe_learn(self, state: State, inputs: Any, step: int, rng: np.random.Generator) -> None:
        numbers, choice, outcome = inputs
        if step == 0:
            stir(state, numbers, rng)
        self._random_mask(outcome.mask, step)
        noise = self.noise.block[rng.integers(self.noise.rows)]
        with torch.no_grad():
            chosen = self.learner.act(
                state, self.learner.flatten.random(rng), outcome.mask, noise, self._request.greedy
            )
        for target, value in zip(choice, chosen, strict=True):
            target.copy_(value)
        outcome.observation.copy_(self.learner.flatten.random(rng))
        outcome.signals.copy_(torch.tensor([rng.standard_normal(), *PROBE_SIGNALS[step]]))


def _act(learner: Learner, request: Request) -> Choice:
    noise = request.noise.index_select(0, request.cursor)[0]
    return learner.act(request.state, request.observation, request.mask, noise, request.greedy)
