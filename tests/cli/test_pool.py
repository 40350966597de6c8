import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.fixtures.runs import numbers, summary

ROOT = Path(__file__).parents[2]
TRAIN = [sys.executable, str(ROOT / "scripts/train.py")]


def test_a_seed_is_the_same_alone_and_among_others(train, home):
    words = "env=workshop:Boiler-v0 model._target_=workshop.Net"
    train(f"{words} out=pool num_seeds=3 workers=2")
    train(f"{words} out=serial num_seeds=3 workers=1")
    train(f"{words} out=alone seed=2")
    assert numbers(home / "pool", 2) == numbers(home / "serial", 2) == numbers(home / "alone", 2)
    assert numbers(home / "pool", 2) != numbers(home / "pool", 1)


@pytest.mark.parametrize(("fault", "named"), [("reward", "at step 9"), ("crash", "exit code 3")])
def test_a_failed_seed_does_not_stop_the_others(train, home, fault, named):
    words = f"env=workshop:Threads-v0 env_kwargs.fault={fault} env_kwargs.at=9"
    if fault == "reward":
        words = words.replace("Threads", "Boiler")
    message = train(f"{words} out=run num_seeds=3 workers=2", code=1).err
    seeds = summary(home / "run")["seeds"]
    assert [seed["status"] for seed in seeds] == ["finished", "failed", "finished"]
    assert "Seed 1" in seeds[1]["error"] and named in seeds[1]["error"] and named in message
    if fault == "crash":
        assert seeds[0]["reward_per_step"] == seeds[2]["reward_per_step"] == 1  # One thread each.


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def living_members(session):
    listing = subprocess.run(["ps", "-o", "stat=", "-g", str(session)], capture_output=True)
    return [state for state in listing.stdout.split() if not state.startswith(b"Z")]


@pytest.mark.parametrize(
    ("words", "send", "number"),
    [
        ("num_seeds=3 workers=2", os.killpg, signal.SIGINT),
        ("num_seeds=3 workers=2", os.kill, signal.SIGKILL),
        ("-m seed=0,1 hydra/launcher=joblib hydra.launcher.n_jobs=2", os.kill, signal.SIGTERM),
    ],
)
def test_workers_save_and_leave_no_orphans(home, words, send, number):
    small = "env=CartPole-v1 model=linear compile=false log_every=10 out=run"
    command = [*TRAIN, *words.split(), *small.split()]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE) as process:
        try:
            eventually(lambda: len(list(home.glob("run/**/metrics.csv"))) == 2)
            send(process.pid, number)
            eventually(lambda: not living_members(process.pid))
        finally:
            if living_members(process.pid):
                os.killpg(process.pid, signal.SIGKILL)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert len(list(home.glob("run/**/checkpoint.pt"))) == 2


def test_runs_survive_kills():
    script = [sys.executable, ROOT / "scripts/kill_test.py", "--kills", "3", "--no-compile"]
    assert "identical" in subprocess.check_output(script, text=True)
