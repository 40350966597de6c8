"""Policies: a network, and the distribution over actions that its outputs define."""

from torchpg.policies.base import Policy
from torchpg.policies.bernoulli import BernoulliPolicy
from torchpg.policies.choice import PolicyOptions
from torchpg.policies.gaussian import GaussianPolicy
from torchpg.policies.scores import check_score, gaussian_score, softmax_score
from torchpg.policies.softmax import SoftmaxPolicy

__all__ = [
    "BernoulliPolicy",
    "GaussianPolicy",
    "Policy",
    "PolicyOptions",
    "SoftmaxPolicy",
    "check_score",
    "gaussian_score",
    "softmax_score",
]
