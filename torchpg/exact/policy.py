"""A policy, given as a table or as a module, evaluated in every state."""

import torch
from torch import Tensor, nn

from torchpg.exact.arrays import Array, as_array, as_probabilities
from torchpg.exact.mdp import FiniteMDP

Policy = nn.Module | Array


def policy_table(mdp: FiniteMDP, policy: Policy, *, inputs: Array | None = None) -> Tensor:
    """π(a|s) as an [S, A] float64 tensor, through which autograd reaches the policy."""
    if isinstance(policy, nn.Module):
        policy = torch.stack(logits_by_state(mdp, policy, inputs)).double().softmax(-1)
    table = as_array("policy", policy, states=mdp.num_states, actions=mdp.num_actions)
    return as_probabilities("policy", table)


def logits_by_state(mdp: FiniteMDP, module: nn.Module, inputs: Array | None) -> list[Tensor]:
    """The module's A logits in each state, from a batch of one, as the agent would call it."""
    rows = mdp.inputs
    if inputs is not None:
        rows = as_array("inputs", inputs, states=mdp.num_states, features=None)
    floats = (t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point())
    dtype = next(floats, rows).dtype
    # Each row is a copy, since a module may work on its input in place.
    logits = [module(row.to(dtype, copy=True)).reshape(-1) for row in rows.split(1)]
    if len(logits[0]) != mdp.num_actions:
        raise ValueError(
            f"The policy gives {len(logits[0])} outputs, but there are {mdp.num_actions} "
            "actions. Make it return one logit per action."
        )
    return logits
