import errno
import os
import shutil
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import torchpg
from tests.fixtures.runs import curves, numbers, summary, table
from tests.fixtures.workshop import Boiler
from tests.training.test_continuity import Locked
from torchpg.training import TrainingError, continuity, folder, train


def test_logs_written_after_the_last_checkpoint_are_not_doubled(pair, tmp_path):
    def run(name, steps):
        train(*pair(), steps, out=tmp_path / name, log_every=10)

    run("straight", 60)
    run("killed", 25)
    checkpoint = tmp_path / "killed/seed_0/checkpoint.pt"
    early = checkpoint.read_bytes()
    run("killed", 45)
    checkpoint.write_bytes(early)
    run("killed", 60)
    assert numbers(tmp_path / "killed") == numbers(tmp_path / "straight")
    straight, killed = (curves(tmp_path / name / "seed_0") for name in ("straight", "killed"))
    assert len(straight.pop("speed/steps_per_second")) == len(killed.pop("speed/steps_per_second"))
    assert killed == straight


def test_ctrl_c_saves_before_it_interrupts(pair, tmp_path):
    env, agent = pair(env=Boiler("SIGINT", at=17), seed=1)
    with pytest.raises(KeyboardInterrupt):
        train(env, agent, steps=1000, out=tmp_path)
    assert 17 <= torchpg.load(tmp_path / "seed_1/checkpoint.pt").steps == agent.steps <= 100
    assert summary(tmp_path)["seeds"][0]["status"] == "interrupted"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_full_disk_leaves_the_previous_checkpoint(pair, tmp_path, monkeypatch):
    train(*pair(), steps=20, out=tmp_path)

    def fill_up(value, target, **options):
        target.write(b"PK") if hasattr(target, "write") else Path(target).write_bytes(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", fill_up)
        with pytest.raises(TrainingError, match="No space left"):
            train(*pair(), steps=40, out=tmp_path)
    assert torchpg.load(tmp_path / "seed_0/checkpoint.pt").steps == 20
    assert train(*pair(), steps=40, out=tmp_path).summary["status"] == "finished"


def test_a_cut_off_checkpoint_is_named_and_nothing_is_lost(pair, tmp_path):
    train(*pair(), steps=20, out=tmp_path)
    checkpoint = tmp_path / "seed_0/checkpoint.pt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    with pytest.raises(TrainingError, match=r"checkpoint\.pt.*damaged"):
        train(*pair(), steps=40, out=tmp_path)
    assert table(tmp_path / "seed_0/metrics.csv")[-1]["step"] == "20"


def test_resuming_runs_no_code_from_the_checkpoint(pair, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    train(*pair(), steps=5, out=tmp_path)
    checkpoint = tmp_path / "seed_0/checkpoint.pt"
    torch.save({**torch.load(checkpoint), "extra": Payload()}, checkpoint)
    with pytest.raises(TrainingError, match=r"checkpoint\.pt"):
        train(*pair(), steps=10, out=tmp_path)
    assert not (tmp_path / "ran").exists()


def test_where_a_resume_cannot_be_exact_it_starts_an_episode_and_says_so(
    pair, tmp_path, monkeypatch
):
    monkeypatch.setattr(continuity, "LONGEST_REPLAY", 10)
    train(*pair(env=Locked(Boiler())), steps=20, out=tmp_path, log_every=10)
    with pytest.warns(UserWarning, match="step 20 in a new episode"):
        history = train(*pair(env=Locked(Boiler())), steps=30, out=tmp_path, log_every=10)
    assert history.windows["reward_per_step"].tolist() == [5.5, 15.5, 5.5]


def test_two_writers_cannot_share_a_run(pair, tmp_path):
    with folder.locked(tmp_path), pytest.raises(ValueError, match="Another process"):
        train(*pair(), steps=10, out=tmp_path)


def test_runs_that_start_in_the_same_second_get_their_own_folders(tmp_path):
    folders = {folder.new_folder("my env/a=b", tmp_path) for _ in range(5)}
    assert len(folders) == 5
    assert all(path.parent == tmp_path and not set(" =") & set(path.name) for path in folders)


def test_names_that_differ_only_in_unsafe_characters_stay_apart():
    texts = ["a b", "a=b", "a/b", "a-b", "../a-b", "x" * 300, "x" * 301]
    names = {folder.safe_name(text) for text in texts}
    assert len(names) == len(texts)
    assert all(len(name) < 255 and not set(" =/") & set(name) for name in names)


def test_what_could_not_be_opened_again_never_replaces_a_checkpoint(pair, tmp_path):
    path, agent = tmp_path / "agent.pt", pair()[1]
    agent.save(path, extra={"scores": [np.mean([1.0, 2.0])]})
    with pytest.raises(ValueError, match=r"was not written.*numpy"):
        agent.save(path, extra={"scores": np.ones(2)})
    assert torch.load(path, weights_only=True)["extra"] == {"scores": [1.5]}


def test_a_gaussian_agent_of_the_first_release_acts_as_it_did_and_goes_on(tmp_path):
    """The actions are those that 0.1.0 gave for this checkpoint, when σ started elsewhere."""
    run = shutil.copytree(Path(__file__).parents[1] / "fixtures/python_format_1", tmp_path / "run")
    agent = torchpg.load(run / "seed_0/checkpoint.pt", compile=False)
    actions = [agent.act(np.float32([0.6, 0.8, -1]), learn=False)[0] for _ in range(2)]
    assert actions == pytest.approx([-1.2531133, -0.72123814], abs=1e-5)
    env = gym.make("torchpg/Pendulum-v0")
    old = {"objective": torchpg.Average(0.001), "optimizer": torchpg.Bounded(actor_lr=0.00014)}
    spaces = env.observation_space, env.action_space
    agent = torchpg.Agent(*spaces, model=torchpg.MLP([4]), compile=False, **old)
    assert train(env, agent, steps=40, out=run).summary["steps"] == agent.steps == 40
