"""Defaults that depend on the model and the algorithm. `docs/algorithms.md` tabulates them."""

from dataclasses import replace

from gymnasium.spaces import Box

from torchpg.assembly.modules import Modules
from torchpg.assembly.recipe import Recipe, filled
from torchpg.features import Features, Tiles
from torchpg.learning.algorithms import AllActions, Natural, Reinforce
from torchpg.learning.critics import LSTDCritic
from torchpg.learning.step_rules import SGD, Bounded, DefaultRule, Intentional, ObGD, StepRule


def _linear_sgd(recipe: Recipe, feature_norm: float, measured: bool) -> tuple[float, float]:
    """Divided by ‖φ‖², a step size is the share of the error that one step removes."""
    algo = recipe.algo
    actor, critic = 0.1 / feature_norm, 0.1 / feature_norm
    # Measured values have outliers, with a ‖φ‖² many times the typical one.
    outliers = measured and not isinstance(recipe.model, Features)
    if outliers:
        actor /= 10
    if isinstance(algo, Reinforce):
        actor = min(1e-3, 5e-3 / feature_norm)
    elif isinstance(algo, Natural):
        actor /= 30
    if not recipe.normalize:  # Raw rewards give errors some ten times as large.
        actor /= 10
    # A window's steps all correct the same error, so their sum would overshoot.
    if isinstance(algo, Reinforce) or (algo.holds and outliers):
        critic /= 50
    elif algo.holds or outliers:
        critic /= 10
    return actor, critic


def _caution(recipe: Recipe) -> float:
    """By how much the actor of a network, or of the bounded rule, must step more slowly."""
    algo = recipe.algo
    if recipe.critic == "none":
        return 50
    if isinstance(algo, Natural):  # u is an average, so its steps add up instead of cancelling.
        return 10
    if isinstance(algo, AllActions) and algo.sampled:
        return 10
    return 3 if isinstance(recipe.critic, LSTDCritic) else 1


def step_sizes(recipe: Recipe, rule: StepRule, modules: Modules) -> tuple[float, float]:
    """α for the actor and the critic."""
    space, feature_norm = recipe.action_space, modules.feature_norm
    entries = max(space.low.size, 1) if isinstance(space, Box) else 1
    if isinstance(rule, Intentional):  # The paper's 0.05, for MuJoCo, collapses on smaller tasks.
        return 0.01 * min(entries, 5) if isinstance(space, Box) else 0.002, 0.5
    if isinstance(rule, ObGD):
        return 1.0, 1.0
    if feature_norm is not None:
        if not isinstance(rule, Bounded):
            return _linear_sgd(recipe, feature_norm, modules.flatten.any_measured)
        actor, critic = 1e-2 / feature_norm, 3e-2 / feature_norm
    elif isinstance(rule, Bounded) and recipe.algo.paced:
        # Each entry of the action has a smaller part in δ, so less of a bounded step is signal.
        actor = critic = 2e-4 * min(entries**0.5, 3)
    elif isinstance(rule, Bounded):
        actor, critic = 1e-4, 2e-4 if isinstance(space, Box) else 3e-4
    else:
        actor = critic = 1e-5 if recipe.algo.holds else 1e-4
    return actor / _caution(recipe), critic


def with_defaults(recipe: Recipe, modules: Modules, gaussian: bool) -> Recipe:
    """`recipe` with its step rule chosen, and no None left in the rule or the algorithm."""
    rule, feature_norm = recipe.optimizer, modules.feature_norm
    linear = feature_norm is not None
    if isinstance(rule, DefaultRule):
        rule = (SGD if linear else Bounded)(rule.actor_lr, rule.critic_lr)
    algo = filled(
        recipe.algo,
        entropy=0.0 if linear else 0.01 if isinstance(recipe.action_space, Box) else 0.2,
        variance_scaled=gaussian and isinstance(recipe.model, Tiles) and isinstance(rule, SGD),
        paced=gaussian and recipe.normalize and not linear and isinstance(rule, Bounded),
        advantage_lr=0.01 / feature_norm if feature_norm else 1e-3,
        damping=0.0 if linear else 3.0,
    )
    # What R̄ lags by, a network adds to all its values, and they drift until their shape is lost.
    quick = recipe.objective.centering and not linear
    objective = filled(recipe.objective, rate=1e-2 if quick else 1e-3)
    recipe = replace(recipe, algo=algo, objective=objective)
    actor_lr, critic_lr = step_sizes(recipe, rule, modules)
    return replace(recipe, optimizer=filled(rule, actor_lr=actor_lr, critic_lr=critic_lr))
