"""The rule. `act` and `learn` are pure functions, run eagerly or compiled as they stand.

δ   = R − R̄ + γ·(1 − terminated)·v(S′) − v(S)
R̄  += α₁·δ
z^w = γλ·z^w + ∇v(S)          w += α₂·δ·z^w
z^θ = γλ·z^θ + I·ψ            θ += α₃·δ·z^θ
I   = γ·I
at an episode's end:          z^w = z^θ = 0,  I = 1
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torchpg.features.spaces import Flatten
from torchpg.learning import lstd
from torchpg.learning.commit import commit, hold
from torchpg.learning.critics import ActionValues, Critic, LeastSquares, Question
from torchpg.learning.directions import Direction, Evidence
from torchpg.learning.functional import Network, Observation
from torchpg.learning.normalizers import Moments, RewardScaler, observe, reward_scale, standardize
from torchpg.learning.objectives import td_error
from torchpg.learning.state import DIVERGED, UNSETTLED, Choice, Memory, Numbers, Outcome, State
from torchpg.learning.step_rules import Signal, StepRule
from torchpg.learning.traces import Traces
from torchpg.tree import Params

AVERAGE = "average_reward"
SCALER_MEMORY = 0.99  # Of the reward scaler, where γ is 1 and its sum would have no bound.


@dataclass
class Learner:
    """The parts of one algorithm. They fix the graph's structure; every number is an argument."""

    flatten: Flatten
    policy: Any
    actor: Network
    critic: Critic
    direction: Direction
    rule: StepRule
    actor_traces: Traces | None
    """None if the actor does not learn; likewise for a critic that needs no gradient."""
    critic_traces: Traces | None
    centers: bool
    discounts_updates: bool
    holds: bool

    def see(self, moments: Moments | None, packed: Tensor) -> Observation:
        raw = self.flatten(packed)
        if moments is None:
            return Observation(raw, raw)
        scaled = standardize(moments, raw)
        if not self.flatten.all_measured:
            scaled = torch.where(self.flatten.measured, scaled, raw)
        return Observation(raw, scaled)

    def act(
        self, state: State, observation: Tensor, mask: Tensor, noise: Tensor, greedy: Tensor
    ) -> Choice:
        """A ~ π(·|S), or its mode if `greedy`."""
        policy = self.policy

        def choose(output: Tensor) -> Choice:
            finite = output.isfinite().all()
            output = policy.restrict(output, mask)
            sample = policy.sample(output, noise.to(output.dtype))
            action = torch.where(greedy, policy.mode(output), sample)
            alert = torch.where(finite, 0, DIVERGED)
            return Choice(observation, mask, action, policy.to_environment(action), alert)

        return self.actor(state.store, self.see(state.observations, observation), choose)

    def learn(self, state: State, numbers: Numbers, choice: Choice, outcome: Outcome) -> State:
        """One step of the rule. Every value and gradient uses the parameters from before it."""
        store, policy, direction = state.store, self.policy, self.direction
        reward, terminated, truncated, overridden = outcome.signals.unbind()
        going = (1 - terminated) * (1 - truncated)
        release = (going == 0) | (state.age + 1 >= numbers.window)
        discount = numbers.gamma * (1 - terminated)
        decay = numbers.gamma * numbers.lam

        here = self.see(state.observations, choice.observation)
        moments = observe(state.observations, here.raw) if state.observations else None
        there = self.see(moments, outcome.observation)
        scaler, reward, scale = self._scale(state, numbers, reward, going)
        unit = torch.where(scale > 0, 1 / scale, 0.0)

        def next_probabilities() -> Tensor:
            return self.actor(
                store, there, lambda x: policy.probabilities(policy.restrict(x, outcome.mask))
            )

        estimate = self.critic.estimate(
            store, Question(here, choice.action, there, next_probabilities)
        )
        value_unit = unit if isinstance(self.critic, LeastSquares) else 1.0
        value, next_value = (value_unit * v.double() for v in estimate[:2])
        delta = td_error(unit * (reward - store[AVERAGE]), value, next_value, discount)

        increments: dict[str, Any] = {}
        critic, actor, direction_state = state.critic, state.actor, state.direction
        credit = 1 - overridden

        if self.critic_traces and critic:
            # A value of the action that was not taken must learn nothing from this step.
            gradient, kept = estimate.gradient, state.carry * decay
            if isinstance(self.critic, ActionValues):
                gradient, kept = {k: credit * g for k, g in gradient.items()}, credit * kept
            trace = self.critic_traces.accumulate(critic.trace, critic.ring, gradient, kept)
            signal = _signal("critic", numbers.critic_lr, delta, trace, gradient, decay)
            critic = self._step(self.critic_traces, critic, trace, signal, store, here, increments)

        weight = state.emphasis * credit
        evidence = Evidence(choice.action, delta, estimate.action_values, numbers.entropy)

        def objective(output: Tensor) -> tuple[Tensor, Any]:
            output = policy.restrict(output, choice.mask)
            scalar, fixed = direction.objective(policy, output, evidence), output.detach()
            beside = policy.statistics(fixed), direction.pace(policy, fixed)
            return weight.to(scalar.dtype) * scalar, beside

        if self.actor_traces and actor:
            gradient, (metrics, pace) = self.actor.gradient(store, here, objective)
            kept = state.carry * decay * credit
            trace = self.actor_traces.accumulate(actor.trace, actor.ring, gradient, kept)
            signal = _signal("actor", pace * numbers.actor_lr, delta, trace, gradient, decay)
            signal, direction_state = direction.redirect(direction_state, signal, weight, numbers)
            actor = self._step(self.actor_traces, actor, trace, signal, store, here, increments)
        else:
            _, (metrics, _) = self.actor(store, here, objective)

        average_weight = state.average_weight + numbers.average_rate * (1 - state.average_weight)
        if self.centers:
            increments[AVERAGE] = numbers.average_rate * delta
            if scaler:
                # Early steps are large, so one must count those of its window that are still held.
                error = scale * delta - state.held.get(AVERAGE, 0.0)
                increments[AVERAGE] = (
                    numbers.average_rate / average_weight.clamp(min=1e-300) * error
                )

        solver, alert = state.lstd, torch.zeros_like(state.alert)
        if isinstance(self.critic, LeastSquares) and solver:
            solver = self._solve(self.critic, state, numbers, here, reward, there, discount)
            solved = {self.critic.key: solver.weights[None, : self.critic.size]}
            if self.critic.average:
                solved[AVERAGE] = solver.weights[-1]
            increments |= {k: w - store[k] - state.held.get(k, 0.0) for k, w in solved.items()}
            alert = torch.where(solver.backlog.length > 0, UNSETTLED, alert)

        held = state.held
        if self.holds:
            increments, held = hold(held, increments, release)
        metrics |= {"count": 1.0, "td_error": delta.square(), "value": scale * value}
        emphasis = numbers.gamma * state.emphasis if self.discounts_updates else state.emphasis
        return State(
            store=commit(store, increments),
            held=held,
            actor=actor,
            critic=critic,
            direction=direction_state,
            lstd=solver,
            observations=moments,
            rewards=scaler,
            carry=(~release).double(),
            emphasis=torch.where(going > 0, emphasis, 1.0),
            age=torch.where(release, 0.0, state.age + 1),
            average_weight=average_weight,
            totals={name: total + metrics[name] for name, total in state.totals.items()},
            alert=torch.where(delta.isfinite() & (state.alert != DIVERGED), alert, DIVERGED),
        )

    def _scale(
        self, state: State, numbers: Numbers, reward: Tensor, going: Tensor
    ) -> tuple[RewardScaler | None, Tensor, Tensor]:
        """The new scaler, the reward counted from its origin, and the scale to divide by."""
        if state.rewards is None:
            return None, reward, torch.ones_like(reward)
        recent, moments, origin = state.rewards
        memory = numbers.gamma
        if self.centers:
            unset = (moments.samples == 0) & (state.average_weight == 0)
            origin = torch.where(unset, reward, origin)
            memory = memory.clamp(max=SCALER_MEMORY)
        recent = memory * recent + (reward - origin - state.store[AVERAGE])
        moments = observe(moments, recent)
        return RewardScaler(going * recent, moments, origin), reward - origin, reward_scale(moments)

    def _step(
        self,
        traces: Traces,
        memory: Memory,
        trace: Params,
        signal: Signal,
        store: Params,
        here: Observation,
        increments: dict[str, Any],
    ) -> Memory:
        """Run the step rule, and add to `increments`, so a shared trunk gets both roles'."""
        increment, rule_state = self.rule.step(memory.rule, signal)
        ring = traces.advance(memory.ring, store, here)
        for name, change in traces.spread(increment, ring).items():
            key = traces.network.keys[name]
            increments[key] = increments[key] + change if key in increments else change
        return Memory(trace, ring, rule_state)

    def _solve(
        self,
        critic: LeastSquares,
        state: State,
        numbers: Numbers,
        here: Observation,
        reward: Tensor,
        there: Observation,
        discount: Tensor,
    ) -> lstd.LSTDState:
        assert state.lstd is not None
        phi, next_phi = (critic.network(state.store, x) for x in (here, there))
        if not critic.average:
            reward = reward - state.store[AVERAGE]
        decay = state.carry * numbers.gamma * numbers.lam
        forgetting = numbers.forgetting if critic.options.forgetting < 1 else None
        return lstd.update(
            state.lstd, phi, reward, discount * next_phi, decay, forgetting, numbers.epsilon
        )


def _signal(
    role: str, step_size: Tensor, delta: Tensor, trace: Params, gradient: Params, decay: Tensor
) -> Signal:
    update = {name: delta * z for name, z in trace.items()}
    return Signal(role, step_size, update, delta, trace, gradient, decay)
