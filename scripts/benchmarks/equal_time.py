"""Other widths and step rules beside the default agent, with the same seconds on one core each.

A score is the mean return over the last tenth of the steps that the time allowed. Compiling is not
timed. This is a way to choose defaults, so its seeds are not those of the published results.
"""

import argparse
import time
from statistics import fmean
from typing import Any

import gymnasium as gym
import torch
from processes import CORES, pin
from table import hardware, print_header, print_line

import torchpg

SECONDS = {"CartPole-v1": 4, "Pendulum-v1": 6, "LunarLander-v3": 25, "HalfCheetah-v5": 35}
AGENTS: dict[str, dict[str, Any]] = {
    "Default": {},
    "2×64": {"model": torchpg.MLP([64, 64])},
    "2×256": {"model": torchpg.MLP([256, 256])},
    "`intentional`": {"optimizer": torchpg.Intentional()},
    "`obgd`": {"optimizer": torchpg.ObGD()},
}


def score(name: str, options: dict[str, Any], seed: int, seconds: float) -> float:
    with gym.make(name) as env:
        agent = torchpg.Agent(env.observation_space, env.action_space, seed=seed, **options)
        agent.warmup()
        end = time.perf_counter() + seconds
        callbacks = [lambda *_: time.perf_counter() > end]
        history = torchpg.train(env, agent, steps=10**9, log_every=1_000, callbacks=callbacks)
    return history.summary["return"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", choices=SECONDS, default=list(SECONDS))
    parser.add_argument("--seeds", metavar="SEED", nargs="+", type=int, default=[100, 101, 102])
    parser.add_argument("--core", metavar="K", type=int, default=CORES[0])
    options = parser.parse_args()
    pin(options.core)
    torch.set_num_threads(1)
    print_header(["Task", "Seconds", *AGENTS])
    for name in options.envs:
        cells = []
        for agent in AGENTS.values():
            scores = [score(name, agent, seed, SECONDS[name]) for seed in options.seeds]
            cells.append(f"{fmean(scores):,.0f} ({'; '.join(f'{x:,.0f}' for x in scores)})")
        print_line([name, str(SECONDS[name]), *cells])
    print(f"\n{hardware(options.core)}")


if __name__ == "__main__":
    main()
