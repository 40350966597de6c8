"""The typed configuration of each command."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore

from torchpg.cli import options
from torchpg.training import Decay, StopAtReward
from torchpg.training.loop import CHECKPOINT_SECONDS

DEFAULT_STEPS = 200_000
Count = int | float  # Hydra reads 1e6 as a float.


@dataclass
class ScheduleConfig:
    """Each of the first three is the factor that its value ends at."""

    actor_lr: float | None = None
    critic_lr: float | None = None
    entropy: float | None = None
    shape: str = Decay.shape
    steps: Count | None = None


@dataclass
class EvaluationConfig:
    every: Count | None = None
    episodes: Count | None = None
    steps: Count | None = None
    greedy: bool = False


@dataclass
class StopConfig:
    target: float | None = None
    metric: str | None = None
    windows: Count = StopAtReward.windows


@dataclass
class TrainConfig:
    env: str = "torchpg/Pendulum-v0"
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    wrappers: list[Any] = field(default_factory=list)
    max_episode_steps: Count | None = None
    continuing: bool | None = None
    termination_reward: float | None = None
    action_mask: bool = False

    objective: str = "auto"
    gamma: float | None = None
    centering: bool = False
    average_rate: float | None = None
    algo: Any = None
    critic: Any = None
    model: Any = None
    optimizer: Any = None
    policy: Any = None
    normalize: bool = True
    start_from: str | None = None

    steps: Count | None = None
    episodes: Count | None = None
    stop: StopConfig = field(default_factory=StopConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
    evaluation: EvaluationConfig = field(default_factory=EvaluationConfig)

    seed: Count = 0
    num_seeds: Count = 1
    workers: Count | None = None
    out: str | None = None
    resume: str | None = None
    compile: bool = True
    log_every: Count | None = None
    log_exact: bool = True
    log_gradient: bool = False
    checkpoint_seconds: float = CHECKPOINT_SECONDS


@dataclass
class SavedConfig:
    """Which agents of which run."""

    run: str | None = None
    seed: int | None = None
    best: bool = False
    out: str | None = None


@dataclass
class EvaluateConfig(SavedConfig):
    episodes: Count | None = None
    steps: Count | None = None
    greedy: bool = False
    video: bool = False
    env: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    env_seed: int = 1_000_000
    max_episode_steps: Count | None = None


@dataclass
class ExportConfig(SavedConfig):
    format: str | None = None
    masked: bool | None = None


@dataclass
class CompareConfig:
    runs: Any = None
    out: str = "report"
    metric: str | None = None
    x: str = "step"
    labels: list[str] | None = None


SCHEMAS = {
    "train": TrainConfig,
    "evaluate": EvaluateConfig,
    "compare": CompareConfig,
    "export": ExportConfig,
}


def register() -> None:
    store = ConfigStore.instance()
    for command, schema in SCHEMAS.items():
        store.store(name=f"{command}_schema", node=schema)
    for group, choices in options.GROUPS.items():
        for name in choices:
            store.store(group=group, name=name, node=options.node(group, name))
