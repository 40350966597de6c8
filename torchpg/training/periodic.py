"""Evaluation during training."""

from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np

from torchpg.agent import Agent
from torchpg.checkpoint import read
from torchpg.training.continuity import global_streams, set_global_streams
from torchpg.training.evaluation import evaluate
from torchpg.training.tally import Row


@dataclass
class PeriodicEvaluation:
    """Evaluates on `env`, a copy of the task, every `every` steps, and keeps the best agent."""

    env: gym.Env
    every: int
    episodes: int | None = None
    steps: int | None = None
    greedy: bool = False

    def __post_init__(self) -> None:
        if self.episodes is not None and self.steps is not None:
            raise ValueError("An evaluation takes episodes or steps, not both.")
        if not self.every >= 1:
            raise ValueError(f"Evaluations must be at least one step apart, not {self.every}.")
        self.every = int(self.every)

    def run(self, agent: Agent, step: int, seed: int, action_mask: bool, best: Path) -> Row:
        streams = global_streams()
        result = evaluate(
            self.env,
            agent,
            episodes=self.episodes,
            steps=self.steps,
            greedy=self.greedy,
            # The same starts each time make scores comparable, and they are not training's.
            seed=int(np.random.SeedSequence(seed).generate_state(1)[0]),
            action_mask=action_mask,
        )
        set_global_streams(streams)
        if not best.exists() or result.mean > read(best)["extra"]["score"]:
            agent.save(best, extra={"score": result.mean, "step": step})
        mean_return = float(np.mean(result.returns)) if result.returns else None
        return {"step": step, "reward_per_step": result.reward_per_step, "return": mean_return}
