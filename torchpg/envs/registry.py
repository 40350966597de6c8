"""The `torchpg/...` ids."""

from collections.abc import Callable

import gymnasium as gym

from torchpg.envs import textbook
from torchpg.envs.swing_up import SwingUp
from torchpg.envs.tensor import TensorEnv, TensorTask

TASKS: dict[str, Callable[[], TensorTask]] = {
    "AccessControl": textbook.access_control,
    "ShortCorridor": textbook.short_corridor,
    "RiverSwim": textbook.river_swim,
    "TwoLoops": textbook.two_loops,
    "BoyanChain": textbook.boyan_chain,
    "RandomWalk": textbook.random_walk,
    "SwingUp": SwingUp,
}


def make_env(name: str, render_mode: str | None = None) -> TensorEnv:
    """The Gymnasium form of the reference task called `name`."""
    if render_mode is not None:
        raise ValueError(
            f"render_mode={render_mode!r} was asked for, but torchpg/{name}-v0 has no picture "
            "to draw. Leave render_mode unset."
        )
    return TensorEnv(TASKS[name]())


def register_envs() -> None:
    """Register every id, none of them with a time limit."""
    gym.register("torchpg/Pendulum-v0", "torchpg.envs.pendulum:ContinuingPendulum")
    for name in TASKS:
        gym.register(f"torchpg/{name}-v0", f"{__name__}:make_env", kwargs={"name": name})
