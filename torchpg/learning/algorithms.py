"""The algorithms, each a setting of the one rule in `learner.py`. None stands for a default."""

from dataclasses import dataclass

from torchpg.options import check_count, check_number

LAMBDA = 0.8


class Algorithm:
    """The settings that an algorithm has unless it offers them as options."""

    lam: float
    #: Weight the actor's update at step t of an episode by γ^t, as the theorem has it.
    discount_updates: bool = False
    #: τ, the size of the entropy bonus.
    entropy: float | None = 0.0
    #: Multiply the score by σ², which keeps a Gaussian policy stable under `sgd` as σ shrinks.
    variance_scaled: bool | None = False
    #: Slow the actor as σ shrinks, so that a step changes a Gaussian's probabilities no faster.
    paced: bool | None = False
    #: Sum the increments, and apply them after `window` steps or at the episode's end.
    holds = False
    window: int | None = None
    advantage_lr: float | None = 0.0
    damping: float | None = 0.0

    def __post_init__(self) -> None:
        check_number("algo.lam", self.lam, high=1)
        check_number("algo.entropy", self.entropy)
        check_number("algo.advantage_lr", self.advantage_lr)
        check_number("algo.damping", self.damping)
        check_count("algo.window", self.window)


@dataclass
class ActorCritic(Algorithm):
    """Actor-critic(λ): θ += α·δ·z at every step."""

    lam: float = LAMBDA
    entropy: float | None = None
    discount_updates: bool = False
    variance_scaled: bool | None = None
    paced: bool | None = None


@dataclass
class ForwardView(Algorithm):
    """θ += α·Σ_t (G_t^λ − v(S_t))·ψ_t over each window, with the parameters held meanwhile."""

    lam: float = LAMBDA
    window: int | None = 32
    discount_updates: bool = False
    holds = True


@dataclass
class Reinforce(Algorithm):
    """θ += α·Σ_t γ^t·(G_t − v(S_t))·ψ_t over each episode: the forward view with λ = 1."""

    window: int | None = None
    discount_updates: bool = True
    lam = 1.0
    holds = True


@dataclass
class AllActions(Algorithm):
    """θ += α·Σ_a q(S,a)·∇π(a|S), or α·q(S,A)·ψ if `sampled`; q learns by Expected Sarsa(λ)."""

    lam: float = LAMBDA
    sampled: bool = False
    discount_updates: bool = False


@dataclass
class Natural(Algorithm):
    """θ += α·u, where u ≈ (F + damping·I)⁻¹∇J learns at the rate `advantage_lr`."""

    lam: float = LAMBDA
    advantage_lr: float | None = None
    damping: float | None = None
    discount_updates: bool = False
    variance_scaled: bool = False


@dataclass
class Prediction(Algorithm):
    """Only the critic learns. A built-in policy is uniform until it adopts a saved one."""

    lam: float = LAMBDA
    discount_updates = True  # With no actor, there is no update that γ^t would weight.
