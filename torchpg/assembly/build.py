"""Putting a learner together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from torchpg.assembly import refusals
from torchpg.assembly.defaults import with_defaults
from torchpg.assembly.modules import Modules, as_table
from torchpg.assembly.recipe import Recipe, filled
from torchpg.learning.algorithms import AllActions, Natural, Prediction
from torchpg.learning.critics import ActionValues, Critic, LeastSquares, LSTDCritic, StateValues
from torchpg.learning.directions import AllActionsDirection, Direction, NaturalDirection
from torchpg.learning.functional import Network
from torchpg.learning.learner import AVERAGE, Learner
from torchpg.learning.normalizers import Moments, RewardScaler, zero
from torchpg.learning.objectives import Average
from torchpg.learning.state import Memory, Numbers, State
from torchpg.learning.step_rules import SGD
from torchpg.learning.traces import RingTraces, Traces, ring_length
from torchpg.networks.initialization import zero_
from torchpg.policies import GaussianPolicy, Policy, SoftmaxPolicy
from torchpg.tree import Params, clone

INITIAL_WEIGHTS = 0  # The stream of random numbers; acting has the next ones.


@dataclass
class Assembly:
    recipe: Recipe
    """With every default filled in, so that a checkpoint outlives a change of defaults."""
    learner: Learner
    state: State
    numbers: Numbers
    outputs: int
    policy: nn.Module
    """What `Agent.policy` and `Agent.critic` show."""
    critic: nn.Module | None
    python_state: list[str]


def assemble(recipe: Recipe) -> Assembly:
    refusals.check_choices(recipe)
    seed = np.random.SeedSequence([recipe.seed, INITIAL_WEIGHTS]).generate_state(1)[0]
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.no_grad():
        torch.default_generator.manual_seed(int(seed))
        return _assemble(recipe)


def _assemble(recipe: Recipe) -> Assembly:
    modules = Modules(recipe)
    policy, policy_choice, outputs = modules.policy()
    plain = isinstance(recipe.policy, nn.Module) and not isinstance(recipe.policy, Policy)
    acts = not isinstance(recipe.algo, Prediction)
    actor = modules.network("policy", policy, outputs, acts, "network." if plain else "")
    critic, shown, critic_choice = _critic(modules, outputs)
    recipe = replace(recipe, policy=policy_choice, critic=critic_choice)
    recipe = with_defaults(recipe, modules, isinstance(policy, GaussianPolicy))
    algo, direction = recipe.algo, _direction(recipe, policy)
    refusals.check_rule(recipe, direction)

    actor_traces = _traces(recipe, actor, direction) if acts else None
    critic_traces = (
        _traces(recipe, critic.network, direction) if isinstance(critic, StateValues) else None
    )
    if isinstance(critic, StateValues) and critic_traces:
        critic.network = critic_traces.network
    learner = Learner(
        modules.flatten,
        policy,
        actor_traces.network if actor_traces else actor,
        critic,
        direction,
        recipe.optimizer,
        actor_traces,
        critic_traces,
        centers=recipe.objective.centering,
        discounts_updates=algo.discount_updates,
        holds=algo.holds,
    )
    state = _first_state(learner, modules.store, recipe.normalize)
    return Assembly(
        recipe,
        learner,
        state,
        _numbers(recipe),
        outputs,
        policy.network if plain else policy,
        shown,
        modules.python_state,
    )


def _critic(modules: Modules, actions: int) -> tuple[Critic, nn.Module | None, Any]:
    """The critic, its module, and the choice that would give it again."""
    recipe, choice = modules.recipe, modules.recipe.critic
    if choice == "none":
        return Critic(), None, choice
    if isinstance(choice, LSTDCritic):
        choice = filled(choice, features=modules.default_basis())
        basis, size = modules.basis(choice.features)
        critic = LeastSquares(
            basis, "critic.weight", choice, size, isinstance(recipe.objective, Average)
        )
        values = zero_(nn.Linear(size, 1, bias=False, dtype=torch.float64)).requires_grad_(False)
        modules.store[critic.key] = values.weight
        return critic, values, choice
    kind, outputs = (
        (ActionValues, actions) if isinstance(recipe.algo, AllActions) else (StateValues, 1)
    )
    module = modules.from_model(outputs) if choice == "td" else choice
    return kind(modules.network("critic", module, outputs, learns=True)), module, choice


def _direction(recipe: Recipe, policy: Policy) -> Direction:
    algo = recipe.algo
    if isinstance(algo, AllActions):
        if not isinstance(policy, SoftmaxPolicy):
            raise ValueError(
                f"algo=all_actions needs each action's probability, but {type(policy).__name__} "
                "is not a SoftmaxPolicy. Subclass that, or use algo=actor_critic."
            )
        return AllActionsDirection(algo.sampled)
    gaussian = isinstance(policy, GaussianPolicy)
    for option in ("variance_scaled", "paced"):
        if getattr(algo, option) and not gaussian:
            raise ValueError(f"algo.{option} depends on σ, so it needs a Gaussian policy.")
    if isinstance(algo, Natural):
        return NaturalDirection(variance_scaled=algo.variance_scaled)
    floored = algo.paced and recipe.objective.centering
    return Direction("entropy" in vars(algo), algo.variance_scaled, algo.paced, floored)


def _traces(recipe: Recipe, network: Any, direction: Direction) -> Traces | None:
    if not network.trainable:
        return None
    decay, table = recipe.objective.gamma * recipe.algo.lam, as_table(network)
    # A row may stand in the ring many times, so only a rule that is linear in z can use one.
    online_sgd = type(recipe.optimizer) is SGD and not recipe.algo.holds and direction.follows_trace
    if table and online_sgd and decay < 1:
        return RingTraces(table, ring_length(decay))
    return Traces(network)


def _numbers(recipe: Recipe) -> Numbers:
    algo, rule = recipe.algo, recipe.optimizer
    solver = recipe.critic if isinstance(recipe.critic, LSTDCritic) else LSTDCritic()
    values = {
        "gamma": recipe.objective.gamma,
        "lam": algo.lam,
        "average_rate": recipe.objective.rate,
        "actor_lr": rule.actor_lr,
        "critic_lr": rule.critic_lr,
        "advantage_lr": algo.advantage_lr,
        "damping": algo.damping,
        "entropy": algo.entropy,
        "window": algo.window or float("inf"),
        "forgetting": solver.forgetting,
        "epsilon": solver.epsilon,
    }
    return Numbers(**{k: torch.tensor(float(v), dtype=torch.float64) for k, v in values.items()})


def _first_state(learner: Learner, store: Params, normalize: bool) -> State:
    store[AVERAGE] = zero()
    flatten, critic = learner.flatten, learner.critic
    here = learner.see(None, flatten.random(np.random.default_rng(0)))

    def memory(traces: Traces | None, has_trace: bool = True) -> Memory | None:
        if traces is None:
            return None
        trace, ring = traces.init(store, here)
        rule = clone(learner.rule.init(traces.network.parameters(store)))
        return Memory(trace if has_trace else {}, ring, rule)

    networks: list[Network] = [n for n in (learner.actor, critic.network) if n is not None]
    changing = [
        t.network.keys[name]
        for t in (learner.actor_traces, learner.critic_traces)
        if t
        for name in t.network.trainable
    ]
    changing += [AVERAGE, *([critic.key] if isinstance(critic, LeastSquares) else [])]
    standardizes = normalize and flatten.any_measured and not all(n.raw for n in networks)
    statistics: dict[str, Tensor] = learner.actor(clone(store), here, learner.policy.statistics)
    metrics = ["count", "td_error", *(["value"] if critic.network else []), *statistics]
    return State(
        store=store,
        held={key: torch.zeros_like(store[key]) for key in changing if learner.holds},
        actor=memory(learner.actor_traces, learner.direction.has_trace),
        critic=memory(learner.critic_traces),
        direction=learner.direction.init(learner.actor.parameters(store)),
        lstd=critic.init() if isinstance(critic, LeastSquares) else None,
        observations=Moments.empty(flatten.size) if standardizes else None,
        rewards=RewardScaler.empty() if normalize else None,
        carry=zero(),
        emphasis=zero() + 1,
        age=zero(),
        average_weight=zero(),
        totals={name: zero() for name in metrics},
        alert=torch.zeros((), dtype=torch.int64),
    )
