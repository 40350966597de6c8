"""What is measured, against what, and the targets."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import costs
from races import Contender, Peer, Race
from table import Line

Row = Callable[[int, float], Iterator[Line]]
"""Measures, given the number of bursts and the seconds of each."""
Keys = dict[str, Any]

CARTPOLE, CHEETAH, BREAKOUT = "CartPole-v1", "HalfCheetah-v5", "MinAtar/Breakout-v1"
PENDULUM, SWING_UP = "torchpg/Pendulum-v0", "torchpg/SwingUp-v0"
OPT_IN = "seeds"
TILINGS, LAM = 10, 0.5
# Ten tilings of 7³ make 3,430 features, so MushroomRL's dense vectors are no longer than 2¹².
COARSE = 7


def command_line(keys: Keys, compiler: bool = True) -> Contender:
    return Contender("ours:command_line", {"keys": keys}, compiler)


def race(work: str, keys: Keys, *peers: Peer, compiler: bool = True, held: bool = False) -> Row:
    agent = Contender("ours:own_loop", {"keys": keys}, compiler)
    return Race(work, command_line(keys, compiler), agent, peers, holds_own_loop=held).measure


def jax(env: str, target: float | None, width: int = 128, rule: str = "bounded") -> Peer:
    options = {"env": env, "width": width, "rule": rule}
    return Peer("JAX", Contender("peers.jax_agent:start", options), target, large=width >= 512)


def eager(env: str, target: float) -> Peer:
    return Peer("eager PyTorch", Contender("peers.eager_torch:start", {"env": env}), target)


def mlp(width: int) -> Keys:
    return {"model": "mlp", "model.hidden": [width, width]}


def tiles(per_dimension: int, size: int | None = None) -> Keys:
    """The plain rule of the tile-coded peers: no entropy bonus and no normalisers."""
    model = {"model.tilings": TILINGS, "model.tiles": per_dimension}
    algo = {"algo": "actor_critic", "algo.lam": LAM, "algo.entropy": 0.0, "normalize": False}
    return {"model": "tiles", **model, **algo} | ({"model.size": size} if size else {})


def networks() -> Iterator[tuple[str, Row]]:
    a2c = Peer("SB3 A2C", Contender("peers.stable_baselines:start_a2c", {"env": CHEETAH}), 8)
    for env, peers in {
        CARTPOLE: [jax(CARTPOLE, 4)],
        "Pendulum-v1": [jax("Pendulum-v1", 4)],
        CHEETAH: [jax(CHEETAH, 2.5), eager(CHEETAH, 15), a2c],
    }.items():
        yield f"default/{env}", race(f"Default agent, {env}", {"env": env}, *peers, held=True)
    for env, widths in {CARTPOLE: (32, 64, 256, 512, 1024), CHEETAH: (32, 512)}.items():
        for width in widths:
            work, keys = f"2×{width}, {env}", {"env": env, **mlp(width)}
            yield f"width/{width}/{env}", race(work, keys, jax(env, 2, width))
    for env, size in {"Ant-v5": 105, "Humanoid-v4": 376}.items():
        work = f"{size} observations, {env}"
        yield f"observations/{size}", race(work, {"env": env}, jax(env, None))
    # At a linear model's step sizes, plain SGD on a network diverges.
    small = {"optimizer.actor_lr": 1e-4, "optimizer.critic_lr": 1e-4}
    for rule, rates in {"sgd": small, "intentional": {}, "obgd": {}}.items():
        for env in (CARTPOLE, CHEETAH):
            work, keys = f"`optimizer={rule}`, {env}", {"env": env, "optimizer": rule, **rates}
            yield f"rule/{rule}/{env}", race(work, keys, jax(env, 2, rule=rule))
    keys = {"env": BREAKOUT, "model": "conv"}
    yield "model/conv", race(f"`model=conv`, {BREAKOUT}", keys, eager(BREAKOUT, 5))
    for env in (CARTPOLE, CHEETAH):
        work = f"No C++ compiler, {env}"
        yield f"no-compiler/{env}", race(work, {"env": env}, eager(env, 1), compiler=False)


def without_peers() -> Iterator[tuple[str, Row]]:
    algorithms = ("forward_view", "reinforce", "all_actions", "natural", "prediction")
    for env, keys in [
        *((CARTPOLE, {"algo": algo}) for algo in algorithms),
        (CARTPOLE, {"critic": "none", "algo": "reinforce"}),
        (CARTPOLE, {"critic": "lstd", "model": "linear"}),
        (CARTPOLE, {"model": "linear"}),
        (PENDULUM, {"model": "fourier"}),
        (PENDULUM, {"model": "rbf"}),
    ]:
        work = " ".join(f"{key}={value}" for key, value in keys.items())
        yield work.split()[0].replace("=", "/"), race(f"`{work}`, {env}", {"env": env, **keys})


def linear() -> Iterator[tuple[str, Row]]:
    options = {"tilings": TILINGS, "tiles": COARSE, "lam": LAM}
    mushroom = Peer("MushroomRL", Contender("peers.mushroom:start", options), 12)
    smallest = {"env": PENDULUM, **tiles(COARSE, 2**12)}
    yield "tiles/12", race(f"2^12 tiles, {PENDULUM}", smallest, mushroom)
    for power, target in {16: None, 20: 0.8}.items():
        peer = Peer("2^12 tiles", command_line(smallest), target)
        keys = {"env": PENDULUM, **tiles(100, 2**power)}  # Fine enough to fill the table.
        yield f"tiles/{power}", race(f"2^{power} tiles, {PENDULUM}", keys, peer)
    for size in (16, 64, 128, 256, 1024):
        peer = partial(Contender, "peers.numpy_lstd:start")
        peers = [
            Peer("NumPy", peer({"features": size}), 2 if size >= 128 else 1),
            Peer("NumPy with SciPy's `dger`", peer({"features": size, "blas": True})),
        ]
        ours = Contender("ours:lstd", {"features": size})
        yield f"lstd/{size}", Race(f"`torchpg.LSTD`, {size} features", None, ours, peers).measure


def in_kernel() -> Iterator[tuple[str, Row]]:
    for name, keys, width, target in [
        ("tiles", tiles(10), None, 1),
        ("2×128", mlp(128), 128, 1),
        ("2×32", mlp(32), 32, 2),
    ]:
        scan = Peer("JAX `lax.scan`", Contender("peers.jax_scan:start", {"width": width}), target)
        ours = command_line({"env": SWING_UP, **keys})
        work = f"In the kernel, {name}, {SWING_UP}"
        yield f"kernel/{width or name}", Race(work, ours, None, [scan]).measure


ROWS: dict[str, Row] = {
    **dict([*networks(), *without_peers(), *linear(), *in_kernel()]),
    **{f"latency/{env}": partial(costs.latency, env) for env in (CARTPOLE, CHEETAH)},
    "start-up": costs.start_up,
    OPT_IN: costs.seeds,
}
