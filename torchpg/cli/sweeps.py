"""Where a sweep's jobs go, and the settings without which Optuna would work against the user."""

import shlex
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from torchpg.cli.arguments import key_of, quoted
from torchpg.training import folder


def job_name(*, _root_: DictConfig) -> str:
    """A job's folder, named by the swept keys: algo.lam-0.5_seed-3."""
    hydra = _root_.hydra
    fixed = hydra.job.config.override_dirname.exclude_keys
    overrides = OmegaConf.to_container(hydra.overrides.task)
    assert isinstance(overrides, list)
    pairs = [f"{key_of(o)}-{o.partition('=')[2]}" for o in overrides if key_of(o) not in fixed]
    # Optuna may draw the same values twice, and both trials may run at once.
    number = [str(hydra.job.num)] if is_tuning(hydra) else []
    return folder.safe_name("_".join(number + sorted(pairs)) or "job")


def is_tuning(hydra: Any) -> bool:
    return "optuna" in hydra.sweeper._target_


class PrepareSweep(Callback):
    """Jobs are composed afresh from the overrides, so what they must share is added to those."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        hydra = config.hydra
        parsed = OverridesParser.create().parse_overrides(
            OmegaConf.to_container(hydra.overrides.task)  # type: ignore[arg-type]
        )
        fixed = [key_of(o.input_line or "") for o in parsed if not o.is_sweep_override()]
        named = config.out or hydra.sweep.dir
        out = Path(named).expanduser() if named else None
        if out and (out / folder.CONFIG).exists():
            # Hydra would turn any other exception of a callback into a warning.
            raise SystemExit(f"Error: {out} holds a single run. Give the sweep another out.")
        hydra.sweep.dir = str(out or folder.new_folder("sweep"))
        hydra.overrides.hydra += [
            f"hydra.sweep.dir={quoted(hydra.sweep.dir)}",
            f"hydra.job.config.override_dirname.exclude_keys=[{','.join(map(quoted, fixed))}]",
        ]
        if is_tuning(hydra):
            hydra.sweeper.direction = "maximize"
            # The same draws again let a repeated command pass over its finished trials.
            if hydra.sweeper.sampler.get("seed", 0) is None:
                hydra.sweeper.sampler.seed = 0

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        out = config.hydra.sweep.dir
        if any(Path(out).glob(f"*/{folder.CONFIG}")):
            print(f"To compare the jobs: torchpg compare {shlex.quote(f'runs={out}')}")
