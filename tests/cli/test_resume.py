import shutil
import signal
from pathlib import Path

import pytest
import yaml

import torchpg
from tests.fixtures.runs import numbers, summary, table

FIXTURES = Path(__file__).parents[1] / "fixtures"
CARTPOLE = "env=CartPole-v1 model=mlp model.hidden=[8]"
ACCESS = "env=torchpg/AccessControl-v0"
ALGORITHMS = [
    "algo=actor_critic optimizer=intentional",
    "algo=forward_view algo.window=16",
    "algo=reinforce algo.window=16",
    "algo=all_actions",
    "algo=natural",
    "algo=prediction",
]


def assert_resumes_exactly(train, cli, home, words, first, total):
    train(f"{words} steps={total} out=straight")
    train(f"{words} steps={first} out=resumed")
    assert "new episode" not in cli(f"train resume=resumed steps={total}").err
    assert numbers(home / "resumed") == numbers(home / "straight")
    for key in ("reward_per_step", "return", "steps"):
        assert len({summary(home / run)["seeds"][0][key] for run in ("straight", "resumed")}) == 1


@pytest.mark.parametrize("task", [CARTPOLE, ACCESS])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_resumes_bit_for_bit(train, cli, home, task, algorithm):
    assert_resumes_exactly(train, cli, home, f"{task} {algorithm} log_every=20", 37, 70)


@pytest.mark.parametrize("task", [f"{CARTPOLE} critic.features=linear", ACCESS])
def test_lstd_resumes_bit_for_bit(train, cli, home, task):
    assert_resumes_exactly(train, cli, home, f"{task} critic=lstd log_every=20", 37, 70)


@pytest.mark.parametrize(
    "task", ["env=CartPole-v1 model=mlp", ACCESS, "env=HalfCheetah-v5 model=mlp"]
)
def test_compiled_runs_resume_bit_for_bit_in_mid_episode(train, cli, home, task):
    assert_resumes_exactly(train, cli, home, f"{task} compile=true", 1234, 2500)
    assert summary(home / "resumed")["compiled"]


def test_the_identical_command_leaves_a_finished_run_alone(train, home):
    train("out=run")
    files = [*(home / "run/seed_0").iterdir(), home / "run/summary.json"]
    times = [path.stat().st_mtime_ns for path in files]
    assert "Last tenth" in train("out=run").out
    assert [path.stat().st_mtime_ns for path in files] == times


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("out=run algo.lam=0.3", "algo.lam"),
        ("out=run steps=60", "resume"),
        ("resume=run algo.lam=0.3", "algo.lam cannot change"),
        ("resume=run steps=10", "new total"),
        ("resume=run out=other", "start_from"),
    ],
)
def test_a_different_command_cannot_overwrite_a_run(train, home, words, named):
    train("out=run")
    before = numbers(home / "run"), (home / "run/config.yaml").read_text()
    assert named in train(words, code=1).err
    assert (numbers(home / "run"), (home / "run/config.yaml").read_text()) == before


def test_resume_can_add_seeds(train, cli, home):
    train("out=run")
    train("out=alone seed=1")
    cli("train resume=run num_seeds=2")
    assert numbers(home / "run", 1) == numbers(home / "alone", 1)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_saves_and_the_same_command_goes_on(train, home, name):
    words = "env=workshop:Boiler-v0 seed=1 steps=120"
    train(f"{words} out=straight")
    words += f" out=run env_kwargs.fault={name} env_kwargs.at=40"
    assert "resume=run" in train(words, code=130).err
    stopped = summary(home / "run")["seeds"][0]
    assert stopped["status"] == "interrupted" and 40 <= stopped["steps"] < 120
    train(words)
    assert numbers(home / "run", 1) == numbers(home / "straight", 1)


def test_a_schedulers_handler_runs_only_once_there_is_a_checkpoint(train, home):
    saved = []

    def requeue(number, frame):
        saved.append(torchpg.load(home / "run/seed_1/checkpoint.pt").steps)

    previous = signal.signal(signal.SIGUSR2, requeue)
    try:
        fault = "env_kwargs.fault=SIGUSR2 env_kwargs.at=40"
        train(f"env=workshop:Boiler-v0 seed=1 steps=120 out=run {fault}")
    finally:
        signal.signal(signal.SIGUSR2, previous)
    assert len(saved) == 1 and 40 <= saved[0] < 120
    assert summary(home / "run")["steps"] == 120


def test_extending_a_run_does_not_stretch_its_schedule(train, cli, home):
    train("out=run schedule.critic_lr=0.1")
    cli("train resume=run steps=40")
    assert yaml.safe_load((home / "run/config.yaml").read_text())["schedule"]["steps"] == 30


def test_a_run_in_the_first_format_still_resumes(cli, home):
    shutil.copytree(FIXTURES / "run_format_1", home / "old")
    assert torchpg.load(home / "old/seed_0/checkpoint.pt").steps == 50
    assert not cli("train resume=old steps=100").err
    episodes = table(home / "old/seed_0/episodes.csv")
    assert sum(int(episode["length"]) for episode in episodes) == int(episodes[-1]["step"]) > 50
