"""What every contender is made of: a loop, and timed bursts of it."""

import time
from collections.abc import Callable
from itertools import cycle, islice
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

Burst = Callable[[float], float]
"""Works for about the given seconds, and returns steps per second."""

CHUNK = 50
LSTD_OPTIONS = {"gamma": 0.99, "lam": 0.8, "epsilon": 1.0}


class Learner(Protocol):
    def act(self, observation: Any, /) -> Any: ...

    def update(
        self, reward: Any, observation: Any, terminated: bool, truncated: bool, /
    ) -> Any: ...


def interact(env: gym.Env, agent: Learner, seed: int = 0) -> Callable[[], None]:
    """A user's own loop, which goes on for CHUNK steps at each call."""
    observation, _ = env.reset(seed=seed)

    def advance() -> None:
        nonlocal observation
        for _ in range(CHUNK):
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
            agent.update(reward, observation, terminated, truncated)
            if terminated or truncated:
                observation, _ = env.reset()

    return advance


def feed_transitions(update: Callable[..., object], features: int) -> Callable[[], None]:
    """A function that gives an LSTD CHUNK transitions, round a loop of random dense features."""
    rng = np.random.default_rng(0)
    states = list(rng.standard_normal((2 * features, features)) / features**0.5)
    rewards = rng.standard_normal(len(states)).tolist()
    transitions = cycle(zip(states, rewards, [*states[1:], states[0]], strict=True))

    def advance() -> None:
        for phi, reward, next_phi in islice(transitions, CHUNK):
            update(phi, reward, next_phi)

    return advance


def timed(advance: Callable[[], object], steps: int = CHUNK) -> Burst:
    """Bursts of `advance`, which takes `steps` steps."""
    for _ in range(2):  # JAX may compile at the second call too, once it is fed its own outputs.
        advance()

    def burst(seconds: float) -> float:
        started, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < seconds or not calls:
            advance()
            calls += 1
        return calls * steps / elapsed

    return burst
