"""The greedy policy as one self-contained module, for export."""

import copy

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from torchpg.learning.learner import Learner
from torchpg.learning.normalizers import Moments
from torchpg.runtime.ports import dtype_of
from torchpg.tree import clone


class GreedyPolicy(nn.Module):
    """From an observation's arrays, then a mask if `masked`, to the action; each a batch of one."""

    def __init__(
        self, learner: Learner, moments: Moments | None, space: Space, masked: bool
    ) -> None:
        super().__init__()
        self.learner = copy.deepcopy(learner)
        self.flatten, self.policy = self.learner.flatten, self.learner.policy.requires_grad_(False)
        self.shape, self.dtype, self.masked = (1, *(space.shape or ())), dtype_of(space), masked
        self.normalizes = moments is not None
        for name, tensor in (clone(moments)._asdict() if moments else {}).items():
            self.register_buffer(name, tensor)

    def example_inputs(self) -> tuple[Tensor, ...]:
        packed = self.flatten.random(np.random.default_rng(0))
        arrays = [
            packed[leaf.slots].reshape(1, *leaf.space.shape).to(dtype_of(leaf.space), copy=True)
            for leaf in self.flatten.leaves
        ]
        return (*arrays, *[torch.ones(1, self.policy.mask_size, dtype=torch.bool)] * self.masked)

    def forward(self, *inputs: Tensor) -> Tensor:
        packed = torch.cat([x.reshape(-1).double() for x in inputs[: len(self.flatten.leaves)]])
        moments = Moments(*map(self.get_buffer, Moments._fields)) if self.normalizes else None
        output = self.policy(self.learner.actor.input(self.learner.see(moments, packed))).reshape(
            -1
        )
        if self.masked:
            output = self.policy.restrict(output, inputs[-1][0])
        return (
            self.policy.to_environment(self.policy.mode(output)).reshape(self.shape).to(self.dtype)
        )
