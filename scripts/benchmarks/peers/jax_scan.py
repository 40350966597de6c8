"""Average-reward actor-critic(λ) and the swing-up, both in JAX, in one `lax.scan`."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from bursts import Burst, timed
from jax import Array

from peers.jax_learner import make_agent
from peers.jax_rules import Tree

STEPS = 5000
MAX_SPEED = 78.54
START = (math.pi / 2, 0.0)
TILINGS, TILES, LAM = 10, 10, 0.5
UNCHECKED = {"mode": "promise_in_bounds", "unique_indices": True}
Step = Callable[[Tree, Array], tuple[Tree, Array]]


def swing(state: Array, torque: Array) -> tuple[Array, Array]:
    angle, speed = state
    speed = 0.99 * speed + 9.8 * jnp.sin(angle) + jnp.clip(torque, -2, 2)
    speed = jnp.clip(speed, -MAX_SPEED, MAX_SPEED)
    angle += 0.01 * speed
    angle -= math.tau * jnp.round(angle / math.tau)
    return jnp.stack([angle, speed]), jnp.cos(angle)


def network_agent(width: int) -> tuple[Step, Tree]:
    learn, agent = make_agent(2, 1, discrete=False, width=width, rule="bounded", average=True)

    def step(carry: Tree, noise: Array) -> tuple[Tree, Array]:
        agent, state = carry
        state, reward = swing(state, agent[-1][0])
        return (learn(agent, state, state, noise, reward, 1.0, jnp.ones(())), state), reward

    return step, (agent, jnp.array(START))


def active_tiles(state: Array) -> Array:
    """One index a tiling, and the bias's. The table is small enough to need no hashing."""
    side, tiling = TILES + 1, np.arange(TILINGS)
    offsets = np.outer(tiling, [1, 3]) % TILINGS / TILINGS
    scaled = (state / np.array([math.pi, MAX_SPEED]) + 1) * (TILES / 2)
    cells = (scaled + offsets).astype(jnp.int32)
    return jnp.append((tiling * side + cells[:, 0]) * side + cells[:, 1], TILINGS * side**2)


def tile_agent() -> tuple[Step, Tree]:
    """The table's rows are v, μ and log σ. At this size dense traces beat a ring of sparse ones."""
    rates = np.array([[0.1], [0.05], [0.05]], np.float32) / (TILINGS + 1)

    def step(carry: Tree, noise: Array) -> tuple[Tree, Array]:
        table, trace, gain, state, tiles = carry
        value, mean, log_std = table.at[:, tiles].get(**UNCHECKED).sum(axis=1)
        std = 0.3 * jnp.exp(log_std)
        state, reward = swing(state, mean + std * noise)
        next_tiles = active_tiles(state)
        delta = reward - gain + table.at[0, next_tiles].get(**UNCHECKED).sum() - value
        # The scores are times σ², as the task's authors have them.
        gradient = jnp.stack([1.0, noise * std, (noise**2 - 1) * std**2])
        trace = (LAM * trace).at[:, tiles].add(gradient[:, None], **UNCHECKED)
        table += delta * rates * trace
        return (table, trace, gain + 0.01 * delta, state, next_tiles), reward

    size = 16 * math.ceil((TILINGS * (TILES + 1) ** 2 + 1) / 16)  # Whole vector registers.
    table, trace, state = jnp.zeros((3, size)), jnp.zeros((3, size)), jnp.array(START)
    return step, (table, trace, jnp.zeros(()), state, active_tiles(state))


def make_loop(step: Step, carry: Tree) -> Callable[[], float]:
    """A function that takes STEPS steps and returns their mean reward."""
    rng = np.random.default_rng(0)
    scan = jax.jit(lambda carry, noise: jax.lax.scan(step, carry, noise), donate_argnums=0)

    def advance() -> float:
        nonlocal carry
        carry, rewards = scan(carry, rng.standard_normal(STEPS, np.float32))
        return float(np.asarray(rewards).mean())

    return advance


def start(width: int | None = None) -> Burst:
    """Networks of two hidden layers of `width`, or tiles if there is none."""
    return timed(make_loop(*(network_agent(width) if width else tile_agent())), STEPS)
