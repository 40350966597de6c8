import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import torchpg
from tests.fixtures.runs import bits, curves, numbers, summary
from tests.fixtures.workshop import Boiler
from torchpg.training import Decay, StopAtReward, TrainingError, train


def test_train_is_the_users_own_loop(pair):
    env, agent = pair()
    history = train(env, agent, steps=150)
    env, own = pair()
    returns, total = [], 0.0
    observation, _ = env.reset(seed=0)
    for _ in range(150):
        observation, reward, terminated, truncated, _ = env.step(own.act(observation))
        own.update(reward, observation, terminated, truncated)
        total += reward
        if terminated or truncated:
            observation, _ = env.reset()
            returns, total = [*returns, total], 0.0
    assert bits(agent.policy.state_dict()) == bits(own.policy.state_dict())
    assert history.episodes["return"].tolist() == returns
    assert history.windows["step"].tolist() == [100, 150]


def test_a_task_that_never_ends_still_has_a_reward_curve(pair):
    history = train(*pair(env=Boiler()), steps=50, log_every=20)
    assert history.windows["reward_per_step"].tolist() == [10.5, 30.5, 45.5]
    assert np.isnan(history.windows["return"]).all()
    assert history.episodes["return"].size == 0
    assert (history.summary["reward_per_step"], history.summary["return"]) == (48, None)


def test_an_episode_budget_ends_with_the_last_episode(pair):
    env, agent = pair()
    history = train(env, agent, episodes=3)
    assert history.episodes["episode"].tolist() == [1, 2, 3]
    assert agent.steps == history.episodes["length"].sum()


def test_an_episode_budget_on_an_endless_task_is_refused(pair):
    with pytest.raises(ValueError, match="never be reached"):
        train(*pair(env=Boiler()), episodes=3)


def test_a_vector_environment_is_refused(pair):
    with pytest.raises(ValueError, match="vector environment"):
        train(gym.make_vec("CartPole-v1", 2), pair()[1], steps=10)


@pytest.mark.parametrize(
    ("fault", "source"),
    [("reward", "reward"), ("observation", "observation"), ("raise", "step raised KeyError")],
)
def test_a_fault_names_seed_step_and_source_and_keeps_the_checkpoint(pair, tmp_path, fault, source):
    env, agent = pair(env=Boiler(fault, at=23), seed=1)
    with pytest.raises(TrainingError, match=f"Seed 1 failed at step 23: the environment.*{source}"):
        train(env, agent, steps=50, out=tmp_path, checkpoint_seconds=0, log_every=10)
    assert 20 <= torchpg.load(tmp_path / "seed_1/checkpoint.pt", compile=False).steps < 23
    assert summary(tmp_path)["seeds"][0]["status"] == "failed"


def test_a_callback_sees_each_window_and_can_end_the_run(pair):
    seen = []

    def watch(agent, metrics):
        seen.append((agent.steps, metrics["step"]))
        return metrics["step"] == 20

    history = train(*pair(), steps=100, log_every=10, callbacks=[watch])
    assert seen == [(10, 10), (20, 20)]
    assert (history.summary["steps"], history.summary["status"]) == (20, "finished")


def test_a_target_counts_its_windows_across_a_resume(pair, tmp_path):
    # The windows' means are 5.5, 15.5, 25.5, ..., so the third to reach 15 ends at step 40.
    for steps in (35, 100):
        stop = StopAtReward(15, "reward_per_step", windows=3)
        history = train(*pair(env=Boiler()), steps, out=tmp_path, log_every=10, callbacks=[stop])
    assert history.summary["steps"] == 40


@pytest.mark.parametrize(
    ("shape", "quarter"),
    [("linear", 0.765625), ("cosine", 0.0625 + 0.9375 * (2 + 2**0.5) / 4), ("exponential", 0.5)],
)
def test_a_decay_goes_from_one_to_its_final_factor(shape, quarter):
    decay = Decay(1 / 16, 100, shape)
    assert [decay(step) for step in (0, 25, 100, 999)] == pytest.approx(
        [1, quarter, 1 / 16, 1 / 16]
    )


def test_a_schedule_scales_the_step_size_and_survives_a_resume(pair, tmp_path):
    sizes = {}

    def watch(agent, metrics):
        sizes[metrics["step"]] = agent.hyperparameters["actor_lr"]

    def run(name, steps):
        made = pair(optimizer=torchpg.SGD(actor_lr=0.01, critic_lr=0.01))
        schedules = {"actor_lr": Decay(0, 800)}
        train(*made, steps, out=tmp_path / name, schedules=schedules, callbacks=[watch])

    run("straight", 500)
    run("resumed", 250)
    run("resumed", 500)
    assert [sizes[step] for step in (200, 300, 500)] == pytest.approx([0.01, 0.0075, 0.005])
    assert numbers(tmp_path / "straight") == numbers(tmp_path / "resumed")


def test_tensorboard_gets_grouped_curves_and_the_hyperparameters(pair, tmp_path):
    history = train(*pair("torchpg/Pendulum-v0"), steps=30, log_every=10, out=tmp_path)
    points = curves(tmp_path / "seed_0")
    steps, rewards = zip(*points["reward/reward_per_step"], strict=True)
    assert steps == (10, 20, 30)
    assert rewards == pytest.approx(history.windows["reward_per_step"])
    assert points.keys() >= {
        *("reward/average_reward", "critic/td_error", "critic/value", "policy/entropy"),
        *("policy/std", "policy/actor_trace_norm", "critic/critic_update_norm"),
        *("speed/steps_per_second", "_hparams_/session_start_info"),
    }


def test_another_agent_cannot_take_over_a_folder(pair, tmp_path):
    train(*pair(), steps=10, out=tmp_path)
    before = numbers(tmp_path)
    for other in (
        {"optimizer": torchpg.SGD(actor_lr=0.123)},
        {"algo": torchpg.ActorCritic(lam=0.1)},
        {"objective": torchpg.Discounted(0.5)},
        {"env": gym.make("CartPole-v1", sutton_barto_reward=True)},
    ):
        with pytest.raises(ValueError, match="different run"):
            train(*pair(**other), steps=20, out=tmp_path)
    assert numbers(tmp_path) == before


def test_runs_from_python_are_compared_by_what_differs(pair, tmp_path):
    for lam in (0.0, 0.9):
        train(*pair(algo=torchpg.ActorCritic(lam)), steps=10, out=tmp_path / str(lam))
    labels = [text.get_text() for text in torchpg.compare(tmp_path).legends[0].get_texts()]
    assert labels == ["agent.algo.lam=0 (1 seed)", "agent.algo.lam=0.9 (1 seed)"]


def test_a_reward_may_be_an_array_of_one(pair):
    env = gym.wrappers.TransformReward(Boiler(), lambda reward: np.array([reward]))
    assert train(*pair(env=env), steps=4).windows["reward_per_step"].tolist() == [2.5]


def test_training_from_python_loads_neither_hydra_nor_the_plotting_libraries():
    code = "import sys, torchpg; torchpg.train; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"hydra", "matplotlib", "scipy", "joblib", "onnx"} & set(loaded)


def test_on_a_continuing_task_a_target_is_the_reward_per_step(pair):
    history = train(*pair(env=Boiler()), steps=100, log_every=10, callbacks=[StopAtReward(15)])
    assert history.summary["steps"] == 40


def test_a_target_that_the_task_cannot_measure_is_refused_before_a_step(pair):
    env, agent = pair()
    with pytest.raises(ValueError, match="only for a finite MDP"):
        train(env, agent, steps=200, callbacks=[StopAtReward(1, "true_objective")])
    assert agent.steps == 0
