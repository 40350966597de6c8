"""LSTD(λ) on its own, over features that the caller computes."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchpg.compile import Kernel, build, flushing_denormals
from torchpg.learning import lstd
from torchpg.learning.critics import LSTDCritic
from torchpg.learning.objectives import Discounted
from torchpg.options import check_count, check_number
from torchpg.runtime import ports
from torchpg.runtime.ports import LARGEST
from torchpg.tree import overwrite


class Sample(NamedTuple):
    phi: Tensor
    next_phi: Tensor
    scalars: Tensor
    """R, the discount of φ′, the decay of the trace, f and ε."""


class LSTD:
    """Least-squares TD(λ), in float64. `gamma=None` is the average-reward form.

    `epsilon` regularises A. With `forgetting` below 1, old samples fade by that factor a step.
    """

    def __init__(
        self,
        num_features: int,
        gamma: float | None = Discounted.gamma,
        lam: float = 0.0,
        epsilon: float = LSTDCritic.epsilon,
        forgetting: float = 1.0,
        compile: bool = True,
    ) -> None:
        check_count("num_features", num_features)
        check_number("gamma", gamma, high=1)
        check_number("lam", lam, high=1)
        self.num_features, self._average, self._compile = num_features, gamma is None, compile
        self._gamma = 1.0 if gamma is None else float(gamma)
        self._decay, self._forgetting, self._epsilon = self._gamma * lam, forgetting, epsilon
        self._state = lstd.init(num_features, self._average, epsilon, forgetting)
        self._carry = 0.0
        self._connect()

    def _connect(self) -> None:
        scalars = torch.tensor([0, 0, 0, self._forgetting, self._epsilon], dtype=torch.float64)
        sample = Sample(self._state.trace * 0, self._state.trace * 0, scalars)
        self._wires: Any = (
            ports.array_writer(sample.phi.numpy(), "phi"),
            ports.array_writer(sample.next_phi.numpy(), "next_phi"),
            ports.cells(scalars),
            ports.cells(self._state.backlog.length),
            sample,
        )
        self._run: Any = None

    def _step(self, state: lstd.LSTDState, sample: Sample) -> lstd.LSTDState:
        reward, discount, decay, forgetting, epsilon = sample.scalars.unbind()
        fading = forgetting if self._forgetting < 1 else None
        return lstd.update(
            state, sample.phi, reward, discount * sample.next_phi, decay, fading, epsilon
        )

    def warmup(self) -> None:
        """Compile now, or load from the cache, rather than at the first update."""
        if self._run is None:
            sample = self._wires[-1]
            kernel = Kernel(self._step, self._state, sample, _probe)
            problem = build(kernel) if self._compile else None
            self._run = flushing_denormals(kernel.bind())
            if problem:
                warnings.warn(problem, stacklevel=3)

    def update(
        self, phi: Any, reward: Any, next_phi: Any, terminated: Any = False, truncated: Any = False
    ) -> None:
        """Add one transition, in O(m²)."""
        write, write_next, scalars, waiting, sample = self._wires
        write(phi)
        write_next(next_phi)
        if isinstance(reward, (float, int)) and -LARGEST < reward < LARGEST:
            scalars[0] = reward
        else:
            ports.write_checked(sample.scalars.numpy()[:1], reward, "reward")
        if terminated:
            self._refuse_termination()
        scalars[1], scalars[2] = 0.0 if terminated else self._gamma, self._carry
        if self._run is None:
            self.warmup()
        self._run()
        self._carry = 0.0 if terminated or truncated else self._decay
        if waiting[0]:
            overwrite(self._state, lstd.settle(self._state))

    def fit(
        self, phi: Any, rewards: Any, next_phi: Any, terminated: Any = False, truncated: Any = False
    ) -> "LSTD":
        """Add a logged run of transitions, one a row, by one solve. It equals `update` on each."""
        steps = len(phi)
        here, there = np.empty((2, steps, self.num_features))
        gains = np.empty(steps)
        for target, value, name in (
            (here, phi, "phi"),
            (there, next_phi, "next_phi"),
            (gains, rewards, "rewards"),
        ):
            ports.write_checked(target, value, name)
        stops, cuts = (np.broadcast_to(np.asarray(x, bool), steps) for x in (terminated, truncated))
        if stops.any():
            self._refuse_termination()
        traces, trace, carry = np.empty_like(here), self._state.trace.numpy(), self._carry
        for t in range(steps):
            traces[t] = trace = carry * trace + here[t]
            carry = 0.0 if stops[t] or cuts[t] else self._decay
        differences = here - self._gamma * ~stops[:, None] * there
        z, d, r = map(torch.from_numpy, (traces, differences, gains))
        solved = lstd.solve(self._state, z, d, r, self._forgetting, self._epsilon)
        overwrite(self._state, solved._replace(trace=torch.from_numpy(trace)))
        self._carry = carry
        return self

    def _refuse_termination(self) -> None:
        if self._average:
            raise ValueError("With gamma=None nothing terminates. Give a gamma for episodes.")

    @property
    def _solution(self) -> Tensor:
        return lstd.settle(self._state, threshold=1e-9).weights.clone()

    @property
    def weights(self) -> Tensor:
        """w, so that v(s) = wᵀφ(s)."""
        return self._solution[: self.num_features]

    @property
    def average_reward(self) -> float:
        """r(π), in the average-reward form."""
        if not self._average:
            raise AttributeError("Only the average-reward form, gamma=None, has average_reward.")
        return float(self._solution[-1])

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_wires", "_run")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._connect()


def _probe(state: lstd.LSTDState, sample: Sample, step: int, rng: np.random.Generator) -> None:
    for vector in (sample.phi, sample.next_phi):
        vector.copy_(torch.from_numpy(rng.standard_normal(len(vector))))
    sample.scalars[:3] = torch.from_numpy(rng.random(3))
