"""Starting a new agent from what a saved one has learned."""

import torch

from torchpg.checkpoint import restore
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


def adopt(engine: Engine, saved: Params) -> None:
    """Take the policy and its normaliser, and the critic if it fits and has the same objective."""
    own = engine.tensors()
    policy, critic = ({k: x for k, x in own.items() if k.startswith(p)} for p in (POLICY, CRITIC))
    restore(policy, saved)
    if engine.state.actor is None and engine.state.observations:
        # The normaliser is part of a fixed policy, and no sample moves an endless average.
        engine.state.observations.samples.fill_(torch.inf)
    same_discount = torch.equal(own["numbers/gamma"], saved["numbers/gamma"])
    same_centering = bool(saved[f"state/store/{AVERAGE}"]) == engine.learner.centers
    fits = all(name in saved and saved[name].shape == x.shape for name, x in critic.items())
    if same_discount and same_centering and fits:
        restore(critic, saved)
    restore(engine.marks, parameters(engine.learner, engine.state))
