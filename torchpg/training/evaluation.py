"""Running an agent without learning."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from torchpg.agent import Agent
from torchpg.training import stream
from torchpg.training.environment import is_continuing

EPISODES = 10
STEPS = 10_000
LONGEST_EPISODE = 10_000
BATCHES = 10
VIDEO_FRAMES = 500


@dataclass(frozen=True)
class Estimate:
    """The mean of independent samples."""

    samples: tuple[float, ...]

    @property
    def mean(self) -> float:
        return float(np.mean(self.samples))

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval by Student's t. A single sample has none."""
        count = len(self.samples)
        if count < 2:
            return None
        from scipy.special import stdtrit

        half = float(stdtrit(count - 1, 0.975) * np.std(self.samples, ddof=1) / math.sqrt(count))
        return self.mean - half, self.mean + half

    def __str__(self) -> str:
        if self.interval is None:
            return f"{self.mean:.5g}"
        return f"{self.mean:.5g} (95% interval {self.interval[0]:.5g} to {self.interval[1]:.5g})"


@dataclass(frozen=True)
class Evaluation(Estimate):
    """`metric` is "return", with a sample per episode, or "reward_per_step", with one per batch."""

    metric: str
    reward_per_step: float
    returns: tuple[float, ...]
    lengths: tuple[int, ...]
    cut: int
    """How many of the episodes had not ended by `max_episode_steps`."""


def evaluate(
    env: gym.Env,
    agent: Agent,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    greedy: bool = False,
    seed: int = 0,
    action_mask: bool = False,
    max_episode_steps: int | None = None,
    video: str | Path | None = None,
) -> Evaluation:
    """Measure the return over `episodes`, or the reward per step over `steps`.

    The default is 10 episodes, or 10,000 steps of a continuing task. An episode with no time
    limit of its own is cut at `max_episode_steps` (10,000), so this always ends. `video` is a
    GIF of the first 500 steps, for which `env` needs render_mode="rgb_array".
    """
    if episodes is not None and steps is not None:
        raise ValueError("An evaluation takes episodes or steps, not both.")
    if episodes is None and steps is None:
        episodes, steps = (None, STEPS) if is_continuing(env) else (EPISODES, None)
    if not (episodes or steps or 0) >= 1:
        raise ValueError("An evaluation needs at least one episode or step.")
    if video is not None and env.render_mode != "rgb_array":
        raise ValueError('A video needs an environment made with render_mode="rgb_array".')
    own_limit = env.spec.max_episode_steps if env.spec else None
    limit = max_episode_steps or own_limit or (LONGEST_EPISODE if episodes else math.inf)

    rewards: list[float] = []
    returns: list[float] = []
    lengths: list[int] = []
    frames: list[Any] = []
    start = cut = 0
    observation, info = env.reset(seed=seed)
    while len(returns) < (episodes or math.inf) and len(rewards) < (steps or math.inf):
        if video is not None and len(frames) < VIDEO_FRAMES:
            frames.append(_picture(env.render()))
        mask = stream.action_mask(info) if action_mask else None
        action = agent.act(observation, mask, learn=False, greedy=greedy)
        observation, reward, terminated, truncated, info = env.step(action)
        rewards.append(float(reward))
        if not math.isfinite(rewards[-1]):
            raise ValueError(f"The environment gave a reward of {reward} during evaluation.")
        if terminated or truncated or len(rewards) - start >= limit:
            cut += not (terminated or truncated)
            returns.append(math.fsum(rewards[start:]))
            lengths.append(len(rewards) - start)
            start = len(rewards)
            observation, info = env.reset()
    if video is not None:
        delay = max(1000 / env.metadata.get("render_fps", 20), 20)  # Browsers slow faster GIFs.
        frames[0].save(
            video, "GIF", save_all=True, append_images=frames[1:], duration=delay, loop=0
        )

    if steps:
        # Neighbouring rewards are correlated, but the means of long batches hardly are.
        batches = np.array_split(rewards, min(BATCHES, steps))
        samples = [float(batch.mean()) for batch in batches]
    else:
        samples = returns
    metric = "reward_per_step" if steps else "return"
    mean_reward = float(np.mean(rewards))
    return Evaluation(tuple(samples), metric, mean_reward, tuple(returns), tuple(lengths), cut)


def _picture(frame: Any) -> Any:
    from PIL import Image

    pixels = np.asarray(frame)
    if pixels.dtype.kind == "f":
        pixels = (255 * pixels).astype(np.uint8)
    image = Image.fromarray(pixels)
    zoom = max(200 // image.width, 1)  # MinAtar's screen is ten pixels wide.
    size = (image.width * zoom, image.height * zoom)
    return image.resize(size, Image.Resampling.NEAREST).quantize()
