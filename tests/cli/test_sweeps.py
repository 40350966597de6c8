import math
import subprocess

import pytest
import yaml

from tests.cli.test_pool import TRAIN
from tests.fixtures.runs import numbers, summary


def jobs(sweep):
    return sorted(path.parent.name for path in sweep.glob("*/config.yaml"))


def test_jobs_are_named_by_the_swept_keys_and_a_repeat_runs_only_new_ones(train, home):
    train("-m algo.lam=0,0.5 seed=range(2) out=sweep")
    names = [f"algo.lam-{lam}_seed-{seed}" for lam in ("0.5", "0") for seed in (0, 1)]
    assert jobs(home / "sweep") == names
    checkpoint = home / "sweep" / names[0] / "seed_0/checkpoint.pt"
    written = checkpoint.stat().st_mtime_ns
    train("-m algo.lam=0,0.25,0.5 seed=range(2) out=sweep")
    assert len(jobs(home / "sweep")) == 6
    assert checkpoint.stat().st_mtime_ns == written
    assert "different run" in train("-m algo.lam=0,0.5 seed=0,1 gamma=0.5 out=sweep", code=1).err


def test_awkward_values_get_usable_folders(train, cli, home):
    train("-m env=workshop:Boiler-v0", "env_kwargs.fault='a b','a=b','../c'")
    (sweep,) = (home / "runs").iterdir()
    assert len(jobs(sweep)) == 3
    for name in jobs(sweep):
        cli(f"train resume={sweep / name} steps=40")
        assert summary(sweep / name)["steps"] == 40


def test_a_refused_job_does_not_stop_the_others(train, home):
    assert "1.5" in train("-m algo.lam=1.5,0.5 out=sweep", code=1).err
    assert [path.name for path in (home / "sweep").glob("*/")] == ["algo.lam-0.5"]


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_seed_is_the_same_under_a_launcher(train, home, launcher):
    words = "env=workshop:Boiler-v0 model=linear compile=false steps=30"
    train(f"{words} seed=1 out=alone")
    # In a process of its own, since joblib keeps its workers until that ends.
    sweep = f"-m {words} seed=0,1 out=sweep hydra/launcher={launcher}"
    subprocess.run([*TRAIN, *sweep.split()], check=True)
    assert numbers(home / "sweep/seed-1", 1) == numbers(home / "alone", 1)


def test_a_preempted_job_is_requeued_and_goes_on(train, home):
    words = "env=workshop:Boiler-v0 seed=1 steps=120"
    train(f"{words} out=alone")
    fault = "env_kwargs.fault=SIGUSR2 env_kwargs.at=40"
    train(f"-m {words} {fault} out=sweep hydra/launcher=submitit_local")
    assert "preempted" in "".join(log.read_text() for log in home.glob("sweep/.submitit/*/*log*"))
    assert numbers(home / "sweep/job", 1) == numbers(home / "alone", 1)


def test_the_slurm_preset_asks_for_one_core_and_requeues():
    words = ["hydra/launcher=slurm", "--cfg", "hydra", "--package", "hydra.launcher"]
    launcher = yaml.safe_load(subprocess.check_output([*TRAIN, *words]))
    assert launcher["_target_"].endswith("SlurmLauncher")
    assert launcher["cpus_per_task"] == 1 and launcher["max_num_timeout"] > 0


def test_optuna_maximises_the_mean_over_seeds_and_outlives_a_failed_trial(train, home):
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=6 hydra.sweeper.n_jobs=1"
    task = "env=workshop:Boiler-v0 env_kwargs.fault=reward env_kwargs.at=choice(5,500)"
    words = f"-m {search} {task} steps=choice(10,20) num_seeds=2 workers=1 out=sweep"
    train(words)
    scores = []
    for name in jobs(home / "sweep"):
        seeds = summary(home / "sweep" / name)["seeds"]
        failed = any(seed["status"] == "failed" for seed in seeds)
        scores.append(-math.inf if failed else sum(seed["reward_per_step"] for seed in seeds) / 2)
    results = yaml.safe_load((home / "sweep/optimization_results.yaml").read_text())
    assert len(scores) == 6 and min(scores) == -math.inf
    assert results["best_value"] == max(scores) > 0
    train(words)
    assert len(jobs(home / "sweep")) == 6
