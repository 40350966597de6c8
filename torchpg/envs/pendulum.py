"""Gymnasium's pendulum as a continuing task."""

from gymnasium.envs.classic_control.pendulum import PendulumEnv


class ContinuingPendulum(PendulumEnv):
    """The dynamics and rewards of Pendulum-v1, in one run that never resets."""

    metadata = PendulumEnv.metadata | {"continuing": True}
