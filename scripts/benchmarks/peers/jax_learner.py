"""The default agent's step in JAX: actor-critic(λ) on two normalised networks, with any rule."""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from peers.jax_rules import RULES, Signal, Tree, tree, zeros

# XLA compiles a "small" while loop into one native function. Make every loop count as small.
# Left alone it also avoids AVX-512. It reads these flags when the first array is made.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + (
    " --xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"
    " --xla_cpu_prefer_vector_width=512"
)
jax.config.update("jax_cpu_enable_async_dispatch", False)

GAMMA, LAM, AVERAGE_RATE = 0.99, 0.8, 1e-3
Moments = tuple[Array, Array, Array]


def init_network(rng: np.random.Generator, sizes: list[int]) -> Tree:
    layers = []
    for fan_in, fan_out in pairwise(sizes):
        density = min(1.0, 2.7 * (fan_in + fan_out) / (fan_in * fan_out))
        weight = rng.uniform(-1, 1, (fan_in, fan_out)) / fan_in**0.5
        weight *= rng.random(weight.shape) < density
        layers.append((jnp.asarray(weight, jnp.float32), jnp.zeros(fan_out)))
    return layers


def network(layers: Tree, x: Array) -> Array:
    for weight, bias in layers[:-1]:
        x = x @ weight + bias
        x = jax.nn.leaky_relu((x - x.mean()) * jax.lax.rsqrt(x.var() + 1e-5), 0.01)
    return x @ layers[-1][0] + layers[-1][1]


def observe(moments: Moments, x: Array) -> Moments:
    count, mean, variance = moments
    count += 1
    new_mean = mean + (x - mean) / count
    return count, new_mean, variance + ((x - mean) * (x - new_mean) - variance) / count


def make_agent(
    inputs: int, actions: int, discrete: bool, width: int, rule: str, average: bool = False
) -> tuple[Callable[..., Tree], Tree]:
    """A step, which is one update and the next action, and its state, which ends in the action."""
    step_rule = RULES[rule]
    gamma = 1.0 if average else GAMMA
    critic_rate = step_rule.critic_rate * (1.5 if discrete and rule == "bounded" else 1)

    def actor_objective(layers: Tree, x: Array, action: Array, delta: Array) -> Array:
        out = network(layers, x)
        if discrete:
            log_p = jax.nn.log_softmax(out)
            return log_p[action] - 0.2 * jnp.sign(delta) * (jnp.exp(log_p) * log_p).sum()
        mean, std = out[:actions], jax.nn.softplus(out[actions:])
        log_p = -0.5 * ((action - mean) / std) ** 2 - jnp.log(std)
        return (log_p + 0.01 * jnp.sign(delta) * jnp.log(std)).sum()

    def learn(learner: Tree, gradient: Tree, delta: Array, kept: Array, is_actor: bool) -> Tree:
        weights, trace, memory = learner
        # Clearing the traces one step late saves a pass over them.
        trace = tree(lambda z, g: gamma * LAM * kept * z + g, trace, gradient)
        rate = step_rule.actor_rate if is_actor else critic_rate
        signal = Signal(delta, trace, gradient, gamma * LAM, is_actor)
        steps, memory = step_rule.step(memory, rate, signal)
        return tree(jnp.add, weights, steps), trace, memory

    def step(
        state: Tree, final: Array, start: Array, noise: Array, reward: Array, alive: Any, keep: Any
    ) -> Tree:
        actor, critic, seen, returns, running, gain, x, kept, action = state
        seen = observe(seen, final)
        final, start = ((o - seen[1]) * jax.lax.rsqrt(seen[2] + 1e-8) for o in (final, start))
        reward = reward - gain if average else reward
        running = GAMMA * running + reward
        returns = observe(returns, running)
        scale = jnp.where(returns[0] > 1, jnp.sqrt(returns[2] + 1e-8), 1.0)
        value, value_gradient = jax.value_and_grad(lambda w: network(w, x)[0])(critic[0])
        delta = reward / scale + gamma * alive * network(critic[0], final)[0] - value
        gain = gain + AVERAGE_RATE * delta * scale if average else gain
        score = jax.grad(actor_objective)(actor[0], x, action, delta)
        actor = learn(actor, score, delta, kept, is_actor=True)
        critic = learn(critic, value_gradient, delta, kept, is_actor=False)
        out = network(actor[0], start)
        if discrete:
            action = jnp.argmax(out + noise)
        else:
            action = out[:actions] + jax.nn.softplus(out[actions:]) * noise
        return actor, critic, seen, returns, keep * running, gain, start, keep, action

    rng = np.random.default_rng(0)

    def learner(outputs: int) -> Tree:
        weights = init_network(rng, [inputs, width, width, outputs])
        return weights, zeros(weights), step_rule.init(weights)

    def moments(shape: tuple[int, ...]) -> Moments:
        return jnp.zeros(()), jnp.zeros(shape), jnp.ones(shape)

    learners = learner(actions if discrete else 2 * actions), learner(1)
    statistics = moments((inputs,)), moments(()), jnp.zeros(()), jnp.zeros(()) if average else None
    action = jnp.zeros((), jnp.int32) if discrete else jnp.zeros(actions)
    return step, (*learners, *statistics, jnp.zeros(inputs), jnp.ones(()), action)
