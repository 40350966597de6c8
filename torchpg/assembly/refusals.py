"""Choices that cannot work, each refused with its reason."""

from typing import Any

from gymnasium.spaces import Discrete
from torch import nn

from torchpg.assembly.recipe import Recipe
from torchpg.features import Features
from torchpg.learning.algorithms import Algorithm, AllActions, Prediction
from torchpg.learning.critics import LSTDCritic
from torchpg.learning.directions import Direction
from torchpg.learning.objectives import Average, Discounted
from torchpg.learning.step_rules import DefaultRule, StepRule
from torchpg.networks import Conv, Linear
from torchpg.options import check_count
from torchpg.policies import PolicyOptions


def _expect(name: str, value: Any, kinds: Any, example: str) -> None:
    if not isinstance(value, kinds):
        raise ValueError(f"{name} is {value!r}, but it must be {example}.")


def check_choices(recipe: Recipe) -> None:
    algo, critic = recipe.algo, recipe.critic
    _expect("algo", algo, Algorithm, "an algorithm, such as torchpg.ActorCritic()")
    _expect(
        "objective",
        recipe.objective,
        Average | Discounted,
        "torchpg.Average() or torchpg.Discounted()",
    )
    _expect(
        "optimizer", recipe.optimizer, StepRule | DefaultRule, "a step rule, such as torchpg.SGD()"
    )
    _expect(
        "policy",
        recipe.policy,
        nn.Module | PolicyOptions,
        "an nn.Module or torchpg.PolicyOptions()",
    )
    if critic not in ("td", "none"):
        _expect("critic", critic, nn.Module | LSTDCritic, '"td", "lstd", "none" or an nn.Module')
    if isinstance(recipe.model, nn.Module) or not callable(recipe.model):
        example = "such as torchpg.MLP(), or a class; a built module goes in policy= or critic="
        _expect("model", recipe.model, Features | Linear | Conv, example)
    check_count("seed", recipe.seed, low=0)

    if critic == "none" and not (algo.holds and algo.lam == 1):
        raise ValueError(
            f"{type(algo).__name__} learns from a critic's values, so it cannot have critic=none. "
            "Use critic=td, or algo=reinforce."
        )
    if isinstance(algo, AllActions):
        if not isinstance(recipe.action_space, Discrete):
            raise ValueError(
                f"algo=all_actions sums over Discrete actions, but they are {recipe.action_space}. "
                "Use algo=actor_critic."
            )
        if isinstance(critic, LSTDCritic):
            raise ValueError(
                "algo=all_actions needs action values, but critic=lstd learns state values. "
                "Use critic=td."
            )
    if recipe.objective.centering:
        check_task(recipe, continuing=True)


def check_rule(recipe: Recipe, direction: Direction) -> None:
    if (
        recipe.optimizer.needs_trace
        and not direction.follows_trace
        and not isinstance(recipe.algo, Prediction)
    ):
        raise ValueError(
            f"The {type(recipe.optimizer).__name__} step rule sizes the update δ·z, but the update "
            f"of {type(recipe.algo).__name__} has another form. Use optimizer=bounded or sgd."
        )


def check_task(recipe: Recipe, continuing: bool) -> None:
    algo, objective = recipe.algo, recipe.objective
    if not continuing:
        if objective.centering:
            what = "objective=average" if isinstance(objective, Average) else "centering=true"
            raise ValueError(
                f"{what} needs a task that never ends, but this one has episodes. Set "
                "continuing=true, with a termination_reward if it can terminate."
            )
        return
    if algo.holds and algo.window is None:
        raise ValueError(
            f"{type(algo).__name__} applies its update when an episode ends, but a continuing task "
            "has no episodes. Set algo.window (such as 100), or use algo=actor_critic."
        )
    if objective.gamma * algo.lam == 1 and not algo.holds:
        raise ValueError(
            "With γλ = 1 and no episodes, the traces grow without bound. Set algo.lam below 1, or "
            "use algo=forward_view with a window."
        )
    if objective.gamma == 1 and not objective.centering:
        raise ValueError(
            "With gamma=1 and no episodes, the values grow without bound. Use objective=average."
        )
    if algo.discount_updates and objective.gamma < 1 and not isinstance(algo, Prediction):
        raise ValueError(
            "Weighting updates by γ^t stops all learning on a task that never restarts. Set "
            "algo.discount_updates=false, or use objective=average."
        )
