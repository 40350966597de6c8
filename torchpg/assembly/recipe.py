"""The choices that define an agent, and their form as plain values for a checkpoint."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from torchpg.features import RBF, Features, Fourier, Polynomial, Tiles
from torchpg.learning import algorithms, objectives, step_rules
from torchpg.learning.critics import LSTDCritic
from torchpg.networks import MLP, Conv, Linear
from torchpg.policies import PolicyOptions

BUILT_IN: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(algorithms.ActorCritic, algorithms.ForwardView, algorithms.Reinforce),
        *(algorithms.AllActions, algorithms.Natural, algorithms.Prediction),
        *(objectives.Average, objectives.Discounted),
        *(step_rules.SGD, step_rules.Bounded, step_rules.Intentional, step_rules.ObGD),
        *(MLP, Conv, Linear, Tiles, Fourier, RBF, Polynomial, LSTDCritic, PolicyOptions),
    )
}


@dataclass
class Recipe:
    """`Agent`'s arguments."""

    observation_space: Any
    action_space: Any
    policy: Any
    critic: Any
    model: Any
    algo: Any
    objective: Any
    optimizer: Any
    normalize: bool
    seed: int

    def to_plain(self) -> dict[str, Any]:
        """Plain values only. A user's own part is just named, since a checkpoint holds no code."""
        return _options(self)


def _options(part: Any) -> dict[str, Any]:
    return {field.name: _encode(getattr(part, field.name)) for field in fields(part) if field.init}


def from_plain(plain: dict[str, Any], **own: Any) -> dict[str, Any]:
    """`Agent`'s arguments again, with the user's `own` parts in place of those saved."""
    return {
        key: _decode(key, value) if own.get(key) is None else own[key]
        for key, value in plain.items()
    }


def _encode_space(space: Space) -> dict[str, Any]:
    match space:
        case spaces.Dict():
            arguments: Any = {"spaces": [(key, _encode(part)) for key, part in space.items()]}
        case spaces.Tuple():
            arguments = {"spaces": [_encode(part) for part in space]}
        case spaces.Box():
            arguments = {"low": space.low.tolist(), "high": space.high.tolist()}
        case spaces.Discrete():
            arguments = {"n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            arguments = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.MultiBinary():
            return {"space": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case _:
            return {"own": type(space).__name__}
    kind = next(k.__name__ for k in type(space).__mro__ if k.__name__ in spaces.__all__)
    return {"space": kind, **arguments} | ({"dtype": str(space.dtype)} if space.dtype else {})


def _decode_space(key: str, space: str, **arguments: Any) -> Space:
    if space == "Dict":
        return spaces.Dict([(name, _decode(key, part)) for name, part in arguments["spaces"]])
    if space == "Tuple":
        return spaces.Tuple([_decode(key, part) for part in arguments["spaces"]])
    if space == "Box":
        low, high = (np.array(arguments[bound], arguments["dtype"]) for bound in ("low", "high"))
        return spaces.Box(low, high, dtype=arguments["dtype"])
    kinds: Any = {
        k.__name__: k for k in (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
    }
    return kinds[space](**arguments)


def _encode(value: Any) -> Any:
    if isinstance(value, Space):
        return _encode_space(value)
    if type(value) in BUILT_IN.values():
        return {"kind": type(value).__name__, **_options(value)}
    if value is None or isinstance(value, str):
        return value
    if callable(value) or np.asarray(value).dtype == object:
        own = {"own": getattr(value, "__name__", type(value).__name__)}
        if isinstance(value, step_rules.StepRule | Features) and is_dataclass(value):
            return own | {"options": _options(value)}
        return own
    return np.asarray(value).tolist()


def _decode(key: str, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "own" in value:
        raise ValueError(
            f"This agent was saved with your own {value['own']} in its {key}, and a checkpoint "
            f"holds no code. Pass one built the same way: torchpg.load(path, {key}=...)."
        )
    if "space" in value:
        return _decode_space(key, **value)
    options = {name: _decode(key, option) for name, option in value.items() if name != "kind"}
    return BUILT_IN[value["kind"]](**options)


def filled(options: Any, **defaults: Any) -> Any:
    """`options` with each of its fields that is None set from `defaults`."""
    names = {field.name for field in fields(options)}
    return replace(
        options, **{k: v for k, v in defaults.items() if k in names and getattr(options, k) is None}
    )
