"""The four step-size rules in JAX. Each turns δ and the trace into steps for the weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

Tree = Any
tree = jax.tree.map


class Signal(NamedTuple):
    delta: Array
    trace: Tree
    gradient: Tree
    decay: float
    is_actor: bool


class Rule(NamedTuple):
    init: Callable[[Tree], Tree]
    step: Callable[[Tree, float, Signal], tuple[Tree, Tree]]
    actor_rate: float
    critic_rate: float


def total(function: Callable[..., Array], *trees: Tree) -> Array:
    return sum(leaf.sum() for leaf in jax.tree.leaves(tree(function, *trees)))


def zeros(weights: Tree) -> Tree:
    return tree(jnp.zeros_like, weights)


def sgd(memory: None, rate: float, signal: Signal) -> tuple[Tree, None]:
    return tree(lambda z: rate * signal.delta * z, signal.trace), memory


def bounded(peak: Tree, rate: float, signal: Signal) -> tuple[Tree, Tree]:
    delta, trace = signal.delta, signal.trace
    peak = tree(lambda m, z: jnp.maximum(0.99995 * m, jnp.abs(delta * z)), peak, trace)
    return tree(lambda z, m: rate * delta * z / (m + 1e-8), trace, peak), peak


def obgd(memory: None, rate: float, signal: Signal) -> tuple[Tree, None]:
    caution = 3.0 if signal.is_actor else 2.0
    bound = rate * caution * jnp.maximum(jnp.abs(signal.delta), 1) * total(jnp.abs, signal.trace)
    return sgd(memory, rate / jnp.maximum(1, bound), signal)


def init_intentional(weights: Tree) -> Tree:
    return zeros(weights), jnp.zeros(()), jnp.zeros(()), jnp.ones(()), jnp.zeros(())


def intentional(memory: Tree, rate: float, signal: Signal) -> tuple[Tree, Tree]:
    delta, trace, gradient, decay, is_actor = signal
    squares, count, norm, power, size = memory
    count += 1
    squares = tree(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradient)
    correction = 1 / (1 - 0.999**count)
    scales = tree(lambda v: 1 / (jnp.sqrt(v * correction) + 1e-8), squares)
    norm = decay * norm + (1 - decay) * total(lambda r, g: r * g * g, scales, gradient)
    reach = norm / (1 - decay**count) * total(lambda r, z: r * z * z, scales, trace)
    power = 0.9998 * power + 0.0002 * delta**2
    seen = 1 - 0.9998**count
    limit = 20 * jnp.sqrt(power / seen)
    delta = jnp.clip(delta, -limit, limit)
    if is_actor:
        size = 0.9998 * size + 0.0002 * jnp.abs(delta)
        delta /= jnp.maximum(size / seen, 1e-12)
    factor = rate * delta / jnp.maximum(jnp.sqrt(reach), 1e-8)
    return tree(lambda r, z: factor * r * z, scales, trace), (squares, count, norm, power, size)


RULES = {
    "sgd": Rule(lambda _: None, sgd, 1e-4, 1e-4),
    "bounded": Rule(zeros, bounded, 1e-4, 2e-4),
    "obgd": Rule(lambda _: None, obgd, 1.0, 1.0),
    "intentional": Rule(init_intentional, intentional, 0.05, 0.5),
}
