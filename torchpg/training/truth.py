"""On a finite MDP: what the agent has learned, beside the exact answers."""

import gymnasium as gym
import numpy as np

from torchpg import exact
from torchpg.agent import Agent
from torchpg.learning.algorithms import Natural
from torchpg.learning.objectives import Average
from torchpg.learning.step_rules import SGD
from torchpg.training.tally import Row

NAMES = ("true_objective", "optimality_gap", "value_error")
SMALL = 100
LARGEST = 2_000


class Truth:
    def __init__(self, mdp: exact.FiniteMDP, agent: Agent) -> None:
        self.mdp, self.agent = mdp, agent
        self.gamma = None if isinstance(agent.objective, Average) else agent.objective.gamma
        self.best = exact.optimal_policy(mdp, self.gamma)
        self.optimum = float(exact.objective(mdp, self.best, self.gamma))

    @classmethod
    def of(cls, env: gym.Env, agent: Agent) -> "Truth | None":
        """None unless the task has a table that describes it and can be solved."""
        task = getattr(env.unwrapped, "task", None)
        table = getattr(task, "outcomes", getattr(env.unwrapped, "P", None))
        if isinstance(table, dict | list) and len(table) > LARGEST:
            return None
        try:
            mdp = exact.FiniteMDP.from_env(env)
            agent.probabilities(mdp.observations[0])  # A user's own policy may have none.
            return cls(mdp, agent)
        except ValueError:
            return None

    def for_window(self, start: int, end: int, thinned: bool) -> Row:
        """A solve costs thousands of steps, so `thinned` allows 18 for each tenfold of steps."""
        spacing = 10 ** len(str(start)) // 20 if thinned and start >= 1000 else 1
        if self.mdp.num_states > SMALL:
            spacing = max(spacing, 20 * self.mdp.num_states)
        due = start == 0 or start // spacing < end // spacing
        return self.measure() if due else dict.fromkeys(NAMES)

    def _learned(self) -> tuple[np.ndarray, np.ndarray | None]:
        agent, observations = self.agent, self.mdp.observations
        policy = np.array([agent.probabilities(x) for x in observations])
        # Only what float32 rounding took away: the solver insists on rows that sum to 1.
        policy = policy / policy.sum(-1, keepdims=True, dtype="float64")
        if agent.critic is None:
            return policy, None
        values = np.array([agent.value(x) for x in observations])
        if self.gamma is not None and self.gamma < 1:  # What centering took out, if it is on.
            values = values + agent.average_reward / (1 - self.gamma)
        return policy, values

    def measure(self) -> Row:
        policy, values = self._learned()
        row: Row = dict.fromkeys(NAMES)
        try:
            row["true_objective"] = float(exact.objective(self.mdp, policy, self.gamma))
            row["optimality_gap"] = self.optimum - row["true_objective"]
            if values is not None:
                row["value_error"] = float(exact.value_error(self.mdp, policy, values, self.gamma))
        except ValueError:
            pass  # Some policies have no value, such as one that never ends when γ = 1.
        return row

    def by_state(self) -> list[Row]:
        """The learned policy and values beside the optimal ones."""
        policy, values = self._learned()
        try:
            visits = exact.stationary_distribution(self.mdp, policy).numpy()
        except ValueError:
            return []
        optimal = exact.state_values(self.mdp, self.best, self.gamma).numpy()
        if values is not None and self.gamma is None:
            values = values + visits @ (optimal - values)  # Differential values lack a constant.
        columns = {"state": range(len(visits)), "visits": visits, "optimal_value": optimal}
        columns["value"] = [None] * len(visits) if values is None else values
        for name, table in (("action", policy), ("optimal_action", self.best.numpy())):
            columns |= {f"{name}_{index}": column for index, column in enumerate(table.T)}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def gradient_error(self, steps: int, episodes: int) -> float | None:
        """‖g − ∇J‖²/‖∇J‖², where g is the actor's mean update over the window that is closing."""
        agent = self.agent
        scale = agent.hyperparameters["actor_lr"] * (steps if self.gamma is None else episodes)
        natural = isinstance(agent.algo, Natural)
        solve = exact.natural_gradient if natural else exact.policy_gradient
        truth, moved = solve(self.mdp, agent.policy, self.gamma), agent.movement
        size = sum(float(x.square().sum()) for x in truth.values())
        if not (scale and size):
            return None
        errors = (moved[f"policy.{name}"].double() / scale - x for name, x in truth.items())
        return sum(float(x.square().sum()) for x in errors) / size


def check_gradient_logging(truth: Truth | None, agent: Agent) -> None:
    if truth is None:
        raise ValueError(
            "log_gradient needs a finite MDP that can be solved, with log_exact=true and no action "
            "mask. Use one such as torchpg/AccessControl-v0, or leave log_gradient out."
        )
    if truth.gamma is not None and not truth.mdp.episodic:
        raise ValueError(
            "The discounted gradient is a sum over an episode, but this task has none. Set "
            "objective=average, or leave log_gradient out."
        )
    measured = any(name.startswith("policy.") for name in agent.movement)
    if type(agent.optimizer) is not SGD or agent.normalize or not measured:
        raise ValueError(
            "log_gradient reads the gradient off the actor's steps, so nothing may rescale them. "
            "Set optimizer=sgd and normalize=false, with an actor that learns and no tiles."
        )
