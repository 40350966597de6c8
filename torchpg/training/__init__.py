"""Running an agent in an environment: the loop, its logs and checkpoints, evaluation and export."""

from torchpg.training.callbacks import Callback, StopAtReward
from torchpg.training.evaluation import Evaluation, evaluate
from torchpg.training.exporting import export
from torchpg.training.history import History, train
from torchpg.training.loop import TrainingError
from torchpg.training.periodic import PeriodicEvaluation
from torchpg.training.schedules import Decay, Schedule

__all__ = [
    "Callback",
    "Decay",
    "Evaluation",
    "History",
    "PeriodicEvaluation",
    "Schedule",
    "StopAtReward",
    "TrainingError",
    "evaluate",
    "export",
    "train",
]
