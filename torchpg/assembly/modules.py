"""The policy's and the critic's modules: built from a model, or the user's own."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from torchpg.assembly.recipe import Recipe, filled
from torchpg.features import Features, Polynomial, SparseMap
from torchpg.features.spaces import Flatten
from torchpg.learning.algorithms import ActorCritic, Prediction
from torchpg.learning.functional import Network, TableNetwork
from torchpg.networks import MLP, Conv, Linear, MeanAndScale, StateActionLinear
from torchpg.networks.initialization import zero_, zero_output_
from torchpg.networks.linear import FeatureLinear, Table
from torchpg.networks.trial import try_module
from torchpg.policies import GaussianPolicy, Policy, PolicyOptions
from torchpg.tree import Params

FIRST_STD = 0.4  # Wilder first actions more often settle on a poor gait.
MOST_PRODUCTS = 256  # LSTD's default basis is quadratic only while its matrix stays small.


class Modules:
    """Builds modules for one agent, and enters them in its parameter store."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.flatten = Flatten(recipe.observation_space)
        self.store: Params = {}
        self.python_state: list[str] = []
        rng = np.random.default_rng(0)
        self._samples = torch.stack([self.flatten(self.flatten.random(rng)) for _ in range(8)])
        self._features: nn.Module | None = None
        self._norms: list[float | None] = []

    @property
    def feature_norm(self) -> float | None:
        """The typical ‖φ‖² if every learning module is linear, else None."""
        return None if None in self._norms else max(filter(None, self._norms), default=1.0)

    def from_model(self, outputs: int) -> nn.Module:
        model, size = self.recipe.model, self.flatten.size
        if isinstance(model, Linear):
            return zero_(nn.Linear(size, outputs, bias=model.has_bias(self._all_one_hot)))
        if isinstance(model, Conv):
            return model.build(self.recipe.observation_space, outputs)
        if not isinstance(model, Features):
            return model(size, outputs)
        if self._features is None:
            self._features = model.build(self.flatten.box).double().requires_grad_(False)
        if isinstance(self._features, SparseMap):
            return Table(self._features, outputs)
        return FeatureLinear(self._features, self._features(self._samples[:1]).numel(), outputs)

    def policy(self) -> tuple[Policy, Any, int]:
        """The policy, the choice that would give it again, and its network's number of outputs."""
        recipe, given = self.recipe, self.recipe.policy
        space = recipe.action_space
        if isinstance(given, Policy):
            policy = given if given.network is not None else copy.deepcopy(given)
        else:
            own = given if isinstance(given, nn.Module) else None
            options = PolicyOptions() if own is not None else given
            network = own is None and isinstance(recipe.model, MLP | Conv)
            if isinstance(space, Box):
                scale = "softplus" if network else "exp"
                options = filled(options, scale=scale, rescale=bool(network or recipe.normalize))
            policy, given = options.build(space, own), given if own is not None else options
            if (
                isinstance(policy, GaussianPolicy)
                and network
                and isinstance(recipe.algo, ActorCritic)
            ):
                policy.usual_std, policy.starts_at_zero = FIRST_STD, True
        outputs = policy.bind(space)
        uniform = policy.network is None and isinstance(recipe.algo, Prediction)
        if policy.network is None:
            policy.network = self.from_model(outputs)
        if uniform or policy.starts_at_zero:
            zero_output_(policy.network, outputs)
        return policy, given, outputs

    @property
    def _all_one_hot(self) -> bool:
        return bool(self.flatten.one_hot.all())

    def default_basis(self) -> Any:
        """LSTD's features, where the user names none."""
        model = self.recipe.model
        if isinstance(model, Features | Linear):
            return model
        short = Polynomial().size(self.flatten.box) <= MOST_PRODUCTS
        return Polynomial() if short and not self._all_one_hot else Linear()

    def basis(self, features: Any) -> tuple[Network, int]:
        """LSTD's feature map, of the raw observation in float64, and its size."""
        module: nn.Module
        if isinstance(features, Linear):
            module = nn.ConstantPad1d((0, int(features.has_bias(self._all_one_hot))), 1.0)
        elif isinstance(features, Features):
            module = features.build(self.flatten.box).double().requires_grad_(False)
        else:
            raise ValueError(
                f"critic.features is {features!r}, but LSTD needs a fixed map: Linear(), Tiles(), "
                "Fourier(), RBF(), Polynomial() or your own Features."
            )
        x, shape = self._samples[:1], (1, self.flatten.size)
        size = module.size if isinstance(module, SparseMap) else module(x).numel()
        self.python_state += try_module("feature map", module, x, [shape], size).python_state
        return Network("basis", module, self.store, shape, torch.float64, raw=True), size

    def network(
        self, role: str, module: nn.Module, outputs: int, learns: bool, hidden_prefix: str = ""
    ) -> Network:
        """`module` as a pure function, after a trial call."""
        body = module.network if isinstance(module, Policy) else module
        tensors: list[Tensor] = [*body.parameters(), *body.buffers()]
        for tensor in tensors:
            if tensor.device.type != "cpu":
                raise ValueError(
                    f"The {role} is on {tensor.device}; torchpg runs on the CPU: call .cpu()."
                )
        raw = isinstance(body, Table | FeatureLinear)
        own_dtype = next(
            (x.dtype for x in tensors if x.is_floating_point()), torch.get_default_dtype()
        )
        dtype = torch.float64 if raw else own_dtype
        shapes: list[tuple[int, ...]] = [(1, self.flatten.size)]
        space = self.recipe.observation_space
        if isinstance(space, Box) and len(space.shape) > 1 and not raw:
            shapes.insert(0, (1, *space.shape))
        trial = try_module(role, module, self._samples[0].to(dtype, copy=True), shapes, outputs)
        self.python_state += trial.python_state
        if learns:
            self._norms.append(self._norm(body))
        return Network(role, module, self.store, trial.shape, dtype, raw, hidden_prefix)

    def _norm(self, body: nn.Module) -> float | None:
        if isinstance(body, Table):
            return float(body.features.indices(self._samples).shape[-1])
        if isinstance(body, FeatureLinear):
            return float(body.features(self._samples).square().sum(1).mean())
        parts = [body.mean, body.scale] if isinstance(body, MeanAndScale) else [body]
        if all(isinstance(part, nn.Linear | StateActionLinear) for part in parts):
            # A category is one 1, and a normalised value has a mean square of 1.
            return self.flatten.packed_size + float(getattr(body, "bias", None) is not None)
        return None


def as_table(network: Network) -> TableNetwork | None:
    """`network` with gradients by row, if its output is just a sum of a table's rows."""
    module = network.module
    body = module.network if isinstance(module, Policy) else module
    if isinstance(body, Table) and len(network.trainable) == 1 and body.weight.requires_grad:
        return TableNetwork(network, body)
    return None
