"""`env=probe:Probe-v0` is CartPole, and prints when training began and the memory that it took."""

import atexit
import re
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv


class Probe(CartPoleEnv):
    stepped = False

    def step(self, action: Any) -> Any:
        if not self.stepped:
            self.stepped = True
            print(f"first_step={time.monotonic()}")
        return super().step(action)


@atexit.register
def print_peak_memory() -> None:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(f"peak_bytes={1024 * int(kibibytes)}")


gym.register("Probe-v0", Probe, max_episode_steps=500)
