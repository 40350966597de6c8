"""An object's state as tensors and plain values, so that it can be stored without a pickle.

A snapshot holds no classes. It is restored into a live twin of the object, built the same way,
which supplies everything that is code.
"""

import random
import types
from collections import deque
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec

from torchpg.envs import TensorTask

_PLAIN = (type(None), bool, int, float, str)
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}
_FIXED = (
    type,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
    types.ModuleType,
    partial,
    range,
    np.dtype,
    np.ufunc,
    torch.dtype,
    PurePath,
    EnvSpec,
    TensorTask,
)


class OpaqueError(Exception):
    """Some state is out of a snapshot's reach, such as a C library's or a socket's."""


def capture(value: Any) -> Any:
    """The state of `value` and of all that it refers to."""
    return _capture(value, {})


def restore(snapshot: Any, live: Any = None) -> Any:
    """The captured value. Objects are restored in place, into their counterparts in `live`."""
    return _restore(snapshot, live, {})


def _capture(value: Any, seen: dict[int, tuple[int, Any]]) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, _FIXED) or type(value).__name__ == "MjModel":
        return {"kind": "fixed"}
    if id(value) in seen:
        return {"kind": "alias", "id": seen[id(value)][0]}
    number = len(seen)
    seen[id(value)] = number, value  # Holding the value stops its id from being reused.
    return {"id": number, **_contents(value, partial(_capture, seen=seen))}


def _contents(value: Any, inner: Any) -> dict[str, Any]:
    name = type(value).__name__
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufSU":
        return {
            "kind": "array" if isinstance(value, np.ndarray) else "scalar",
            "bytes": torch.from_numpy(np.frombuffer(value.tobytes(), np.uint8).copy()),
            "dtype": value.dtype.str,
            "shape": list(value.shape),
        }
    if type(value) is torch.Tensor:
        return {"kind": "tensor", "tensor": value.detach().clone()}
    if type(value) in _SEQUENCES.values():
        items = [inner(item) for item in value]
        return {"kind": name, "items": items, "maxlen": getattr(value, "maxlen", None)}
    if type(value) is dict:
        return {"kind": "dict", "items": [[inner(key), inner(value[key])] for key in value]}
    if isinstance(value, np.random.Generator):
        return {"kind": "Generator", "state": inner(value.bit_generator.state)}
    if isinstance(value, np.random.RandomState):
        return {"kind": "RandomState", "state": inner(value.get_state(legacy=False))}
    if type(value) is random.Random:
        return {"kind": "Random", "state": inner(value.getstate())}
    if name == "MjData":
        return {"kind": "MjData", "time": value.time, "state": inner(_mujoco_arrays(value))}
    # A class with its own __new__ or with slots keeps state that vars() does not show.
    ordinary = type(value).__new__ is object.__new__ and not getattr(value, "__slots__", ())
    if ordinary and hasattr(value, "__dict__"):
        state = {key: inner(item) for key, item in vars(value).items()}
        return {"kind": "object", "class": name, "state": state}
    raise OpaqueError(f"it holds a {name}")


def _mujoco_arrays(data: Any) -> dict[str, np.ndarray]:
    """Derived arrays are kept too: Ant and Humanoid read last step's body positions."""
    arrays = {name: getattr(data, name) for name in dir(data) if not name.startswith("_")}
    return {
        name: array
        for name, array in arrays.items()
        if isinstance(array, np.ndarray) and array.dtype.kind in "fb"
    }


def _restore(node: Any, live: Any, seen: dict[int, Any]) -> Any:
    if type(node) in _PLAIN:
        return node
    if node["kind"] == "fixed":
        if live is None:
            raise OpaqueError("it holds a function that a new one lacks")
        return live
    if node["kind"] != "alias":
        seen[node["id"]] = live  # An object's parts may refer back to it.
        seen[node["id"]] = _rebuild(node, live, partial(_restore, seen=seen))
    return seen[node["id"]]


def _rebuild(node: dict[str, Any], live: Any, inner: Any) -> Any:
    kind = node["kind"]
    if kind in ("array", "scalar"):
        flat = np.frombuffer(node["bytes"].numpy().tobytes(), node["dtype"])
        array = flat.reshape(node["shape"]).copy()
        return array if kind == "array" else array[()]
    if kind == "tensor":
        return node["tensor"].clone()
    if kind in _SEQUENCES:
        twins = dict(enumerate(live)) if type(live) is _SEQUENCES[kind] else {}
        items = [inner(item, twins.get(index)) for index, item in enumerate(node["items"])]
        return deque(items, node["maxlen"]) if kind == "deque" else _SEQUENCES[kind](items)
    if kind == "dict":
        twins = live if type(live) is dict else {}
        return {
            (key := inner(saved_key, None)): inner(item, twins.get(key))
            for saved_key, item in node["items"]
        }
    if kind == "Generator":
        generator = live if isinstance(live, np.random.Generator) else np.random.default_rng()
        generator.bit_generator.state = inner(node["state"], None)
        return generator
    if type(live).__name__ != node.get("class", kind):
        raise OpaqueError(f"it holds a {node.get('class', kind)} that a new one lacks")
    if kind == "RandomState":
        live.set_state(inner(node["state"], None))
    elif kind == "Random":
        live.setstate(inner(node["state"], None))
    elif kind == "MjData":
        live.time = node["time"]
        targets = _mujoco_arrays(live)
        for name, array in inner(node["state"], None).items():
            # Arrays that vary in size are per contact, and each step computes them afresh.
            if name in targets and targets[name].shape == array.shape:
                targets[name][...] = array
    else:
        state = vars(live)
        state.update({key: inner(item, state.get(key)) for key, item in node["state"].items()})
    return live
