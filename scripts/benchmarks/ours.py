"""torchpg's contenders. Both ways in are described by the command line's keys."""

import json
import runpy
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from bursts import CHUNK, LSTD_OPTIONS, Burst, feed_transitions, interact, timed
from processes import TRAIN, arguments

import torchpg
from torchpg.cli import options
from torchpg.training.environment import is_continuing, make_environment

FIRST_STEPS = 500


def command_line(keys: dict[str, Any]) -> Burst:
    """Each burst is a new run of the training script, which reports its own speed.

    The script runs in this process, so Python and PyTorch start only once.
    """
    main = runpy.run_path(str(TRAIN))["main"]

    def train(steps: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            given = arguments({**keys, "steps": steps, "out": folder})
            if main(["train", *given]):
                raise RuntimeError(f"train.py {' '.join(given)} failed.")
            return json.loads(Path(folder, "summary.json").read_bytes())["steps_per_second"]

    fastest = train(FIRST_STEPS)

    def burst(seconds: float) -> float:
        nonlocal fastest
        while True:
            steps = max(CHUNK, round(fastest * seconds))
            speed = train(steps)
            fastest = max(fastest, speed)
            if steps / speed >= seconds / 2:  # A shorter run only served to size this one.
                return speed

    return burst


def make_agent(keys: dict[str, Any], env: gym.Env, seed: int = 0) -> torchpg.Agent:
    parts = {}
    for group in ("algo", "critic", "model", "optimizer"):
        given = {k.partition(".")[2]: v for k, v in keys.items() if k.startswith(f"{group}.")}
        if given or group in keys:
            parts[group] = options.build(
                group, options.settle(group, given | {"name": keys[group]})
            )
    agent = torchpg.Agent(
        env.observation_space,
        env.action_space,
        objective=torchpg.Average() if is_continuing(env) else torchpg.Discounted(),
        normalize=keys.get("normalize", True),
        seed=seed,
        **parts,
    )
    agent.warmup()
    return agent


def own_loop(keys: dict[str, Any]) -> Burst:
    env = make_environment(keys["env"])
    return timed(interact(env, make_agent(keys, env)))


def lstd(features: int) -> Burst:
    return timed(feed_transitions(torchpg.LSTD(features, **LSTD_OPTIONS).update, features))


def latency(env: str, seconds: float) -> dict[str, float]:
    """Microseconds for the default agent's `act` plus `update`, and for one pass over its state."""
    world = make_environment(env)
    agent = make_agent({}, world)
    observation, _ = world.reset(seed=0)
    clock, times = time.perf_counter, []
    deadline = clock() + seconds
    while (started := clock()) < deadline:
        action = agent.act(observation)
        acted = clock()
        observation, reward, terminated, truncated, _ = world.step(action)
        stepped = clock()
        agent.update(reward, observation, terminated, truncated)
        times.append(clock() - stepped + acted - started)
        if terminated or truncated:
            observation, _ = world.reset()
    median, tail = 1e6 * np.percentile(times, [50, 99])
    # The bounded rule keeps a weight, a trace and a maximum for each parameter.
    size = 3 * sum(trace.numel() for trace in agent.traces.values())
    return {"median": median, "p99": tail, "pass": 1e6 / _passes_per_second(size)}


def _passes_per_second(size: int) -> float:
    """Of the cheapest loop that reads and writes `size` floats, aligned to cache lines."""
    memory = np.ones(size + 16, np.float32)
    state = memory[-memory.ctypes.data % 64 // 4 :][:size]
    burst = timed(lambda: np.negative(state, out=state), 1)
    return max(burst(0.05) for _ in range(5))
