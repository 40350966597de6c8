"""Rows that are not a race: start-up, memory, latency, and the use of a second core."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from statistics import median
from typing import Any

from processes import CORES, Failed, Worker, empty_caches, run_command
from races import judge
from table import Line, verdict

WARM_SECONDS, COLD_SECONDS, MEGABYTES = 5, 30, 500
SEEDS, SEED_STEPS, TWO_CORE_TARGET = 8, 400_000, 1.8
OTHER_NUMBERS = {"seed": 1, "gamma": 0.9, "algo.lam": 0.5, "optimizer.actor_lr": 3e-4}


def _probe(keys: Mapping[str, Any], variables: Mapping[str, str]) -> tuple[float, float]:
    """The default agent's seconds from the command to its first step, and its peak megabytes."""
    started = time.monotonic()
    printed = run_command({"env": "probe:Probe-v0", "steps": 10_000, **keys}, variables)
    first_step, peak = (
        float(re.findall(rf"{name}=(\S+)", printed)[0]) for name in ("first_step", "peak_bytes")
    )
    return first_step - started, peak / 1e6


def _at_most(work: str, value: float, limit: float, unit: str) -> Line:
    return Line(
        work, f"{value:.3g} {unit}", target=f"≤ {limit} {unit}", met=verdict(value <= limit)
    )


def start_up(repeats: int, seconds: float) -> Iterator[Line]:
    with empty_caches() as variables:
        cold, cold_peak = _probe({}, variables)
        warm, peak = map(median, zip(*[_probe({}, variables) for _ in range(repeats)], strict=True))
        changed, _ = _probe(OTHER_NUMBERS, variables)
    yield _at_most("Start-up, cold cache (one run)", cold, COLD_SECONDS, "s")
    yield _at_most("Start-up, warm cache", warm, WARM_SECONDS, "s")
    yield _at_most("Start-up, new seed, step size, λ and γ (one run)", changed, WARM_SECONDS, "s")
    yield _at_most("Peak resident memory, 2×128", peak, MEGABYTES, "MB")
    yield Line("Peak resident memory, 2×128, cold cache, compiler aside", f"{cold_peak:.0f} MB")


def latency(env: str, repeats: int, seconds: float) -> Iterator[Line]:
    with closing(Worker()) as worker:
        times = worker.run("ours:latency", env=env, seconds=repeats * seconds)
    yield Line(
        f"Latency of `act` + `update`, {env}",
        agent=f"median {times['median']:.1f} µs, p99 {times['p99']:.1f} µs",
        peer=f"one pass over the state: {times['pass']:.1f} µs",
        ratio=f"{times['pass'] / times['median']:.2f}×",
    )


def seeds(repeats: int, seconds: float) -> Iterator[Line]:
    if len(CORES) < 2:
        raise Failed("This row needs two cores, and the process has one.")

    def wall_time(cores: int) -> float:
        started = time.monotonic()
        keys = {"env": "CartPole-v1", "steps": SEED_STEPS, "num_seeds": SEEDS, "workers": cores}
        run_command(keys, cores=CORES[:cores])
        return time.monotonic() - started

    run_command({"env": "CartPole-v1", "steps": 1})  # Neither side should pay for compiling.
    one, two = map(
        median, zip(*[(wall_time(1), wall_time(2)) for _ in range(repeats)], strict=True)
    )
    work = f"{SEEDS} seeds of {SEED_STEPS:,} steps on two cores, CartPole-v1"
    yield judge(
        Line(work, f"{two:.1f} s", peer=f"one core: {one:.1f} s"), one / two, TWO_CORE_TARGET
    )
