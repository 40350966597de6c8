"""On a finite MDP: the policy's true objective, its gap to the optimum and the critic's error."""

import gymnasium as gym

from torchpg import exact
from torchpg.agent import Agent
from torchpg.learning.objectives import Average
from torchpg.training.tally import Row

NAMES = ("true_objective", "optimality_gap", "value_error")
SMALL = 100
LARGEST = 2_000


class Truth:
    def __init__(self, mdp: exact.FiniteMDP, agent: Agent) -> None:
        self.mdp, self.agent = mdp, agent
        self.gamma = None if isinstance(agent.objective, Average) else agent.objective.gamma
        self.optimum = float(
            exact.objective(mdp, exact.optimal_policy(mdp, self.gamma), self.gamma)
        )

    @classmethod
    def of(cls, env: gym.Env, agent: Agent) -> "Truth | None":
        """None unless the task has a table that describes it and can be solved."""
        table = getattr(env.unwrapped, "P", None)
        if isinstance(table, dict | list) and len(table) > LARGEST:
            return None
        try:
            return cls(exact.FiniteMDP.from_env(env), agent)
        except ValueError:
            return None

    def for_window(self, start: int, end: int, thinned: bool) -> Row:
        """A solve costs thousands of steps, so `thinned` allows 18 for each tenfold of steps."""
        spacing = 10 ** len(str(start)) // 20 if thinned and start >= 1000 else 1
        if self.mdp.num_states > SMALL:
            spacing = max(spacing, 20 * self.mdp.num_states)
        due = start == 0 or start // spacing < end // spacing
        return self.measure() if due else dict.fromkeys(NAMES)

    def measure(self) -> Row:
        policy, values = self.agent.tabulate(self.mdp.observations)
        # Only what float32 rounding took away: the solver insists on rows that sum to 1.
        policy = policy / policy.sum(-1, keepdims=True, dtype="float64")
        row: Row = dict.fromkeys(NAMES)
        try:
            row["true_objective"] = float(exact.objective(self.mdp, policy, self.gamma))
            row["optimality_gap"] = self.optimum - row["true_objective"]
            if values is not None:
                row["value_error"] = float(exact.value_error(self.mdp, policy, values, self.gamma))
        except ValueError:
            pass  # Some policies have no value, such as one that never ends when γ = 1.
        return row
