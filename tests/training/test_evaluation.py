import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats

import torchpg
from tests.fixtures.runs import bits, numbers
from tests.fixtures.workshop import Boiler, Strict
from torchpg.training import PeriodicEvaluation, evaluate, train
from torchpg.training.environment import make_environment


def test_the_interval_is_students(pair):
    result = evaluate(*pair(), episodes=5)
    assert result.returns == result.lengths  # CartPole pays 1 a step.
    expected = stats.t.interval(0.95, 4, np.mean(result.returns), stats.sem(result.returns))
    assert result.interval == pytest.approx(expected)
    assert evaluate(*pair(), episodes=1).interval is None


def test_steps_are_measured_in_batches(pair):
    result = evaluate(*pair(env=Boiler()), steps=20)
    assert (result.metric, result.mean) == ("reward_per_step", 10.5)
    assert result.samples == tuple(np.arange(1.5, 20, 2))


def test_it_ends_even_if_the_environment_never_does(pair):
    result = evaluate(*pair(env=Boiler()), episodes=2, max_episode_steps=4)
    assert (result.returns, result.cut) == ((10, 10), 2)


def test_greedy_evaluation_takes_the_likeliest_action(pair):
    env, agent = pair()
    train(env, agent, steps=50)
    observation, _ = env.reset(seed=3)
    length, over = 0, False
    while not over:
        observation, _, *ends, _ = env.step(agent.probabilities(observation).argmax())
        length, over = length + 1, any(ends)
    assert evaluate(env, agent, episodes=1, greedy=True, seed=3).lengths == (length,)


def test_the_mask_is_obeyed(pair):
    assert evaluate(*pair(env=Strict()), steps=30, action_mask=True).mean == 1


def test_a_video_has_a_frame_for_each_step(pair, tmp_path):
    env = make_environment("torchpg/Pendulum-v0", kwargs={"render_mode": "rgb_array"})
    evaluate(*pair(env=env), steps=6, video=tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").n_frames == 6


def test_evaluating_during_training_changes_none_of_its_numbers(pair, tmp_path):
    learned = []
    for name, evaluation in (
        ("plain", None),
        ("watched", PeriodicEvaluation(Boiler(), 15, steps=5)),
    ):
        np.random.seed(0)
        env, agent = pair(env=Boiler())
        train(env, agent, steps=60, log_every=20, out=tmp_path / name, evaluation=evaluation)
        learned.append((bits(agent.policy.state_dict()), numbers(tmp_path / name)[1:]))
    assert learned[0] == learned[1]


def test_the_best_agent_is_kept_with_its_normaliser(pair, tmp_path):
    evaluation = PeriodicEvaluation(make_environment("CartPole-v1"), 30, episodes=2, greedy=True)
    scores = train(*pair(), steps=150, out=tmp_path, evaluation=evaluation).evaluations
    path = tmp_path / "seed_0/best.pt"
    best = torchpg.load(path)
    assert best.steps == scores["step"][scores["return"].argmax()]
    assert torch.load(path)["extra"]["score"] == scores["return"].max()
    env, twin = pair()
    train(env, twin, steps=best.steps)
    observation = np.array([0.1, -0.2, 0.05, 0.3], np.float32)
    assert np.array_equal(best.probabilities(observation), twin.probabilities(observation))


def test_evaluating_on_the_training_environment_is_refused(pair):
    env, agent = pair()
    with pytest.raises(ValueError, match="second environment"):
        train(env, agent, steps=10, evaluation=PeriodicEvaluation(env, 5))


def test_evaluation_leaves_torchs_generator_to_training(pair, tmp_path):
    def noisy():
        return gym.wrappers.TransformReward(Boiler(), lambda _: torch.rand(()).item())

    torch.manual_seed(0)
    expected = torch.stack([torch.rand(()) for _ in range(20)]).mean().item()
    env, agent = pair(env=noisy())
    torch.manual_seed(0)
    history = train(env, agent, steps=20, evaluation=PeriodicEvaluation(noisy(), 1e1, steps=10))
    assert history.windows["reward_per_step"] == pytest.approx([expected])
