"""Synthetic run folders, laid out as the trainer writes them."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
import yaml

DEFAULTS = {
    "env": "CartPole-v1",
    "env_kwargs": {},
    "wrappers": [],
    "max_episode_steps": None,
    "continuing": False,
    "termination_reward": None,
    "gamma": 0.99,
    "steps": 1000,
    "algo": {"name": "actor_critic", "lam": 0.8},
    "model": {"name": "mlp", "hidden": [128, 128]},
    "optimizer": {"name": "bounded", "actor_lr": 1e-4},
}


@pytest.fixture
def make_run(tmp_path: Path) -> Callable[..., Path]:
    """Seed `seed + i` earns `levels[i] + step / 1000` a step, in episodes of 50 steps.

    `stops` maps a seed to its last step and its status.
    """

    def make(
        name: str,
        levels: Sequence[float] = (1.0,),
        seed: int = 0,
        stops: dict[int, tuple[int, str]] | None = None,
        windows: Sequence[int] = range(100, 1001, 100),
        **overrides: Any,
    ) -> Path:
        folder = tmp_path / name
        folder.mkdir(parents=True)
        config = DEFAULTS | {"seed": seed, "num_seeds": len(levels), "out": name} | overrides
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        entries = []
        for number, level in enumerate(levels, seed):
            last, status = (stops or {}).get(number, (windows[-1], "finished"))
            error = {"error": "the reward was NaN"} if status == "failed" else {}
            entries.append({"seed": number, "status": status} | error)
            if not last:
                continue
            logs = folder / f"seed_{number}"
            logs.mkdir()
            rows = [f"{s},{level + s / 1000},,{s}\n" for s in windows if s <= last]
            header = "step,reward_per_step,return,value_error\n"
            (logs / "metrics.csv").write_text(header + "".join(rows))
            ends = [] if config["continuing"] else range(50, last + 1, 50)
            rows = [f"{s // 50},{s},{50 * (level + s / 1000)},50\n" for s in ends]
            (logs / "episodes.csv").write_text("episode,step,return,length\n" + "".join(rows))
        (folder / "summary.json").write_text(json.dumps({"steps": windows[-1], "seeds": entries}))
        return folder

    return make
