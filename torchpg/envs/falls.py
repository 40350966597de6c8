"""A way to fall, for a task that never terminates by itself."""

from typing import Any, SupportsFloat

import gymnasium as gym


class EndOnTilt(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Terminates once entry `index` of the observation, an angle, is beyond ±`limit`.

    HalfCheetah cannot get up from its back, so with no resets its first flip would be for ever.
    """

    def __init__(self, env: gym.Env, index: int, limit: float) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, index=index, limit=limit)
        gym.Wrapper.__init__(self, env)
        self.index, self.limit = index, limit

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        fallen = bool(abs(observation[self.index]) > self.limit)
        return observation, reward, terminated or fallen, truncated, info
