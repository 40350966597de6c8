"""The agent's promises to a user's own loop."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

import torchpg
from tests.helpers import VECTOR, assert_identical, feed, linear, tensors, textbook, weight

X = np.array([1.0, 0, 0, 0])
ALGORITHMS = [
    torchpg.ActorCritic(),
    torchpg.ForwardView(window=7),
    torchpg.Reinforce(),
    torchpg.AllActions(),
    torchpg.Natural(),
    torchpg.Prediction(),
]


@pytest.mark.parametrize(
    "observation",
    [
        np.zeros(3),
        np.zeros(1),
        0.0,
        [0, 0, np.nan, 0],
        np.full(4, 1e39),
        np.full(4, -np.inf),
        None,
        "abcd",
        np.ones(4) * 1j,
        [1, [2], 3, 4],
    ],
)
def test_a_bad_observation_leaves_the_agent_as_it_was(compiled, observation):
    agent, twin = textbook(compiled), textbook(compiled)
    assert agent.act(X) == twin.act(X)
    with pytest.raises(ValueError, match="observation"):
        agent.act(observation)
    with pytest.raises(ValueError, match="observation"):
        agent.update(5.0, observation, terminated=True)
    for each in (agent, twin):
        each.update(1.0, X)
    assert feed(agent, 5) == feed(twin, 5)
    assert_identical(tensors(agent), tensors(twin))


@pytest.mark.parametrize("reward", [np.nan, np.inf, 1e39, np.float32("nan"), None, "1", [1, 2]])
def test_a_bad_reward_leaves_the_agent_as_it_was(compiled, reward):
    agent = textbook(compiled)
    agent.act(X)
    with pytest.raises(ValueError, match="reward"):
        agent.update(reward, X)
    agent.update(1.0, X)
    assert weight(agent.critic)[0].tolist() == [0.1, 0, 0, 0]


def test_update_needs_a_learning_act():
    agent = textbook(False)
    for before in (
        lambda: None,
        lambda: agent.act(X, learn=False),
        lambda: (agent.act(X), agent.interrupt()),
    ):
        before()
        with pytest.raises(RuntimeError, match="call act"):
            agent.update(1.0, X)


def test_acting_without_learning_leaves_learning_as_it_was(compiled):
    agent, twin = textbook(compiled), textbook(compiled)
    for _ in range(20):
        assert agent.act(X) == twin.act(X)
        agent.act(-X, learn=False, mask=[1, 0, 0])
        agent.act(2 * X, greedy=True)
        agent.update(1.0, X)
        twin.update(1.0, X)
    assert_identical(tensors(agent), tensors(twin))


def test_writing_to_a_module_changes_the_agent(compiled):
    policy = linear(4, 3)
    agent = textbook(compiled, policy=policy)
    assert agent.policy is policy
    with torch.no_grad():
        policy.weight[2, 0] = 50
    assert agent.act(X) == 2
    nn.utils.vector_to_parameters(50 * torch.eye(12, dtype=torch.float64)[4], policy.parameters())
    assert agent.act(X) == 1


def test_agents_in_one_process_do_not_disturb_each_other(compiled):
    alone, first, second = (textbook(compiled, seed=seed) for seed in (0, 0, 1))
    for _ in range(20):
        action, _ = first.act(X), second.act(-X)
        assert action == alone.act(X)
        second.update(9.0, -X)
        for agent in (first, alone):
            agent.update(action, X)
    assert_identical(tensors(first), tensors(alone))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_learns_inside_a_callers_no_grad_block(compiled, mode):
    with mode():
        agent = torchpg.Agent(
            Discrete(2), Discrete(2), model=torchpg.Linear(), normalize=False, compile=compiled
        )
        agent.act(0)
        agent.update(1.0, 1)
    assert agent.compiled == compiled and agent.value(0) == pytest.approx(0.1)


def test_divergence_is_fatal_and_never_reaches_the_environment_or_a_file(compiled, tmp_path):
    agent = textbook(compiled, critic_lr=1e30)
    with pytest.raises(torchpg.DivergenceError, match="Lower optimizer"):
        feed(agent, 100)
    with pytest.raises(torchpg.DivergenceError):
        agent.save(tmp_path / "agent.pt")
    agent = textbook(compiled, policy=linear(4, 3, np.nan))
    with pytest.raises(torchpg.DivergenceError):
        agent.act(X)


def test_set_changes_a_step_size(compiled):
    agent = textbook(compiled)
    agent.set(critic_lr=0.25)
    agent.act(X)
    agent.update(1.0, -X)
    assert weight(agent.critic)[0, 0] == 0.25
    with pytest.raises(ValueError, match="it has actor_lr"):
        agent.set(lr=1.0)


def test_metrics_by_hand(compiled):
    agent = textbook(compiled, lam=0.0, actor_lr=0.0)
    for x, reward in ((X, 3.0), (np.roll(X, 1), -4.0)):
        agent.act(x)
        agent.update(reward, x, terminated=True)
    expected = {"td_error": 12.5**0.5, "value": 0, "entropy": np.log(3), "critic_trace_norm": 1}
    expected |= {
        "actor_trace_norm": (2 / 3) ** 0.5,
        "actor_update_norm": 0,
        "critic_update_norm": 0.25,
    }
    assert agent.pop_metrics() == pytest.approx(expected)
    assert agent.pop_metrics() == {}


@pytest.mark.parametrize("algo", ALGORITHMS, ids=lambda algo: type(algo).__name__)
def test_a_restart_between_act_and_update_changes_nothing(algo, tmp_path):
    critic = "lstd" if isinstance(algo, torchpg.Natural) else "td"
    agent = torchpg.Agent(
        VECTOR, Discrete(3), model=torchpg.MLP([6]), algo=algo, critic=critic, compile=False
    )
    feed(agent, 10)
    agent.act(X, mask=[1, 0, 1])
    agent.save(tmp_path / "agent.pt")
    twins = [
        torchpg.load(tmp_path / "agent.pt", compile=False),
        copy.deepcopy(agent),
        pickle.loads(pickle.dumps(agent)),
    ]
    for each in (agent, *twins):
        each.update(1.0, -X)
        feed(each, 10, seed=1)
    for twin in twins:
        assert_identical(tensors(twin), tensors(agent))


def test_loading_asks_for_a_users_own_modules_and_fills_them(tmp_path):
    agent, path = textbook(False), tmp_path / "agent.pt"
    feed(agent, 5)
    agent.save(path)
    with pytest.raises(ValueError, match=r"torchpg\.load\(path, policy="):
        torchpg.load(path)
    with pytest.raises(ValueError, match="built differently"):
        torchpg.load(path, policy=linear(4, 3, bias=True), critic=linear(4, 1))
    policy = linear(4, 3)
    torchpg.load(path, policy=policy, critic=linear(4, 1))
    assert weight(policy).tolist() == weight(agent.policy).tolist()


def test_adopting_takes_the_policy_and_a_critic_of_the_same_problem(tmp_path):
    def agent(**options):
        return torchpg.Agent(VECTOR, Discrete(3), model=torchpg.MLP([6]), compile=False, **options)

    teacher = agent()
    feed(teacher, 20)
    teacher.save(tmp_path / "teacher.pt")
    same, other = (
        agent(seed=1, algo=torchpg.Prediction()),
        agent(seed=1, objective=torchpg.Discounted(0.5)),
    )
    for student in (same, other):
        student.adopt(tmp_path / "teacher.pt")
        assert student.probabilities(X).tolist() == teacher.probabilities(X).tolist()
    assert same.value(X) == teacher.value(X) != other.value(X)


def test_every_combination_runs_or_is_refused_with_its_reason():
    image = Box(0, 1, (2, 2))
    models = [
        torchpg.MLP([4]),
        torchpg.Linear(),
        torchpg.Tiles(2, 2),
        torchpg.Fourier(1),
        torchpg.RBF(2),
        torchpg.Conv([2], hidden=[4]),
    ]
    rules = [None, torchpg.SGD(), torchpg.Bounded(), torchpg.Intentional(), torchpg.ObGD()]
    for algo, critic, model, rule in itertools.product(
        ALGORITHMS, ["td", "lstd", "none"], models, rules
    ):
        reason = None
        if critic == "none" and not isinstance(algo, torchpg.Reinforce):
            reason = "cannot have critic=none"
        elif critic == "lstd" and isinstance(algo, torchpg.AllActions):
            reason = "needs action values"
        elif isinstance(algo, torchpg.AllActions | torchpg.Natural) and isinstance(
            rule, torchpg.Intentional | torchpg.ObGD
        ):
            reason = "another form"
        options = {
            "algo": algo,
            "critic": critic,
            "model": model,
            "optimizer": rule,
            "compile": False,
        }
        if reason:
            with pytest.raises(ValueError, match=reason):
                torchpg.Agent(image, Discrete(2), **options)
        else:
            agent = torchpg.Agent(image, Discrete(2), **options)
            feed(agent, 3)
            assert np.isfinite(list(agent.pop_metrics().values())).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"algo": torchpg.ActorCritic(lam=1.5)}, "The nearest is 1"),
        (lambda: {"algo": torchpg.ActorCritic}, "must be an algorithm"),
        (lambda: {"critic": "tdd"}, '"td", "lstd"'),
        (lambda: {"model": nn.Linear(4, 2)}, "goes in policy="),
        (lambda: {"model": torchpg.Conv()}, "needs images"),
        (lambda: {"seed": -1}, "at least 0"),
        (lambda: {"optimizer": torchpg.SGD(actor_lr=float("nan"))}, "finite"),
        (lambda: {"algo": torchpg.Reinforce(), "objective": torchpg.Average()}, "algo.window"),
        (
            lambda: {"algo": torchpg.ActorCritic(1.0), "objective": torchpg.Average()},
            "without bound",
        ),
    ],
)
def test_bad_choices_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        torchpg.Agent(VECTOR, Discrete(2), **options())


def test_adopting_keeps_the_new_limits_and_refuses_other_units(tmp_path):
    def agent(bound=2, normalize=True, **options):
        space, policy = Box(-bound, bound, (1,)), torchpg.PolicyOptions(**options)
        return torchpg.Agent(VECTOR, space, policy=policy, normalize=normalize, compile=False)

    agent().save(tmp_path / "teacher.pt")
    careful = agent(max_std=0.05)
    careful.adopt(tmp_path / "teacher.pt")
    feed(careful, 5)
    assert careful.pop_metrics()["std"] <= 0.05
    for student in (agent(0.5), agent(normalize=False), agent(scale="exp"), agent(squash=True)):
        with pytest.raises(ValueError, match="built differently"):
            student.adopt(tmp_path / "teacher.pt")


def test_a_td_critic_does_not_adopt_lstds_weights_which_are_in_other_units(tmp_path):
    teacher, student = (
        torchpg.Agent(Discrete(3), Discrete(2), model=torchpg.Linear(), critic=c, compile=False)
        for c in ("lstd", "td")
    )
    feed(teacher, 20)
    teacher.save(tmp_path / "teacher.pt")
    student.adopt(tmp_path / "teacher.pt")
    assert teacher.value(0) != 0 == student.value(0)


def test_a_normaliser_that_prediction_froze_moves_again_when_the_actor_learns(tmp_path):
    for algo in (torchpg.ActorCritic(), torchpg.Prediction(), torchpg.ActorCritic()):
        agent = torchpg.Agent(VECTOR, Discrete(2), model=torchpg.Linear(), algo=algo, compile=False)
        if (tmp_path / "a.pt").exists():
            agent.adopt(tmp_path / "a.pt")
        feed(agent, 5)
        agent.save(tmp_path / "a.pt")
    assert tensors(agent)["state/observations/samples"] == 10


@pytest.mark.parametrize("option", ["paced", "variance_scaled"])
def test_an_option_of_the_gaussian_is_refused_for_discrete_actions(option):
    with pytest.raises(ValueError, match="needs a Gaussian"):
        torchpg.Agent(VECTOR, Discrete(2), algo=torchpg.ActorCritic(**{option: True}))
