"""Kill a two-seed run at random moments, and check that it still ends on the same numbers.

The first kills fall during compilation, in an empty cache. The run saves after every chunk of
steps, so many of the later ones fall inside a save. Half kill the parent alone.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import torch

TRAIN = [sys.executable, str(Path(__file__).with_name("train.py"))]
SEEDS = (0, 1)


def progress(run: Path) -> list[int]:
    """Each seed's step. Reading a checkpoint fails if a kill has damaged it."""
    paths = [run / f"seed_{seed}/checkpoint.pt" for seed in SEEDS]
    states = [torch.load(path)["extra"]["trainer"] for path in paths if path.exists()]
    return [state["tally"]["step"] for state in states]


def kill(command: list[str], run: Path, delay: float | None, generator: random.Random) -> None:
    """Start the command and kill it after `delay`, or else shortly after its first save."""
    before = progress(run)
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
    while delay is None and progress(run) == before and process.poll() is None:
        time.sleep(0.02)
    time.sleep(generator.uniform(0, 0.2) if delay is None else delay)
    if process.poll() is not None:
        sys.exit(f"The run could not go on: it ended with code {process.returncode}.")
    if delay is None and generator.random() < 0.5:
        process.kill()
        time.sleep(generator.uniform(0, 0.2))
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def outcome(run: Path, seed: int) -> tuple[object, ...]:
    folder = run / f"seed_{seed}"
    tables = [(folder / name).read_text() for name in ("metrics.csv", "episodes.csv")]
    return *tables, bits(torch.load(folder / "checkpoint.pt")["agent"])


def bits(value: object) -> object:
    if isinstance(value, dict):
        return {key: bits(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [bits(item) for item in value]
    return value.numpy().tobytes() if isinstance(value, torch.Tensor) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    generator = random.Random(arguments.seed)
    options = ["env=CartPole-v1", "num_seeds=2", "workers=2", f"compile={arguments.compile}"]
    with tempfile.TemporaryDirectory() as scratch:
        killed, straight = Path(scratch, "killed"), Path(scratch, "straight")
        os.environ["TORCHPG_CACHE"] = str(Path(scratch, "cache"))
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(scratch, "inductor"))
        command = [*TRAIN, *options, "steps=1e9", "checkpoint_seconds=0", f"out={killed}"]
        early, longest = arguments.kills // 3, 15 if arguments.compile else 2
        for number in range(arguments.kills):
            delay = longest * (number + generator.random()) / early if number < early else None
            kill(command, killed, delay, generator)
            saving = any(killed.glob("seed_*/.draft-*"))
            print(f"kill {number + 1}: at steps {progress(killed)}" + ", in a save" * saving)
        steps = f"steps={max(progress(killed)) + 100}"
        subprocess.run([*TRAIN, f"resume={killed}", steps], check=True)
        subprocess.run([*TRAIN, *options, steps, f"out={straight}"], check=True)
        if json.loads((killed / "summary.json").read_text())["compiled"] != arguments.compile:
            sys.exit("The run fell back to the eager path, so the cache is damaged.")
        if any(outcome(killed, seed) != outcome(straight, seed) for seed in SEEDS):
            sys.exit("The killed run's numbers differ from those of a run that was left alone.")
    print(f"After {arguments.kills} kills, the parameters and the logs are identical.")


if __name__ == "__main__":
    main()
