"""Starting a new agent from what a saved one has learned."""

from typing import Any

import torch

from torchpg.checkpoint import CheckpointError, restore
from torchpg.learning.learner import AVERAGE
from torchpg.runtime.engine import Engine
from torchpg.runtime.readout import parameters
from torchpg.tree import Params

POLICY = ("state/store/policy.", "state/observations/")
# A critic's values are in units of the reward's scale, and are counted from R̄.
CRITIC = (
    "state/store/critic.",
    "state/lstd/",
    "state/rewards/",
    "state/store/average",
    "state/average",
)
# A Gaussian's outputs mean something only in the units that these set.
UNITS = tuple(f"state/store/policy.{name}" for name in ("low", "high", "center", "radius", "reach"))
MAX_STD = "state/store/policy.ceiling"


def _under(tensors: Params, prefixes: tuple[str, ...]) -> Params:
    return {key: x for key, x in tensors.items() if key.startswith(prefixes)}


def _shapes(tensors: Params) -> dict[str, torch.Size]:
    return {key: x.shape for key, x in tensors.items()}


def adopt(engine: Engine, contents: dict[str, Any]) -> None:
    """Take the policy and its normaliser, and the critic if it fits and has the same objective.

    The new agent keeps its own limit on σ.
    """
    own, saved = engine.tensors(), contents["agent"]["tensors"]
    policy, critic = _under(own, POLICY), _under(own, CRITIC)
    recipes = contents["recipe"], engine.parts.recipe.to_plain()
    scales = {recipe["policy"].get("scale") for recipe in recipes} - {None}
    if (
        _shapes(policy) != _shapes(_under(saved, POLICY))
        or not all(torch.equal(own[key], saved[key]) for key in UNITS if key in own)
        or len(scales) > 1
    ):
        raise CheckpointError(
            "The saved agent's policy was built differently. Use the same spaces, model, "
            "normalize, policy.scale, policy.squash and policy.rescale."
        )
    restore({key: x for key, x in policy.items() if key != MAX_STD}, saved)
    if moments := engine.state.observations:
        if engine.state.actor is None:
            # The normaliser is part of a fixed policy, and no sample moves an endless average.
            moments.samples.fill_(torch.inf)
        elif moments.samples.isinf():
            moments.samples.fill_(max(contents["agent"]["steps"], 1))
    same_discount = torch.equal(own["numbers/gamma"], saved["numbers/gamma"])
    same_centering = bool(saved[f"state/store/{AVERAGE}"]) == engine.learner.centers
    if same_discount and same_centering and _shapes(critic) == _shapes(_under(saved, CRITIC)):
        restore(critic, saved)
    restore(engine.marks, parameters(engine.learner, engine.state))
