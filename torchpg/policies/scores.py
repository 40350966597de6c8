"""Closed-form scores ψ = ∇θ log π(A|S), and the check of autograd against them."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from torchpg.policies.base import Policy
from torchpg.policies.choice import PolicyOptions
from torchpg.policies.softmax import SoftmaxPolicy


def softmax_score(theta: Tensor, features: Tensor, action: int) -> Tensor:
    """ψ = φ(s,a) − Σ_b π(b|s)·φ(s,b), for preferences θᵀφ(s,a). `features` is [actions, d]."""
    return features[action] - (features @ theta).softmax(0) @ features


def gaussian_score(
    theta_mean: Tensor,
    theta_std: Tensor,
    mean_features: Tensor,
    std_features: Tensor,
    action: Tensor,
) -> tuple[Tensor, Tensor]:
    """ψ_μ = (a − μ)·φ_μ/σ² and ψ_σ = ((a − μ)²/σ² − 1)·φ_σ, for μ = θ_μᵀφ_μ, σ = exp(θ_σᵀφ_σ).

    Each θ is [d] for one action, or [actions, d].
    """
    std = (theta_std @ std_features).exp()
    error = (action - theta_mean @ mean_features) / std
    return (error / std)[..., None] * mean_features, (error.square() - 1)[..., None] * std_features


def check_score(
    policy: nn.Module,
    observation: Any,
    action_space: Space | None = None,
    tolerance: float = 1e-8,
) -> float:
    """The largest gap between autograd's ∇log π and the closed form, over some sampled actions.

    The closed form holds at the network's outputs, and the chain rule gives the rest. It runs on
    a float64 copy. `observation` is the network's input, without the batch dimension. A plain
    module gets the head for `action_space`, or else a softmax. A gap above `tolerance`, relative
    to the score's size, raises AssertionError.
    """
    policy = copy.deepcopy(policy)
    if not isinstance(policy, Policy):
        plain = action_space is None
        policy = SoftmaxPolicy(policy) if plain else PolicyOptions().build(action_space, policy)  # type: ignore[arg-type]
    if action_space is not None:
        policy.bind(action_space)
    parameters = list(policy.double().requires_grad_().parameters())
    x = torch.atleast_1d(torch.as_tensor(observation).double())

    def gradient(scalar: Tensor) -> Tensor:
        parts = torch.autograd.grad(scalar, parameters, retain_graph=True, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    gap = size = 0.0
    with torch.enable_grad():
        output = policy(x[None]).reshape(-1)
        for noise in torch.from_numpy(policy.noise(np.random.default_rng(0), 8, len(output))):
            action = policy.sample(output, noise).detach()
            automatic = gradient(policy.log_prob(output, action))
            closed = gradient(output @ policy.output_score(output, action).detach())
            gap = float(np.maximum(gap, (automatic - closed).abs().max().item()))
            size = max(size, closed.abs().max().item())
    if not gap <= tolerance * max(size, 1):
        raise AssertionError(f"Autograd's score differs from the closed form by {gap:.3g}.")
    return gap
