"""The default agent in plain eager PyTorch, written with care.

The graph of `act` is kept for `update`, one backward pass serves both networks, the rule works on
one flat vector, and the normalisers are NumPy.
"""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from bursts import Burst, interact, timed
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from torchpg.training.environment import make_environment

GAMMA, LAM, WIDTH, CHANNELS = 0.99, 0.8, 128, 16


def make_network(shape: tuple[int, ...], outputs: int) -> nn.Module:
    def block(*layers: nn.Module, size: int) -> list[nn.Module]:
        return [*layers, nn.LayerNorm(size, elementwise_affine=False), nn.LeakyReLU()]

    if len(shape) == 3:
        size = CHANNELS * (shape[0] - 2) * (shape[1] - 2)
        first = block(nn.Conv2d(shape[2], CHANNELS, 3), nn.Flatten(0), size=size)
    else:
        size = WIDTH
        first = block(nn.Linear(shape[0], WIDTH), size=WIDTH)
    second = block(nn.Linear(size, WIDTH), size=WIDTH)
    return nn.Sequential(*first, *second, nn.Linear(WIDTH, outputs))


class Moments:
    def __init__(self) -> None:
        self.count, self.mean, self.variance, self.deviation = 0, 0.0, 0.0, 1.0

    def observe(self, x: Any) -> None:
        self.count += 1
        before = x - self.mean
        self.mean += before / self.count
        self.variance += (before * (x - self.mean) - self.variance) / self.count
        if self.count > 1:
            self.deviation = (self.variance + 1e-8) ** 0.5


class Agent:
    def __init__(self, env: gym.Env) -> None:
        self.space, shape = env.action_space, env.observation_space.shape
        self.discrete = isinstance(self.space, gym.spaces.Discrete)
        outputs = int(self.space.n) if self.discrete else 2 * self.space.shape[0]
        self.actor, self.critic = make_network(shape, outputs), make_network(shape, 1)
        self.parameters = [*self.actor.parameters(), *self.critic.parameters()]
        self.weights = parameters_to_vector(self.parameters).detach()
        vector_to_parameters(self.weights, self.parameters)
        self.rates = torch.full_like(self.weights, 3e-4 if self.discrete else 2e-4)
        self.rates[: sum(p.numel() for p in self.actor.parameters())] = 1e-4
        self.trace, self.peak, self.raw, self.scratch = torch.zeros(4, len(self.weights))
        self.seen, self.returns, self.running = Moments(), Moments(), 0.0

    def encode(self, observation: np.ndarray) -> Tensor:
        x = torch.from_numpy((observation - self.seen.mean) / self.seen.deviation).float()
        return x.permute(2, 0, 1) if x.ndim == 3 else x

    def act(self, observation: np.ndarray) -> Any:
        self.x = self.encode(observation)
        out = self.actor(self.x)
        if self.discrete:
            log_p = out.log_softmax(0)
            p = log_p.exp()
            action = int(torch.multinomial(p, 1))
            self.log_prob, self.entropy = log_p[action], -p.dot(log_p)
            return action
        mean, std = out.chunk(2)
        std = functional.softplus(std)
        sample = torch.normal(mean.detach(), std.detach())
        self.entropy = std.log().sum()
        self.log_prob = -0.5 * ((sample - mean) / std).square().sum() - self.entropy
        return sample.numpy().clip(self.space.low, self.space.high)

    def update(
        self, reward: float, observation: np.ndarray, terminated: bool, truncated: bool
    ) -> None:
        self.seen.observe(observation)
        self.running = GAMMA * self.running + float(reward)
        self.returns.observe(self.running)
        value = self.critic(self.x)[0]
        with torch.no_grad():
            future = 0.0 if terminated else self.critic(self.encode(observation)).item()
        delta = float(reward) / self.returns.deviation + GAMMA * future - value.item()
        bonus = (0.2 if self.discrete else 0.01) * float(np.sign(delta))
        objective = value + self.log_prob + bonus * self.entropy
        gradients = torch.autograd.grad(objective, self.parameters)
        torch.cat([gradient.reshape(-1) for gradient in gradients], out=self.scratch)
        torch.add(self.scratch, self.trace, alpha=GAMMA * LAM, out=self.trace)
        torch.mul(self.trace, delta, out=self.raw)
        torch.maximum(self.peak.mul_(0.99995), torch.abs(self.raw, out=self.scratch), out=self.peak)
        self.weights.addcdiv_(
            self.raw.mul_(self.rates), torch.add(self.peak, 1e-8, out=self.scratch)
        )
        if terminated or truncated:
            self.trace.zero_()
            self.running = 0.0


def start(env: str) -> Burst:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    world = make_environment(env)
    return timed(interact(world, Agent(world)))
