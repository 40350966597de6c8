"""Defaults that depend on the model and the algorithm. `docs/algorithms.md` tabulates them."""

from dataclasses import replace

from gymnasium.spaces import Box

from torchpg.assembly.recipe import Recipe, filled
from torchpg.features import Tiles
from torchpg.learning.algorithms import AllActions, Natural, Reinforce
from torchpg.learning.step_rules import SGD, Bounded, DefaultRule, Intentional, ObGD, StepRule


def step_sizes(recipe: Recipe, rule: StepRule, feature_norm: float | None) -> tuple[float, float]:
    """α for the actor and the critic. `feature_norm` is a linear model's typical ‖φ‖²."""
    algo, continuous = recipe.algo, isinstance(recipe.action_space, Box)
    if isinstance(rule, Intentional):
        return 0.05, 0.5
    if isinstance(rule, ObGD):
        return 1.0, 1.0
    if isinstance(rule, Bounded):
        actor, critic = 1e-4, 2e-4 if continuous else 3e-4
        if feature_norm is not None:
            actor, critic = 1e-2 / feature_norm, 3e-2 / feature_norm
    elif feature_norm is not None:
        actor, critic = (0.1 if recipe.normalize else 0.01) / feature_norm, 0.1 / feature_norm
    else:
        actor, critic = 1e-4, 1e-4
    if isinstance(algo, Reinforce):
        actor *= 1.0
    if isinstance(algo, Natural):
        actor *= 1.0
    if isinstance(algo, AllActions):
        actor *= 1.0
    return actor, critic


def with_defaults(recipe: Recipe, feature_norm: float | None) -> Recipe:
    """`recipe` with its step rule chosen, and no None left in the rule or the algorithm."""
    rule, linear = recipe.optimizer, feature_norm is not None
    continuous = isinstance(recipe.action_space, Box)
    if isinstance(rule, DefaultRule):
        rule = (SGD if linear else Bounded)(rule.actor_lr, rule.critic_lr)
    actor_lr, critic_lr = step_sizes(recipe, rule, feature_norm)
    algo = filled(
        recipe.algo,
        entropy=0.0 if linear else 0.01 if continuous else 0.2,
        variance_scaled=continuous and isinstance(recipe.model, Tiles) and isinstance(rule, SGD),
        advantage_lr=0.01 / feature_norm if feature_norm else 1e-3,
        damping=0.0 if linear else 3.0,
    )
    return replace(
        recipe, algo=algo, optimizer=filled(rule, actor_lr=actor_lr, critic_lr=critic_lr)
    )
