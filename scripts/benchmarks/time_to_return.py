"""Wall time to a fixed return: the default agent beside Stable-Baselines3's PPO, on one core each.

The clock runs from building the agent (ours from a warm cache; imports are not timed) until the
mean of the last ten training episodes reaches the goal. PPO has RL Baselines3 Zoo's settings.
"""

import argparse
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from statistics import fmean, median
from typing import Any, NamedTuple

import gymnasium as gym
from bursts import interact
from processes import CORES, Worker, pin
from table import BLANK, hardware, print_header, print_line, verdict

GOALS = {"CartPole-v1": 475, "Pendulum-v1": -250, "HalfCheetah-v5": 2000}
EPISODES = 10
TARGET = 0.5


class Outcome(NamedTuple):
    reached: bool
    seconds: float
    steps: int
    recent: float


class Finished(Exception):
    """Raised through the learner's loop, to stop it at once."""


class Referee:
    """Follows the episodes of all of one learner's environments."""

    def __init__(self, goal: float, cap: float) -> None:
        self.goal, self.cap = goal, cap
        self.returns: deque[float] = deque(maxlen=EPISODES)
        self.steps = 0
        self.started = time.perf_counter()

    def outcome(self) -> Outcome:
        recent = fmean(self.returns) if self.returns else math.nan
        seconds = time.perf_counter() - self.started
        reached = len(self.returns) == EPISODES and recent >= self.goal and seconds <= self.cap
        return Outcome(reached, seconds, self.steps, recent)

    def count(self, total: float, length: int) -> None:
        self.returns.append(total)
        self.steps += length
        outcome = self.outcome()
        if outcome.reached or outcome.seconds > self.cap:
            raise Finished


class Watched(gym.Wrapper):
    def __init__(self, env: gym.Env, referee: Referee) -> None:
        super().__init__(env)
        self.referee, self.total, self.length = referee, 0.0, 0

    def step(self, action: Any) -> Any:
        _, reward, terminated, truncated, _ = result = self.env.step(action)
        self.total += float(reward)
        self.length += 1
        if terminated or truncated:
            self.referee.count(self.total, self.length)
            self.total, self.length = 0.0, 0
        return result


def train_ours(name: str, make: Callable[[], gym.Env], seed: int) -> None:
    env = make()
    advance = interact(env, import_module("ours").make_agent({}, env, seed), seed)
    while True:
        advance()


def attempt(learner: str, name: str, seed: int, cap: float) -> Outcome:
    from torchpg.training.environment import make_environment

    train = import_module("peers.stable_baselines").train_ppo if learner == "PPO" else train_ours
    referee = Referee(GOALS[name], cap)
    with suppress(Finished):
        train(name, lambda: Watched(make_environment(name), referee), seed)
    return referee.outcome()


def in_own_process(learner: str, name: str, seed: int, cap: float) -> Outcome:
    with closing(Worker()) as worker:
        return worker.run("time_to_return:attempt", learner=learner, name=name, seed=seed, cap=cap)


def describe(outcome: Outcome) -> str:
    effort = f"{outcome.seconds:.1f} s, {outcome.steps:,} steps"
    return effort if outcome.reached else f"not reached: {outcome.recent:,.0f} after {effort}"


def conclude(ours: list[Outcome], ppo: list[Outcome]) -> list[str]:
    """A seed that did not reach the goal took longer than it ran, so a median may be a bound."""
    low, high = (
        [median(o.seconds if o.reached else missed(o) for o in side) for side in (ours, ppo)]
        for missed in (lambda outcome: outcome.seconds, lambda _: math.inf)
    )
    cells = [f"{'over ' * (a < b)}{a:.1f} s" for a, b in zip(low, high, strict=True)]
    least, most = low[0] / high[1], high[0] / low[1]
    if most < math.inf:
        ratio = f"{'under ' * (least < most)}{most:.2f}"
    else:
        ratio = f"over {least:.2f}" if least else BLANK
    return [*cells, ratio, "unknown" if least <= TARGET < most else verdict(most <= TARGET)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", choices=GOALS, default=list(GOALS))
    parser.add_argument("--seeds", metavar="SEED", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cap", metavar="S", type=float, default=600, help="seconds an attempt")
    parser.add_argument("--core", metavar="K", type=int, default=CORES[0])
    options = parser.parse_args()
    pin(options.core)
    print_header(["Task", "Goal", "Seed", "torchpg", "PPO", "Time ratio", f"At most {TARGET}"])
    for name in options.envs:
        task, ours, ppo = [name, f"{GOALS[name]:,}"], [], []
        in_own_process("torchpg", name, 0, cap=0)  # Fills the cache.
        for seed in options.seeds:
            ours.append(in_own_process("torchpg", name, seed, options.cap))
            ppo.append(in_own_process("PPO", name, seed, options.cap))
            print_line([*task, str(seed), describe(ours[-1]), describe(ppo[-1]), BLANK, BLANK])
        print_line([*task, "median", *conclude(ours, ppo)])
    print(f"\nEach attempt was stopped after {options.cap:g} s.\n\n{hardware(options.core)}")


if __name__ == "__main__":
    main()
