"""Hydra's groups, read off the dataclasses that the Python API uses, and the way back to them."""

import dataclasses
import inspect
import types
import typing
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf

import torchpg
from torchpg.cli.messages import nearest

_FEATURES: dict[str, Any] = {
    "linear": torchpg.Linear,
    "tiles": torchpg.Tiles,
    "fourier": torchpg.Fourier,
    "rbf": torchpg.RBF,
    "polynomial": torchpg.Polynomial,
}
GROUPS: dict[str, dict[str, Any]] = {
    "algo": {
        "actor_critic": torchpg.ActorCritic,
        "forward_view": torchpg.ForwardView,
        "reinforce": torchpg.Reinforce,
        "all_actions": torchpg.AllActions,
        "natural": torchpg.Natural,
        "prediction": torchpg.Prediction,
    },
    "critic": {"td": None, "lstd": torchpg.LSTDCritic, "none": None},
    "critic.features": {"auto": None, **_FEATURES},
    "model": {"mlp": torchpg.MLP, **_FEATURES, "conv": torchpg.Conv},
    "optimizer": {
        "auto": torchpg.DefaultRule,
        "bounded": torchpg.Bounded,
        "sgd": torchpg.SGD,
        "intentional": torchpg.Intentional,
        "obgd": torchpg.ObGD,
    },
    "policy": {"auto": torchpg.PolicyOptions},
}
PLUGGABLE = ("critic.features", "model", "optimizer", "policy")


def defaults(group: str, name: str) -> dict[str, Any]:
    """The options of one choice, with their defaults as YAML would hold them."""
    if name not in GROUPS[group]:
        raise ValueError(f"There is no {group}={name}. {nearest(name, GROUPS[group])}")
    kind = GROUPS[group][name]
    if kind is None:
        return {}
    values = {f.name: getattr(kind(), f.name) for f in dataclasses.fields(kind) if f.init}
    return {
        key: list(value) if isinstance(value, tuple) else value for key, value in values.items()
    }


def node(group: str, name: str) -> DictConfig:
    """Open rather than a dataclass, so that a file can give a user's `_target_` its arguments."""
    target = {"_target_": None} if group in PLUGGABLE else {}
    return OmegaConf.create({"name": name, **target, **defaults(group, name)})


def settle(group: str, given: Any, explicit: Collection[str] = ()) -> dict[str, Any]:
    """A group's node as it is recorded: checked and typed, or only what a user's class is given.

    `explicit` holds the dotted keys that were set on the command line.
    """
    if given is None and group != "critic.features":
        raise ValueError(f"`{group}:` has nothing under it. Give it options, or remove the line.")
    values = dict(given) if isinstance(given, Mapping) else {"name": given or "auto"}
    name, target = values.pop("name", "auto"), values.pop("_target_", None)
    if target and group in PLUGGABLE:
        inherited = defaults(group, name) if name in GROUPS[group] else {}
        untouched = {k for k, v in inherited.items() if values.get(k) == v}
        kept = [key for key in values if key not in untouched or f"{group}.{key}" in explicit]
        return {"_target_": target, **{key: values[key] for key in kept}}
    known = defaults(group, name)
    if group == "critic":
        features = settle("critic.features", values.pop("features", None), explicit)
        if "features" in known or features != {"name": "auto"}:
            values["features"] = features
    for key in values.keys() - known.keys():
        # An overlay may ask every algorithm for what some of them do in any case.
        fixed = getattr(GROUPS[group][name], key, ...) if group == "algo" else ...
        if values.pop(key) != fixed or f"{group}.{key}" in explicit:
            raise ValueError(unknown_option(group, key, name))
    hints = typing.get_type_hints(GROUPS[group][name]) if known else {}
    typed = {k: _typed(f"{group}.{k}", v, hints[k]) for k, v in (known | values).items()}
    return {"name": name, **typed}


def unknown_option(group: str, key: str, name: str | None = None) -> str:
    owners = [choice for choice in GROUPS[group] if key in defaults(group, choice)]
    if owners:
        return f"{group}.{key} is an option only of {group}={' or '.join(owners)}. Set that too."
    names = [name] if name else GROUPS[group]
    keys = {f"{group}.{option}" for choice in names for option in defaults(group, choice)}
    own = f" For an argument of your own class, write +{group}.{key}=..." * (group in PLUGGABLE)
    return f"There is no key {group}.{key}. {nearest(f'{group}.{key}', keys)}{own}"


def _kinds(hint: Any) -> set[Any]:
    union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return set(typing.get_args(hint)) if union else {hint}


def _typed(key: str, value: Any, hint: Any) -> Any:
    """`value` as the annotation asks: 1e3 for an int is 1000. The dataclass checks ranges."""
    kinds = _kinds(hint)
    sequences = [kind for kind in kinds if typing.get_origin(kind) and typing.get_args(kind)]
    if isinstance(value, list) and sequences:
        return [_typed(key, item, typing.get_args(sequences[0])[0]) for item in value]
    if type(value) in kinds:
        return value
    if type(value) is int and float in kinds:
        return float(value)
    if type(value) is float and int in kinds and value.is_integer():
        return int(value)
    words = {bool: "true or false", int: "a whole number", float: "a number", str: "a word"}
    lists = [kind for kind in sequences if typing.get_origin(kind) is not typing.Literal]
    if kinds <= {*words, *lists, type(None)}:
        wanted = [word for kind, word in words.items() if kind in kinds]
        wanted += ["a list, such as [1,2]"] * bool(lists)
        raise ValueError(f"{key} must be {' or '.join(wanted)}, not {value!r}.")
    return value


def build(group: str, settled: Mapping[str, Any]) -> Any:
    """The object that `Agent` takes for a settled node."""
    values = dict(settled)
    if "_target_" in values:
        make = locate(group, settled)
        target = make.func  # type: ignore[attr-defined]
        is_features = inspect.isclass(target) and issubclass(target, torchpg.Features)
        return make if group == "model" and not is_features else make()
    name = values.pop("name")
    if GROUPS[group][name] is None:
        return name if group == "critic" else None
    if group == "critic":
        values["features"] = build("critic.features", values["features"])
    return GROUPS[group][name](**{k: tuple(v) if type(v) is list else v for k, v in values.items()})


def locate(key: str, given: Any) -> Callable[..., Any]:
    """The class or function that a node's `_target_` names, with the node's other keys bound."""
    if not isinstance(given, Mapping) or "_target_" not in given:
        raise ValueError(f"{key} holds {given!r}, but needs a {{_target_: module.Class}}.")
    name = given["_target_"]
    try:
        target = get_object(name)
        arguments = {k: v for k, v in given.items() if k != "_target_"}
        arguments = instantiate(arguments, _convert_="all")
    except Exception as error:
        raise ValueError(
            f"{key}._target_={name} could not be loaded: {error.__cause__ or error}. Write it as "
            "module.Class, where the module is installed or in the working directory."
        ) from error
    try:
        inspect.signature(target).bind_partial(**arguments)
    except TypeError as error:
        raise ValueError(f"{key}._target_={name} does not fit its options: {error}.") from error
    return partial(target, **arguments)
