"""The true gradient by the policy-gradient theorem, and its natural form.

A module's parameters are those that require a gradient. A table stands for a softmax with one
parameter per state and action, named "logits".
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from torchpg.exact.arrays import Array, as_array
from torchpg.exact.chain import Chain
from torchpg.exact.mdp import FiniteMDP
from torchpg.exact.policy import Policy, logits_by_state, policy_table


class _Softmax(NamedTuple):
    parameters: dict[str, Tensor]
    logits: list[Tensor]
    chain: Chain


@torch.enable_grad()
def policy_gradient(
    mdp: FiniteMDP,
    policy: Policy,
    gamma: float | None,
    *,
    baseline: Array | None = None,
    inputs: Array | None = None,
) -> dict[str, Tensor]:
    """∇J = Σ_s η(s) Σ_a (q(s,a) − b(s))·∇π(a|s) by parameter, with d for η if `gamma` is None.

    `baseline` is b, of shape [S]. Autograd supplies only ∇π; it does not go through η or q.
    """
    parameters, logits, chain = _softmax(mdp, policy, gamma, inputs)
    if gamma is None:
        chain.require_one_recurrent_class("the average-reward gradient theorem")
    values = chain.action_values
    if baseline is not None:
        values = values - as_array("baseline", baseline, states=mdp.num_states)[:, None]
    weights = (chain.visits[:, None] * values).detach()
    surrogate = (weights * torch.stack(logits).double().softmax(-1)).sum()
    return _by_name(_flat_gradient(surrogate, parameters), parameters)


@torch.enable_grad()
def fisher_matrix(
    mdp: FiniteMDP, policy: Policy, gamma: float | None, *, inputs: Array | None = None
) -> Tensor:
    """F = Σ_s η(s) Σ_a π(a|s)·ψψᵀ, over the parameters flattened in order, weighted as ∇J is."""
    softmax = _softmax(mdp, policy, gamma, inputs)
    root = _root_weights(softmax.chain)[:, None] * _scores(softmax)
    return root.T @ root


@torch.enable_grad()
def natural_gradient(
    mdp: FiniteMDP, policy: Policy, gamma: float | None, *, inputs: Array | None = None
) -> dict[str, Tensor]:
    """F⁺∇J by parameter: the shortest u for which ψᵀu best fits the advantage q − v.

    The fit never forms F, which has the square of the number of parameters as its size.
    """
    softmax = _softmax(mdp, policy, gamma, inputs)
    parameters, logits, chain = softmax
    if gamma is None:
        chain.require_one_recurrent_class("the average-reward gradient theorem")
    weights = _root_weights(chain)
    advantages = (chain.action_values - chain.state_values[:, None]).flatten()
    # A softmax always has directions that change nothing; the module's rounding blurs them.
    blur = torch.finfo(logits[0].dtype).eps ** 0.75
    inverse = torch.linalg.pinv(weights[:, None] * _scores(softmax), rtol=blur)
    return _by_name(inverse @ (weights * advantages), parameters)


def _softmax(mdp: FiniteMDP, policy: Policy, gamma: float | None, inputs: Array | None) -> _Softmax:
    if isinstance(policy, nn.Module):
        parameters: dict[str, Tensor] = {
            name: parameter
            for name, parameter in policy.named_parameters()
            if parameter.requires_grad
        }
        logits = logits_by_state(mdp, policy, inputs)
    else:
        parameters = {"logits": policy_table(mdp, policy).detach().log().requires_grad_()}
        logits = list(parameters["logits"])
    if not parameters:
        raise ValueError(
            "The policy has no parameter that requires a gradient, so there is nothing to "
            "differentiate. Unfreeze one, or pass its probabilities as a table."
        )
    table = policy_table(mdp, torch.stack(logits).detach().double().softmax(-1))
    return _Softmax(parameters, logits, Chain(mdp, table, gamma))


def _scores(softmax: _Softmax) -> Tensor:
    """[S·A, parameters]: ψ(s,a) = ∇h(s,a) − Σ_b π(b|s)·∇h(s,b), for logits h."""
    scores = []
    for logits, probabilities in zip(softmax.logits, softmax.chain.table, strict=True):
        jacobian = torch.stack([_flat_gradient(logit, softmax.parameters) for logit in logits])
        scores.append(jacobian - probabilities @ jacobian)
    return torch.cat(scores)


def _root_weights(chain: Chain) -> Tensor:
    # Rounding can leave a state that is never visited with a count just below zero.
    return (chain.visits.clamp(min=0)[:, None] * chain.table).sqrt().flatten()


def _flat_gradient(output: Tensor, parameters: dict[str, Tensor]) -> Tensor:
    gradients = torch.autograd.grad(
        output, list(parameters.values()), retain_graph=True, materialize_grads=True
    )
    return torch.cat([gradient.detach().flatten().double() for gradient in gradients])


def _by_name(flat: Tensor, parameters: dict[str, Tensor]) -> dict[str, Tensor]:
    pieces = flat.split([parameter.numel() for parameter in parameters.values()])
    return {
        name: piece.view(parameter.shape)
        for (name, parameter), piece in zip(parameters.items(), pieces, strict=True)
    }
