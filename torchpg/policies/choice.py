"""The policy that suits an action space."""

from dataclasses import asdict, dataclass
from typing import Any

from gymnasium import Space, spaces
from torch import nn

from torchpg.policies.base import Policy
from torchpg.policies.bernoulli import BernoulliPolicy
from torchpg.policies.gaussian import GaussianPolicy
from torchpg.policies.softmax import SoftmaxPolicy


@dataclass
class PolicyOptions:
    """Options of whichever built-in distribution the action space calls for. None is the default.

    `initial_probabilities` belongs to `SoftmaxPolicy`, and the rest to `GaussianPolicy`.
    """

    scale: str | None = None
    squash: bool = False
    rescale: bool | None = None
    initial_action: Any = None
    initial_std: Any = None
    max_std: Any = None
    initial_probabilities: list[float] | None = None

    def build(self, space: Space, network: nn.Module | None) -> Policy:
        unset = asdict(PolicyOptions())
        given = {key: value for key, value in asdict(self).items() if value is not unset[key]}
        softmax_keys = {"initial_probabilities"}
        kind: Any
        if isinstance(space, spaces.Box):
            kind, unused = GaussianPolicy, given.keys() & softmax_keys
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            kind, unused = SoftmaxPolicy, given.keys() - softmax_keys
        elif isinstance(space, spaces.MultiBinary):
            kind, unused = BernoulliPolicy, set(given)
        else:
            raise ValueError(
                f"The action space is a {type(space).__name__}, for which there is no built-in "
                "policy. Wrap the environment so that it takes Discrete, MultiDiscrete, "
                "MultiBinary or Box actions. (A vector environment needs one agent a copy.)"
            )
        if unused:
            raise ValueError(f"policy.{min(unused)} does not apply to {space} actions: unset it.")
        return kind(network, **given)
