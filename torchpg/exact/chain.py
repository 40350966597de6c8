"""The Markov chain that a policy makes of an MDP, with its values and its long run."""

from functools import cached_property

import torch
from torch import Tensor

from torchpg.exact.linear import finite, solve, sum_until_exit
from torchpg.exact.mdp import FiniteMDP


class Chain:
    """`mdp` under the [S, A] policy `table`, judged by the objective that `gamma` names.

    With `restarting`, a termination leads to the initial distribution.
    """

    def __init__(
        self, mdp: FiniteMDP, table: Tensor, gamma: float | None, *, restarting: bool = False
    ) -> None:
        if not restarting:
            check_objective(mdp, gamma)
        self.mdp, self.table, self.gamma = mdp, table, gamma
        self.discount = 1.0 if gamma is None else gamma
        self.transitions = torch.einsum("sa,sat->st", table, mdp.transitions)
        self.rewards = (table * mdp.rewards).sum(-1)
        self.endings = (table * mdp.endings).sum(-1)
        if restarting:
            self.transitions = self.transitions + torch.outer(self.endings, mdp.initial)
            self.endings = torch.zeros_like(self.endings)

    @cached_property
    def reaches(self) -> Tensor:
        """[S, S]: whether state i can lead to state j, in zero or more steps."""
        reaches = (self.transitions > 0).fill_diagonal_(True)
        while True:
            further = reaches.float() @ reaches.float() > 0
            if further.equal(reaches):
                return reaches
            reaches = further

    @cached_property
    def reachable(self) -> Tensor:
        """[S]: whether the state can be reached from the start."""
        return self.reaches[self.mdp.initial > 0].any(0)

    @cached_property
    def recurrent(self) -> Tensor:
        """[S]: whether the chain, once in the state, returns to it for ever."""
        leaves = (self.reaches & ~self.reaches.T) | (self.reaches & (self.endings > 0))
        return ~leaves.any(1)

    @cached_property
    def limit(self) -> Tensor:
        """P*, whose row s is the long-run share of time in each state, starting from s.

        The powers of a periodic P have no limit, so this takes one anchor in each recurrent
        class and counts the visits to each state between two returns to it.
        """
        anchors = self.recurrent & ~self.reaches.tril(-1).any(1)
        identity = torch.eye(len(anchors), dtype=torch.float64)
        at_anchors, at_others = identity[anchors], identity[~anchors]
        leaving, onward = self.transitions[anchors], self.transitions[~anchors]
        until_anchor = sum_until_exit(onward[:, ~anchors], onward[:, anchors].sum(1), at_others)
        cycles = at_anchors + leaving[:, ~anchors] @ until_anchor
        entering = at_anchors.T + at_others.T @ (until_anchor @ self.transitions[:, anchors])
        return finite(entering @ (cycles / cycles.sum(1, keepdim=True)))

    @cached_property
    def gains(self) -> Tensor:
        """[S]: the reward per step that values are measured from; 0 when discounting."""
        if self.gamma is None:
            return self.limit @ self.rewards
        return torch.zeros_like(self.rewards)

    @cached_property
    def visits(self) -> Tensor:
        """[S]: the weights of the policy-gradient theorem, d or η."""
        if self.gamma is None:
            return self.mdp.initial @ self.limit
        # With γ = 1, a loop that is never entered would make the whole system singular.
        entered = self.reachable if self.gamma == 1 else torch.ones_like(self.rewards).bool()
        self._require_termination(entered)
        onward = self.gamma * self.transitions * entered[:, None]
        return solve(_identity_minus(onward).T, self.mdp.initial)

    @cached_property
    def state_values(self) -> Tensor:
        """[S]: v. Differential values are the ones whose long-run mean is 0."""
        if self.gamma is None:
            return solve(_identity_minus(self.transitions) + self.limit, self.rewards - self.gains)
        self._require_termination(torch.ones_like(self.rewards).bool())
        return solve(_identity_minus(self.gamma * self.transitions), self.rewards)

    @cached_property
    def action_values(self) -> Tensor:
        """[S, A]: q."""
        onward = self.mdp.transitions @ self.state_values
        return self.mdp.rewards - self.gains[:, None] + self.discount * onward

    def require_one_recurrent_class(self, purpose: str) -> None:
        """Refuse a chain whose long run depends on which class it falls into."""
        states = (self.recurrent & self.reachable).nonzero().squeeze(1)
        apart = ~self.reaches[states][:, states]
        if apart.any():
            first, second = states[apart.nonzero()[0]].tolist()
            raise ValueError(
                f"This policy can end up in several recurrent classes (states {first} and "
                f"{second} never meet), but {purpose} assumes one. Start the MDP inside one "
                "class, or connect them."
            )

    def _require_termination(self, states: Tensor) -> None:
        if self.gamma == 1 and (trapped := self.recurrent & states).any():
            raise ValueError(
                f"This policy never terminates from state {int(trapped.nonzero()[0])}, so with "
                "gamma=1 its sums do not converge. Set gamma below 1."
            )


def check_objective(mdp: FiniteMDP, gamma: float | None) -> None:
    """Refuse a `gamma` that names no objective on `mdp`."""
    if gamma is None:
        if mdp.episodic:
            raise ValueError(
                "gamma=None is the average reward, but this MDP terminates, so it has no long "
                "run. Set gamma, or wrap the environment in torchpg.envs.Continuing."
            )
    elif not 0 <= gamma <= 1:
        raise ValueError(
            f"gamma is {gamma}, which is no discount. Set it from 0 to 1, or to None for the "
            "average reward."
        )
    elif gamma == 1 and not mdp.episodic:
        raise ValueError(
            "gamma=1 sums an episode's rewards, but this MDP never terminates. Set gamma below 1, "
            "or to None for the average reward."
        )


def _identity_minus(matrix: Tensor) -> Tensor:
    return torch.eye(len(matrix), dtype=torch.float64) - matrix
