"""A finite Markov decision process, as arrays."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Discrete, Space

from torchpg.exact.arrays import SUM_TOLERANCE, Array, as_array, as_probabilities
from torchpg.exact.tables import read_table


class FiniteMDP:
    """S states and A actions, held as float64 tensors.

    Args:
        transitions: [S, A, S]. What a row lacks of 1 is the probability of terminating.
        rewards: [S, A], the expected reward.
        initial: [S], the distribution of the first state.
        observations: What each state shows, which states may share. By default, its number.
        observation_space: The observations' space. By default, integers are taken to count
            from 0 and anything else to be a vector.

    Attributes:
        endings: [S, A], the probability of terminating.
        inputs: [S, d], what a policy module is given in each state: a one-hot row for an
            integer observation, else the observation itself, flattened.
    """

    def __init__(
        self,
        transitions: Array,
        rewards: Array,
        initial: Array,
        observations: Sequence[Any] | np.ndarray | None = None,
        observation_space: Space | None = None,
    ) -> None:
        self.rewards = as_array("rewards", rewards, states=None, actions=None)
        states, actions = self.rewards.shape
        self.num_states, self.num_actions = states, actions
        table = as_array("transitions", transitions, states=states, actions=actions, next=states)
        self.transitions = as_probabilities("transitions", table, leaky=True)
        self.initial = as_probabilities("initial", as_array("initial", initial, states=states))
        missing = 1 - self.transitions.sum(-1)
        self.endings = torch.where(missing > SUM_TOLERANCE, missing, 0.0)
        self.observations = list(range(states) if observations is None else observations)
        rows = _flatten(self.observations, observation_space)
        self.inputs = as_array("observations", rows, states=states, features=None)

    @classmethod
    def from_env(cls, env: gym.Env) -> "FiniteMDP":
        """The MDP of a `FiniteTask` or a toy-text environment, without its time limit.

        Under `Continuing`, a termination leads to the initial distribution and earns the
        termination reward. Raises `ValueError` if there is no table, or if a wrapper may have
        changed the task.
        """
        return cls(*read_table(env), observation_space=env.unwrapped.observation_space)

    @property
    def episodic(self) -> bool:
        """Whether any action can terminate."""
        return bool(self.endings.any())

    def __repr__(self) -> str:
        kind = "episodic" if self.episodic else "continuing"
        return f"<FiniteMDP: {self.num_states} states, {self.num_actions} actions, {kind}>"


def random_mdp(
    num_states: int = 6,
    num_actions: int = 3,
    *,
    seed: int = 0,
    period: int = 1,
    episodic: bool = False,
) -> FiniteMDP:
    """An MDP with normal rewards, in which every policy visits every state.

    State s leads only to states congruent to s + 1 modulo `period`. With `episodic`, each action
    terminates with a probability between 0.1 and 0.4.
    """
    if num_actions < 1 or not 1 <= period <= num_states:
        raise ValueError(
            f"No MDP has {num_states} states, {num_actions} actions and period {period}. "
            "Ask for at least one action, and a period from 1 to the number of states."
        )
    generator = np.random.default_rng(seed)
    phase = np.arange(num_states) % period
    follows = (phase[:, None, None] + 1) % period == phase
    transitions = generator.exponential(size=(num_states, num_actions, num_states)) * follows
    transitions /= transitions.sum(-1, keepdims=True)
    rewards = generator.normal(size=(num_states, num_actions))
    initial = generator.dirichlet(np.ones(num_states))
    if episodic:
        transitions *= generator.uniform(0.6, 0.9, size=(num_states, num_actions, 1))
    return FiniteMDP(transitions, rewards, initial)


def _flatten(observations: list[Any], space: Space | None) -> list[Any]:
    if space is None:
        arrays = [np.asarray(observation) for observation in observations]
        if not arrays or not all(a.ndim == 0 and a.dtype.kind in "iu" for a in arrays):
            return [array.ravel() for array in arrays]
        observations = [int(array) for array in arrays]
        start = min(0, *observations)
        space = Discrete(max(observations) - start + 1, start=start)
    for state, observation in enumerate(observations):
        if observation not in space:
            raise ValueError(
                f"State {state} shows {observation!r}, which is not in {space}. "
                "Give observation_space a space that holds every observation."
            )
    return [gym.spaces.flatten(space, observation) for observation in observations]
