"""What runs at the end of each logging window."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torchpg.agent import Agent
from torchpg.training.tally import Row

Callback = Callable[[Agent, Row], bool | None]
"""Gets the agent and the window's row of metrics.csv, and returns True to end the run.

If it has `state_dict` and `load_state_dict`, its state goes into the checkpoint.
"""


def reward_metric(continuing: bool) -> str:
    return "reward_per_step" if continuing else "return"


@dataclass
class StopAtReward:
    """Ends the run once `metric` has reached `target` in `windows` windows in a row.

    Windows without a value, such as those in which no episode ended, are passed over. Training
    fills in a `metric` of None: the return, or on a continuing task the reward per step.
    """

    target: float
    metric: str | None = None
    windows: int = 3
    streak: int = field(default=0, init=False)

    def __call__(self, agent: Agent, metrics: Row) -> bool:
        metric = self.metric or "return"
        if metric not in metrics:
            raise ValueError(f"There is no metric {metric!r}. Use {', '.join(metrics)}.")
        if metrics[metric] is not None:
            self.streak = self.streak + 1 if metrics[metric] >= self.target else 0
        return self.streak >= self.windows

    def state_dict(self) -> dict[str, Any]:
        return {"streak": self.streak}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.streak = state["streak"]
