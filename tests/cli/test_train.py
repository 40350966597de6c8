import os
import subprocess
import sys
import unicodedata
from dataclasses import fields
from pathlib import Path

import pytest
import torch
import yaml

import torchpg
from tests.fixtures.runs import bits, numbers, summary, table
from torchpg.training.environment import make_environment

ROOT = Path(__file__).parents[2]


def config(run):
    return yaml.safe_load((run / "config.yaml").read_text(encoding="utf-8"))


def test_the_run_folder_and_the_last_line(train, home):
    outcome = train("env=workshop:Boiler-v0 steps=1e2 log_every=5_0 seed=3")
    (run,) = (home / "runs").iterdir()
    result = summary(run)
    assert result.keys() >= {"seconds", "compile_seconds", "steps_per_second", "versions"}
    assert (result["steps"], result["compiled"]) == (100, False)
    expected = {"seed": 3, "status": "finished", "reward_per_step": 95.5, "return": None}
    assert result["seeds"][0].items() >= expected.items()
    rows = table(run / "seed_3/metrics.csv")
    assert [(row["step"], row["reward_per_step"]) for row in rows] == [
        ("50", "25.5"),
        ("100", "75.5"),
    ]
    assert config(run).items() >= {"objective": "average", "continuing": True, "steps": 100}.items()
    last = outcome.out.splitlines()[-1]
    assert "95.5" in last and last.endswith(f"tensorboard --logdir runs/{run.name}")


def test_the_command_line_trains_the_agent_that_python_would(train, home):
    train(
        "model=mlp model.hidden=[5,3] algo.lam=0.3 gamma=0.7 optimizer.actor_lr=1e-2 seed=4 out=run"
    )
    env = make_environment("CartPole-v1")
    agent = torchpg.Agent(
        env.observation_space,
        env.action_space,
        model=torchpg.MLP(hidden=(5, 3)),
        algo=torchpg.ActorCritic(lam=0.3),
        objective=torchpg.Discounted(gamma=0.7),
        optimizer=torchpg.DefaultRule(actor_lr=0.01),
        seed=4,
        compile=False,
    )
    torchpg.train(env, agent, steps=30, out=home / "python")
    assert numbers(home / "run", 4) == numbers(home / "python", 4)


def test_every_option_of_a_dataclass_is_a_key(train, home):
    train("algo=natural out=run")
    assert config(home / "run")["algo"].keys() == {
        "name",
        *(f.name for f in fields(torchpg.Natural)),
    }


def test_a_continuing_task_counts_its_termination_reward(train, home):
    train("continuing=true termination_reward=-10 steps=100 out=run")
    (row,) = table(home / "run/seed_0/metrics.csv")
    falls = (1 - float(row["reward_per_step"])) * 100 / 10
    assert falls == pytest.approx(round(falls)) and falls >= 1
    assert table(home / "run/seed_0/episodes.csv") == []


@pytest.mark.parametrize("task", ["Pendulum-v1", "torchpg/Pendulum-v0", "torchpg/RiverSwim-v0"])
def test_max_episode_steps_cuts_any_task_into_episodes(train, home, task):
    train(f"env={task} max_episode_steps=7 episodes=3 steps=null out=run")
    assert [row["length"] for row in table(home / "run/seed_0/episodes.csv")] == ["7"] * 3


def test_wrappers_stack_frames(train, home):
    wrapper = "{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:3}"
    train(f"wrappers=[{wrapper}] out=run")
    agent = torchpg.load(home / "run/seed_0/checkpoint.pt")
    assert agent.observation_space.shape == (3, 4)


def test_the_action_mask_is_read_from_info(train, home):
    train("env=workshop:Strict-v0 action_mask=true out=run")
    assert table(home / "run/seed_0/metrics.csv")[0]["reward_per_step"] == "1.0"


def test_minatar_needs_no_registering(train, home):
    train("env=MinAtar/Breakout-v1 model=conv steps=5 out=run")
    assert summary(home / "run")["seeds"][0]["status"] == "finished"


def test_lstd_takes_its_own_features_and_their_options(train, home):
    train("env=MountainCar-v0 critic=lstd critic.features=fourier critic.features.order=6 out=run")
    state = torch.load(home / "run/seed_0/checkpoint.pt")["agent"]
    assert "Size([49, 49])" in str(bits(state))  # (6 + 1)² Fourier features.


def test_prediction_holds_a_loaded_policy_fixed(train, home):
    train("out=first")
    train("out=second start_from=first algo=prediction seed=7")
    first = torchpg.load(home / "first/seed_0/checkpoint.pt")
    second = torchpg.load(home / "second/seed_7/checkpoint.pt")
    observation = [0.1, 0.2, -0.1, 0.3]
    assert second.probabilities(observation).tolist() == first.probabilities(observation).tolist()
    assert second.value(observation) != first.value(observation)


def test_a_target_reward_ends_the_run(train, home):
    train("env=workshop:Boiler-v0 stop.target=15 stop.windows=2 log_every=10 steps=99 out=run")
    assert summary(home / "run")["steps"] == 30


@pytest.mark.parametrize(
    "words", ["env=CartPole-v1 model=mlp", "env=Pendulum-v1 model=tiles", "algo=prediction"]
)
def test_the_textbook_experiment_adds_nothing_to_the_printed_rule(train, home, words):
    train(f"experiment=textbook out=run {words}")
    agent = torchpg.load(home / "run/seed_0/checkpoint.pt")
    assert type(agent.optimizer) is torchpg.SGD and agent.algo.discount_updates
    assert not (agent.normalize or agent.algo.entropy or agent.algo.variance_scaled)


CLEAN = """# @package _global_
defaults:
  - override /model: linear
  - override /optimizer: sgd
env: CartPole-v1
compile: false
steps: 20
optimizer:
  actor_lr: 0.001
"""


@pytest.mark.parametrize("by_path", [True, False])
def test_an_experiment_saved_on_windows_gives_the_same_run(cli, home, by_path):
    (home / "clean.yaml").write_text(CLEAN)
    cli("train experiment=clean.yaml out=clean")
    place = home / unicodedata.normalize("NFD", "mes expériences")
    (place / "experiment").mkdir(parents=True)
    text = CLEAN.replace("0.001", "1e-3").replace("20", "2e1")
    # Named like a built-in one, which Hydra by itself would silently prefer.
    path = place / "experiment/textbook.yaml"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    words = (
        [f"experiment={path}"] if by_path else ["--config-dir", str(place), "experiment=textbook"]
    )
    cli("train", *words, f"out={place}/l'été, a=b")
    assert numbers(place / "l'été, a=b") == numbers(home / "clean")
    assert config(place / "l'été, a=b") == config(home / "clean")


def test_a_terminal_gets_one_progress_bar_and_a_pipe_none(train, monkeypatch):
    assert train().err == ""
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = train("num_seeds=2 workers=1").err
    assert "Compiling" in shown and "2 of 2 seeds done" in shown


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_runs_from_another_folder(home, source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", *offline, "--wheel-dir", home, ROOT], check=True)
        (package,) = home.glob("*.whl")
    subprocess.run([*pip, "install", *offline, "--target", home / "site", package], check=True)
    (home / "site/torchpg/conf/experiment").mkdir(exist_ok=True)
    (home / "site/torchpg/conf/experiment/installed.yaml").write_text(CLEAN)
    command = [home / "site/bin/torchpg", "train", "experiment=installed", "out=run"]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": str(home / "site")})
    assert summary(home / "run")["steps"] == 20
