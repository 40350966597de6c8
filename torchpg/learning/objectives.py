"""What is maximised, and the errors and returns that follow from it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torchpg.options import check_number


@dataclass
class Discounted:
    """J = v(s₀). `centering` subtracts a running R̄, of step size `rate`, on a continuing task."""

    gamma: float = 0.99
    centering: bool = False
    rate: float | None = None

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma, high=1)
        check_number("average_rate", self.rate, high=1)


@dataclass
class Average:
    """r(π), the reward per step. `rate` is α₁, the step size of its estimate R̄."""

    rate: float | None = None
    gamma = 1.0
    centering = True

    def __post_init__(self) -> None:
        check_number("average_rate", self.rate, high=1)


Objective = Discounted | Average


def td_error(reward: Tensor, value: Tensor, next_value: Tensor, discount: Tensor) -> Tensor:
    """δ = R + γ·v(S′) − v(S). `discount` is zero at a termination, and γ at a truncation."""
    return reward + discount * next_value - value


def lambda_returns(rewards: Tensor, next_values: Tensor, discounts: Tensor, lam: float) -> Tensor:
    """G_t = R_t + γ_t·((1 − λ)·v(S′_t) + λ·G_{t+1}), cut after the last step. All are [steps]."""
    returns = [next_values[-1]]
    for t in reversed(range(len(rewards))):
        returns.append(rewards[t] + discounts[t] * ((1 - lam) * next_values[t] + lam * returns[-1]))
    return torch.stack(returns[:0:-1])
