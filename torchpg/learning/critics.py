"""Critics. Each estimates the values that δ is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchpg.learning import lstd
from torchpg.learning.functional import Network, Observation
from torchpg.learning.normalizers import zero
from torchpg.tree import Params


class Estimate(NamedTuple):
    value: Tensor
    next_value: Tensor
    gradient: Params
    """∇ of `value`, for a critic that learns through a trace and a step rule."""
    action_values: Tensor | None = None


class Question(NamedTuple):
    """The transition that a critic is asked about."""

    here: Observation
    action: Tensor
    there: Observation
    next_probabilities: Callable[[], Tensor]


class Critic:
    """No critic: v ≡ 0."""

    network: Network | None = None

    def estimate(self, store: Params, question: Question) -> Estimate:
        return Estimate(zero(), zero(), {})


class StateValues(Critic):
    """v(s), learned by TD(λ)."""

    network: Network

    def __init__(self, network: Network) -> None:
        self.network = network

    def estimate(self, store: Params, question: Question) -> Estimate:
        gradient, value = self.network.gradient(store, question.here, lambda v: (v[0], v[0]))
        return Estimate(value.detach(), self.network(store, question.there)[0], gradient)


class ActionValues(StateValues):
    """q(s,·), learned by Expected Sarsa(λ): the next value is Σ_a π(a|S′)·q(S′,a)."""

    def estimate(self, store: Params, question: Question) -> Estimate:
        def taken(q: Tensor) -> Tensor:
            return (q * (torch.arange(len(q)) == question.action)).sum()

        gradient, q = self.network.gradient(store, question.here, lambda q: (taken(q), q.detach()))
        expected = (question.next_probabilities() * self.network(store, question.there)).sum()
        return Estimate(taken(q), expected, gradient, q)


@dataclass
class LSTDCritic:
    """Options of `critic=lstd`. `features` is a `Features`, or `Linear()` for the observation.

    By default it is the model's own if that is linear; for a network, the observation and, if it
    is short and not one-hot, its pairwise products.
    """

    features: Any = None
    epsilon: float = 1.0
    forgetting: float = 0.9999


class LeastSquares(Critic):
    """v(s) = wᵀφ(s) in the environment's units, with w solved by LSTD(λ).

    `network` is φ, and the store holds the weights in use under `key`.
    """

    network: Network

    def __init__(
        self, network: Network, key: str, options: LSTDCritic, size: int, average: bool
    ) -> None:
        self.network, self.key, self.options, self.average = network, key, options, average
        self.size = size

    def init(self) -> lstd.LSTDState:
        return lstd.init(self.size, self.average, self.options.epsilon, self.options.forgetting)

    def value(self, store: Params, observation: Observation) -> Tensor:
        return self.network(store, observation) @ store[self.key][0]

    def estimate(self, store: Params, question: Question) -> Estimate:
        return Estimate(self.value(store, question.here), self.value(store, question.there), {})
