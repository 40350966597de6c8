"""Step sizes and the entropy bonus as functions of the step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

Schedule = Callable[[int], float]
"""Maps the step to a factor on the value that the agent started with."""

SCHEDULE_EVERY = 200
SHAPES = ("linear", "cosine", "exponential")


@dataclass(frozen=True)
class Decay:
    """Goes from 1 to `final` over `steps` steps, and stays there."""

    final: float
    steps: int
    shape: str = "linear"

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise ValueError(f"A schedule has no shape {self.shape!r}. Use {', '.join(SHAPES)}.")
        if not self.steps > 0:
            raise ValueError(f"A schedule needs a positive number of steps, not {self.steps}.")
        if not 0 <= self.final < math.inf:
            raise ValueError(f"A schedule's final factor must be 0 or more, not {self.final}.")
        if self.shape == "exponential" and self.final == 0:
            raise ValueError("An exponential schedule never reaches 0. End at, say, 0.01.")

    def __call__(self, step: int) -> float:
        done = min(step / self.steps, 1.0)
        if self.shape == "exponential":
            return self.final**done
        if self.shape == "cosine":
            done = (1 - math.cos(math.pi * done)) / 2
        return (1 - done) + done * self.final
