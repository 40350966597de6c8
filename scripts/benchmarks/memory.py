"""Resident memory of a training run at 1 million and at 10 million steps. Linux only."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import TRAIN

TASKS = {
    "No episodes": ["env=torchpg/AccessControl-v0", "model.hidden=[32,32]"],
    "Episodes": ["env=CartPole-v1", "model=linear"],
}


def steps_done(run: Path) -> int:
    log = run / "seed_0/timing.csv"
    return max(
        map(int, re.findall(r"\n(\d+),", log.read_text() if log.exists() else "")), default=0
    )


def megabytes_at(step: float, process: subprocess.Popen[bytes], run: Path) -> float:
    while steps_done(run) < step:
        if process.poll() is not None:
            sys.exit("The run ended early.")
        time.sleep(0.2)
    (kibibytes,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * int(kibibytes) / 1e6


def main() -> None:
    for name, keys in TASKS.items():
        with tempfile.TemporaryDirectory() as run:
            command = [sys.executable, str(TRAIN), *keys, "steps=1.1e7", f"out={run}"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                early, late = (megabytes_at(step, process, Path(run)) for step in (1e6, 1e7))
        print(f"{name}: {early:.1f} MB, then {late:.1f} MB ({late / early - 1:+.1%})", flush=True)


if __name__ == "__main__":
    main()
