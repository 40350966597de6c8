"""With the parameters held, each estimator's mean update is the true gradient."""

from bisect import bisect
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

import torchpg
from tests.helpers import linear, ready
from torchpg import exact

BATCHES = 40


@dataclass
class Recorder(torchpg.StepRule):
    """Sums the updates that the shipped rule asks for, and applies none."""

    def init(self, parameters):
        return {name: torch.zeros_like(x) for name, x in parameters.items()}

    def step(self, state, signal):
        return {k: 0 * x for k, x in state.items()}, {k: state[k] + signal.update[k] for k in state}


def held_agent(mdp, policy, gamma, algo, critic):
    if critic == "v":
        critic = linear(mdp.num_states, 1, exact.state_values(mdp, policy, gamma).detach())
    elif critic == "q":
        critic = linear(
            mdp.num_states, mdp.num_actions, exact.action_values(mdp, policy, gamma).detach().T
        )
    elif critic == "wrong":
        critic = linear(mdp.num_states, 1, torch.linspace(-1, 1, mdp.num_states))
    objective = torchpg.Average(rate=0.0) if gamma is None else torchpg.Discounted(gamma)
    spaces = Discrete(mdp.inputs.shape[1]), Discrete(mdp.num_actions)
    agent = torchpg.Agent(
        *spaces,
        policy=policy,
        critic=critic,
        algo=algo,
        objective=objective,
        optimizer=Recorder(),
        normalize=False,
    )
    if gamma is None:
        agent.average_reward = exact.objective(mdp, policy, None).item()
    return ready(agent, True)


def mean_update(agent, mdp, size):
    """The mean and standard error of the update per episode, or per step if there are none."""
    rng = np.random.default_rng(0)
    moves, starts = mdp.transitions.cumsum(-1).tolist(), mdp.initial.cumsum(0).tolist()
    rewards, seen = mdp.rewards.tolist(), [int(x) for x in mdp.observations]
    state, sums = bisect(starts, rng.random()), []
    for _ in range(BATCHES + 1):  # The first batch is a burn-in.
        count = 0
        while count < size:
            action = agent.act(seen[state])
            following = bisect(moves[state][action], rng.random() * (1 - 1e-12))
            ended = following == mdp.num_states
            agent.update(rewards[state][action], seen[following % mdp.num_states], ended)
            state = bisect(starts, rng.random()) if ended else following
            count += ended or not mdp.episodic
        sums.append(agent.state_dict()["tensors"]["state/actor/rule/policy.weight"].numpy())
    batches = np.diff(sums, axis=0) / size
    return batches.mean(0), batches.std(0, ddof=1) / np.sqrt(BATCHES)


def assert_matches(estimate, truth):
    mean, error = estimate
    truth = truth["weight"].detach().numpy()
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(truth)
    assert (abs(mean - truth) <= 4 * error + 1e-12).all()


CASES = {
    "actor-critic": (None, torchpg.ActorCritic(lam=0.5, entropy=0.0), "v"),
    "forward view": (None, torchpg.ForwardView(lam=0.5, window=5), "v"),
    "all actions": (None, torchpg.AllActions(), "q"),
    "sampled all actions": (None, torchpg.AllActions(sampled=True), "q"),
    "natural": (None, torchpg.Natural(lam=0.0, advantage_lr=0.004), "v"),
    "discounted actor-critic": (0.8, torchpg.ActorCritic(0.5, 0.0, discount_updates=True), "v"),
    "discounted all actions": (0.8, torchpg.AllActions(discount_updates=True), "q"),
    "reinforce": (0.8, torchpg.Reinforce(), "none"),
    "reinforce with any baseline": (0.8, torchpg.Reinforce(), "wrong"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_mean_update_is_the_true_gradient(case):
    gamma, algo, critic = CASES[case]
    mdp = exact.random_mdp(3, 2, seed=1, episodic=gamma is not None)
    policy = linear(3, 2, np.random.default_rng(0).normal(size=(2, 3)) / 2)
    truth = (exact.natural_gradient if case == "natural" else exact.policy_gradient)(
        mdp, policy, gamma
    )
    size = 15_000 if gamma is None else 2500
    assert_matches(mean_update(held_agent(mdp, policy, gamma, algo, critic), mdp, size), truth)


@pytest.mark.parametrize(("weighted", "expected"), [(True, -0.05), (False, 0.05)])
def test_dropping_the_discount_weighting_reverses_a_gradient(weighted, expected):
    transitions = np.zeros((2, 2, 2))
    transitions[0, 1, 1] = 1
    mdp = exact.FiniteMDP(transitions, [[1, 0], [0, 1.6]], [1, 0], [0, 0], Discrete(1))
    policy = linear(1, 2)
    agent = held_agent(mdp, policy, 0.5, torchpg.Reinforce(discount_updates=weighted), "none")
    mean, error = estimate = mean_update(agent, mdp, 4000)
    assert mean[1, 0] == pytest.approx(expected, abs=4 * error[1, 0])
    if weighted:
        assert_matches(estimate, exact.policy_gradient(mdp, policy, 0.5))
    else:
        with pytest.raises(AssertionError):
            assert_matches(estimate, exact.policy_gradient(mdp, policy, 0.5))
