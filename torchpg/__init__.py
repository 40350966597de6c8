"""Policy-gradient learning from a stream of experience, compiled to one native call a step."""

import importlib
from typing import Any

from torchpg import envs, exact
from torchpg.agent import Agent, DivergenceError, load
from torchpg.features import RBF, Features, Fourier, Polynomial, SparseMap, Tiles
from torchpg.learning.algorithms import (
    ActorCritic,
    AllActions,
    ForwardView,
    Natural,
    Prediction,
    Reinforce,
)
from torchpg.learning.critics import LSTDCritic
from torchpg.learning.objectives import Average, Discounted, lambda_returns
from torchpg.learning.step_rules import (
    SGD,
    Bounded,
    DefaultRule,
    Intentional,
    ObGD,
    Signal,
    StepRule,
)
from torchpg.lstd import LSTD
from torchpg.networks import MLP, Conv, Linear, MeanAndScale, StateActionLinear
from torchpg.policies import (
    BernoulliPolicy,
    GaussianPolicy,
    Policy,
    PolicyOptions,
    SoftmaxPolicy,
    check_score,
    gaussian_score,
    softmax_score,
)

# Loaded on first use, since they bring in TensorBoard and matplotlib.
_LAZY = {"train": "training", "evaluate": "training", "export": "training", "compare": "reports"}

__all__ = [
    "LSTD", "MLP", "RBF", "SGD", "ActorCritic", "Agent", "AllActions", "Average", "BernoulliPolicy",
    "Bounded", "Conv", "DefaultRule", "Discounted", "DivergenceError", "Features", "ForwardView",
    "Fourier", "GaussianPolicy", "Intentional", "LSTDCritic", "Linear", "MeanAndScale", "Natural",
    "ObGD", "Policy", "PolicyOptions", "Polynomial", "Prediction", "Reinforce", "Signal",
    "SoftmaxPolicy", "SparseMap", "StateActionLinear", "StepRule", "Tiles", "check_score", "envs",
    "exact", "gaussian_score", "lambda_returns", "load", "softmax_score",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'torchpg' has no attribute {name!r}")
    return getattr(importlib.import_module(f"torchpg.{_LAZY[name]}"), name)
