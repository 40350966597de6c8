"""Reference tasks, tasks written in tensors, and the wrapper that makes a task endless.

Importing this package registers the `torchpg/...` ids with Gymnasium.
"""

from torchpg.envs.continuing import Continuing
from torchpg.envs.falls import EndOnTilt
from torchpg.envs.finite import FiniteTask, Outcome
from torchpg.envs.registry import register_envs
from torchpg.envs.swing_up import SwingUp
from torchpg.envs.tensor import TensorEnv, TensorTask

__all__ = ["Continuing", "EndOnTilt", "FiniteTask", "Outcome", "SwingUp", "TensorEnv", "TensorTask"]

register_envs()
