"""Eligibility traces: gradient buffers, accumulated by hand."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from torchpg.learning.functional import Network, Observation, TableNetwork
from torchpg.tree import Params, Rows

NEGLIGIBLE = 1e-7


def accumulate(trace: Params, gradient: Params, decay: Tensor) -> Params:
    """z ← γλ·z + ∇, for each parameter."""
    return {name: decay * trace[name] + gradient[name] for name in trace}


class Ring(NamedTuple):
    """The table rows of each recent step, and the slot that the next step takes."""

    rows: Tensor
    slot: Tensor


class Traces:
    """One buffer for each trainable parameter of `network`."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def init(self, store: Params, observation: Observation) -> tuple[Params, Ring | None]:
        return {k: torch.zeros_like(x) for k, x in self.network.parameters(store).items()}, None

    def accumulate(
        self, trace: Params, ring: Ring | None, gradient: Params, decay: Tensor
    ) -> Params:
        return accumulate(trace, gradient, decay)

    def advance(self, ring: Ring | None, store: Params, observation: Observation) -> Ring | None:
        return ring

    def spread(self, values: Params, ring: Ring | None) -> dict[str, Tensor | Rows]:
        """Values shaped like the trace, as changes to the parameters."""
        return dict(values)


def ring_length(decay: float) -> int:
    """Steps until γλ has shrunk a gradient to nothing; a power of two, so sweeps seldom compile."""
    steps = math.ceil(math.log(NEGLIGIBLE) / math.log(decay)) if decay > NEGLIGIBLE else 1
    return 1 << (steps - 1).bit_length()


class RingTraces(Traces):
    """The trace of a table, as its last `length` gradients, so that no step touches it all."""

    network: TableNetwork

    def __init__(self, network: TableNetwork, length: int) -> None:
        self.network, self.length = network, length

    def init(self, store: Params, observation: Observation) -> tuple[Params, Ring]:
        active = len(self.network.rows(store, observation))
        tables = self.network.parameters(store)
        trace = {name: x.new_zeros(x.shape[1], self.length) for name, x in tables.items()}
        rows = torch.zeros(self.length, active, dtype=torch.int64)
        return trace, Ring(rows, torch.zeros((), dtype=torch.int64))

    def accumulate(
        self, trace: Params, ring: Ring | None, gradient: Params, decay: Tensor
    ) -> Params:
        assert ring is not None
        newest = torch.arange(self.length) == ring.slot
        return {k: torch.where(newest, gradient[k][:, None], decay * trace[k]) for k in trace}

    def advance(self, ring: Ring | None, store: Params, observation: Observation) -> Ring:
        assert ring is not None
        rows = ring.rows.index_put((ring.slot[None],), self.network.rows(store, observation))
        return Ring(rows, (ring.slot + 1) & (self.length - 1))

    def spread(self, values: Params, ring: Ring | None) -> dict[str, Tensor | Rows]:
        assert ring is not None
        return {name: Rows(ring.rows, x.T[:, None]) for name, x in values.items()}
