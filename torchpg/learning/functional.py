"""Modules as pure functions of one parameter store, and their gradients by autograd."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call

from torchpg.tree import Params

Scalar = Callable[[Tensor], tuple[Tensor, Any]]
"""From a module's output to the scalar to differentiate, and anything else worth keeping."""


class Observation(NamedTuple):
    """One flat float64 observation, as it came and after the running normaliser."""

    raw: Tensor
    normalized: Tensor


class _Then(nn.Module):
    """Runs `then` inside the call, so that it too sees the substituted parameters."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Tensor, then: Callable[[Tensor], Any]) -> Any:
        return then(self.module(x).reshape(-1))


class Network:
    """A module whose parameters and buffers are read from a store.

    The constructor adds them to `store` as `role.name`, once each: a tensor that another network
    has put there keeps its first name. Gradients are keyed by this network's own names, and
    `keys` maps those to the store's.
    """

    def __init__(
        self,
        role: str,
        module: nn.Module,
        store: Params,
        shape: tuple[int, ...],
        dtype: torch.dtype,
        raw: bool,
        hidden_prefix: str = "",
    ) -> None:
        self.module, self.shape, self.dtype, self.raw = module, shape, dtype, raw
        self.keys: dict[str, str] = {}
        self.trainable: list[str] = []
        self._call = _Then(module)
        self._slots: dict[str, str] = {}
        known = {id(tensor): key for key, tensor in store.items()}
        for local, tensor in (*module.named_parameters(), *module.named_buffers()):
            name = f"{role}.{local.removeprefix(hidden_prefix)}"
            self.keys[name] = self._slots[f"module.{local}"] = known.get(id(tensor), name)
            store[self.keys[name]] = tensor
            if tensor.requires_grad:
                self.trainable.append(name)

    def parameters(self, store: Params) -> Params:
        return {name: store[self.keys[name]].detach() for name in self.trainable}

    def input(self, observation: Observation) -> Tensor:
        x = observation.raw if self.raw else observation.normalized
        return x.to(self.dtype, copy=True).reshape(self.shape)  # A module may write to its input.

    def __call__(
        self, store: Params, observation: Observation, then: Callable[[Tensor], Any] = lambda x: x
    ) -> Any:
        """`then` of the output vector."""
        tensors = {slot: store[key] for slot, key in self._slots.items()}
        return functional_call(self._call, tensors, (self.input(observation), then))

    def gradient(
        self, store: Params, observation: Observation, scalar: Scalar
    ) -> tuple[Params, Any]:
        """∇ of `scalar`'s first result for each trainable parameter, and its second result."""
        free = {name: x.requires_grad_() for name, x in self.parameters(store).items()}
        with torch.enable_grad():
            value, kept = self(
                store | {self.keys[k]: x for k, x in free.items()}, observation, scalar
            )
        return differentiate(value, free), kept


class TableNetwork(Network):
    """A network that sums some rows of one table. Each such row has the same gradient.

    So `gradient` returns that one row, and `rows` says where it belongs.
    """

    def __init__(self, network: Network, table: Any) -> None:
        vars(self).update(vars(network))
        self._indices = _Indices(table.features)
        names = {id(tensor): name for name, tensor in self._call.named_buffers()}
        self._index_slots = {
            slot: self._slots[names[id(tensor)]] for slot, tensor in self._indices.named_buffers()
        }

    def rows(self, store: Params, observation: Observation) -> Tensor:
        tensors = {slot: store[key] for slot, key in self._index_slots.items()}
        return functional_call(self._indices, tensors, self.input(observation))

    def gradient(
        self, store: Params, observation: Observation, scalar: Scalar
    ) -> tuple[Params, Any]:
        def at_output(output: Tensor) -> tuple[Params, Any]:
            free = dict.fromkeys(self.trainable, output.detach().requires_grad_())
            with torch.enable_grad():
                value, kept = scalar(free[self.trainable[0]])
            return differentiate(value, free), kept

        return self(store, observation, at_output)


class _Indices(nn.Module):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Tensor) -> Tensor:
        return self.module.indices(x)[0]


def differentiate(value: Tensor, inputs: Params) -> Params:
    """∂value/∂inputs; zero for an input that is unused.

    `torch.func.grad` would refuse classic `autograd.Function`s and modules that write buffers.
    """
    if not (inputs and value.requires_grad):
        return {name: torch.zeros_like(x) for name, x in inputs.items()}
    gradients = torch.autograd.grad(value, list(inputs.values()), materialize_grads=True)
    return dict(zip(inputs, gradients, strict=True))
