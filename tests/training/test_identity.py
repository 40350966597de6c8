"""A run folder holds one task, however that task was described in Python."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import ClipReward, RecordEpisodeStatistics, TransformReward

import torchpg
from torchpg.training import Decay, train


@dataclass
class Physics:
    gravity: float


def task(**arguments):
    spec = EnvSpec("Own-v0", lambda **_: CartPoleEnv())
    return gym.make(spec, **arguments)


def long_array(last):
    return np.append(np.zeros(5_000), last)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((1, 2), (1, 3)),
        ({"mass": {1: 0.5}}, {"mass": {1: 0.6}}),
        (np.eye(2), np.ones((2, 2))),
        (np.float32(1), np.float32(2)),
        (long_array(1), long_array(2)),
        (Path("a.xml"), Path("b.xml")),
        ({"a", "b"}, {"a"}),
        (Physics(9.8), Physics(3.7)),
        (abs, round),
        (float("nan"), 0.0),
        ([object(), 1], [object(), 2]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_argument_of_any_type_tells_two_tasks_apart(pair, tmp_path, first, second):
    for steps in (2, 4):
        history = train(*pair(env=task(setting=first)), steps, out=tmp_path)
    assert history.summary["steps"] == 4
    for other in (task(setting=second), task()):
        with pytest.raises(ValueError, match=r"different run: env_kwargs\.setting"):
            train(*pair(env=other), steps=6, out=tmp_path)


@pytest.mark.filterwarnings("ignore:Seed 0 resumes")
def test_a_wrapper_makes_another_task_unless_it_only_watches(pair, tmp_path):
    train(*pair(env=ClipReward(task(), 0, 1)), steps=2, out=tmp_path)
    for other in (task(), ClipReward(task(), 0, 0.5), TransformReward(task(), abs)):
        with pytest.raises(ValueError, match="different run: wrappers"):
            train(*pair(env=other), steps=4, out=tmp_path)
    watched = RecordEpisodeStatistics(ClipReward(task(), 0, 1))
    assert train(*pair(env=watched), steps=2, out=tmp_path).summary["steps"] == 2


def test_tasks_that_differ_in_a_tuple_never_share_an_axis(pair, tmp_path):
    for size in (2, 3):
        train(*pair(env=task(shape=(1, size))), steps=40, out=tmp_path / str(size))
    titles = [axes.get_title("left") or axes.get_title() for axes in torchpg.compare(tmp_path).axes]
    assert titles == ["Own-v0, env_kwargs.shape=[1,2]", "Own-v0, env_kwargs.shape=[1,3]"]


def test_a_folder_that_recorded_only_plain_arguments_goes_on(pair, tmp_path):
    def run(steps, gravity):
        env = ClipReward(task(shape=(1, 2), parts={"a": 1}, gravity=gravity), 0, 1)
        return train(*pair(env=env), steps, out=tmp_path)

    run(2, gravity=9.8)
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    del config["wrappers"]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config | {"env_kwargs": {"gravity": 9.8}}))
    with pytest.raises(ValueError, match=r"env_kwargs\.gravity"):
        run(4, gravity=3.7)
    assert run(4, gravity=9.8).summary["steps"] == 4


@dataclass
class Damped(torchpg.SGD):
    beta: float = 0.9


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"critic": "td"}, {"critic": "lstd"}),
        ({"critic": "lstd"}, {"critic": "td"}),
        ({"optimizer": Damped(beta=0.9)}, {"optimizer": Damped(beta=0.1)}),
    ],
)
def test_a_part_of_another_shape_or_with_other_options_is_another_run(
    pair, tmp_path, first, second
):
    train(*pair(**first), steps=2, out=tmp_path)
    with pytest.raises(ValueError, match=rf"different run: .*agent\.{next(iter(first))}"):
        train(*pair(**second), steps=4, out=tmp_path)


def test_a_schedule_is_part_of_the_run(pair, tmp_path):
    for name, schedules in (("plain", None), ("decayed", {"actor_lr": Decay(0, 5)})):
        train(*pair(), steps=40, out=tmp_path / name, schedules=schedules)
    assert len(torchpg.compare(tmp_path).legends[0].get_texts()) == 2
    for name in ("plain", "decayed"):
        with pytest.raises(ValueError, match="different run: schedules"):
            train(*pair(), steps=50, out=tmp_path / name, schedules={"actor_lr": Decay(0, 9)})


def test_python_leaves_the_command_lines_folder_alone(pair, tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "fixtures/run_format_1", tmp_path / "run")
    before = (run / "config.yaml").read_bytes()
    with pytest.raises(ValueError, match="made by the command line"):
        train(*pair(), steps=5, out=run)
    assert (run / "config.yaml").read_bytes() == before


def test_one_task_shares_an_axis_whether_python_or_the_command_line_ran_it(pair, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/run_format_1", tmp_path / "command")
    train(*pair(), steps=40, out=tmp_path / "python")
    assert len(torchpg.compare(tmp_path).axes) == 1
