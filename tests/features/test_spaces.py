"""Any space: observations are flattened as Gymnasium would, and actions are members."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import torchpg
from tests.helpers import assert_identical, feed, learned, ready, tensors
from torchpg.features.spaces import Flatten
from torchpg.runtime.ports import observation_writer

shapes = st.sampled_from([(), (1,), (3,), (2, 3)])
discretes = st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-2, 2))
multi_discretes = st.sampled_from([[2], [3, 1, 2], [[2, 3], [4, 5]]]).map(
    lambda n: spaces.MultiDiscrete(n, start=1 - np.array(n))
)
binaries = st.sampled_from([1, 3, [2, 2]]).map(spaces.MultiBinary)
bounds = st.sampled_from(
    [(-1, 1), (0, 1000), (0.1, 0.7), (2, 2), (-np.inf, np.inf), (0, np.inf), (-np.inf, -5)]
)
real_boxes = st.builds(
    lambda b, shape, dtype: spaces.Box(*b, shape, dtype),
    bounds,
    shapes,
    st.sampled_from([np.float32, np.float64]),
)
whole_boxes = st.builds(
    lambda kind, shape: spaces.Box(*kind[:2], shape, kind[2]),
    st.sampled_from([(0, 255, np.uint8), (-3, 3, np.int64), (0, 1, bool)]),
    shapes,
)
arrays = discretes | multi_discretes | binaries | real_boxes | whole_boxes
nested = st.recursive(
    arrays,
    lambda part: (
        st.lists(part, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["b", "a", "c/d"]), part, min_size=1).map(spaces.Dict)
    ),
    max_leaves=4,
)


def small(observations, actions, compiled=False):
    return torchpg.Agent(observations, actions, model=torchpg.MLP([8]), compile=compiled)


@settings(max_examples=100)
@given(nested)
def test_the_flat_observation_is_gymnasiums(space):
    space.seed(0)
    flatten, observation = Flatten(space), space.sample()
    packed = torch.zeros(flatten.packed_size, dtype=torch.float64)
    observation_writer(flatten, packed)(observation)
    np.testing.assert_allclose(
        flatten(packed), spaces.flatten(space, observation).astype(float), rtol=1e-6
    )


@settings(max_examples=60)
@given(nested, arrays)
def test_actions_are_members_and_spaces_survive_a_checkpoint(
    tmp_path_factory, observations, actions
):
    agent = small(observations, actions)
    assert all(action in actions for action in feed(agent, 4))
    assert agent.act(observations.sample(), greedy=True) in actions
    path = tmp_path_factory.mktemp("spaces") / "agent.pt"
    agent.save(path)
    loaded = torchpg.load(path)
    assert (loaded.observation_space, loaded.action_space) == (observations, actions)


@pytest.mark.parametrize("kind", [multi_discretes, binaries, real_boxes | whole_boxes])
@settings(max_examples=2)
@given(data=st.data())
def test_compiled_equals_eager_on_random_spaces(kind, data):
    observations, actions = data.draw(nested), data.draw(kind)
    eager, native = (ready(small(observations, actions, c), c) for c in (False, True))
    expected, found = feed(eager, 30), feed(native, 30)
    assert all(action in actions for action in found)
    np.testing.assert_allclose(
        np.array(found, float), np.array(expected, float), rtol=1e-3, atol=1e-3
    )
    torch.testing.assert_close(learned(native), learned(eager), rtol=1e-4, atol=2e-5)


def test_a_shifted_discrete_space_gives_its_own_values(compiled):
    space = spaces.Discrete(3, start=-1)
    agent = ready(small(space, space, compiled), compiled)
    assert set(feed(agent, 60)) == {-1, 0, 1}
    with pytest.raises(ValueError, match="not in Discrete"):
        agent.act(2)


def test_blackjack_has_45_one_hot_features():
    env = gym.make("Blackjack-v1")
    agent = torchpg.Agent(env.observation_space, env.action_space, model=torchpg.Linear())
    assert agent.critic.weight.shape == (1, 45)


def test_bytes_do_not_wrap_and_numpy_scalars_are_rewards():
    agents = [
        small(spaces.Box(0, 255, (2,), dtype), spaces.Discrete(2))
        for dtype in (np.uint8, np.float64)
    ]
    for agent, rewards in zip(
        agents, [(np.uint8(200), np.float32(0.5), np.array([3])), (200, 0.5, 3)], strict=True
    ):
        for value, reward in zip((250, 3, 128), rewards, strict=True):
            observation = np.array([value, 255 - value], agent.observation_space.dtype)
            agent.act(observation)
            agent.update(reward, observation)
    assert_identical(*map(tensors, agents))


def test_an_observation_rewritten_in_place_gives_the_same_result():
    agents = [small(spaces.Box(-9, 9, (2,), np.float64), spaces.Discrete(2)) for _ in range(2)]
    for agent, in_place in zip(agents, (True, False), strict=True):
        observation = np.zeros(2)
        for step in np.random.default_rng(0).normal(size=(10, 2)):
            agent.act(observation)
            observation = np.add(observation, step, out=observation if in_place else None)
            agent.update(step[0], observation)
    assert_identical(*map(tensors, agents))


@pytest.mark.parametrize(
    "space",
    [spaces.Text(5), spaces.Graph(spaces.Discrete(2), None), spaces.Sequence(spaces.Discrete(2))],
)
def test_spaces_of_no_fixed_size_are_refused_by_name(space):
    for pair in ((spaces.Dict(x=space), spaces.Discrete(2)), (spaces.Discrete(2), space)):
        with pytest.raises(ValueError, match=type(space).__name__):
            torchpg.Agent(*pair)


def test_a_vector_environments_observations_are_refused_by_name():
    envs = gym.make_vec("CartPole-v1", 3)
    agent = small(envs.single_observation_space, envs.single_action_space)
    with pytest.raises(ValueError, match="vector environment"):
        agent.act(envs.reset(seed=0)[0])


def test_multi_discrete_masks_come_as_gymnasium_gives_them():
    agent = small(spaces.Discrete(1), spaces.MultiDiscrete([2, 3]))
    mask = (np.int8([0, 1]), np.int8([1, 0, 1]))
    assert {tuple(agent.act(0, mask)) for _ in range(40)} == {(1, 0), (1, 2)}
    with pytest.raises(ValueError, match="allows no action"):
        agent.act(0, (np.int8([0, 0]), mask[1]))
