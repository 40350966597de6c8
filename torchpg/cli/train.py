"""`torchpg train`: one run, alone or as a job of a sweep."""

import math
import shlex
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from torchpg.cli.arguments import key_of
from torchpg.cli.assemble import make_trainer
from torchpg.cli.messages import Reported
from torchpg.cli.resolve import BUDGET, FREE, Config, resolve, resumed, settle
from torchpg.cli.sweeps import is_tuning
from torchpg.training import folder
from torchpg.training.pool import available_cores
from torchpg.training.seeds import ERROR, train_seeds
from torchpg.training.tally import Row


def train(given: Config) -> float:
    """Run what is unfinished. Returns the score that Optuna maximises."""
    hydra = HydraConfig.get()
    sweeping = hydra.mode == RunMode.MULTIRUN
    explicit = [key_of(override) for override in hydra.overrides.task]
    run = Path(given["out"]).expanduser() if given["out"] else None
    if sweeping:
        run = Path(hydra.sweep.dir) / hydra.sweep.subdir
        with suppress(OSError):  # Hydra has made it, but a refused job should leave nothing.
            run.rmdir()
    config = settle(given, explicit)
    may_change: tuple[str, ...] = FREE
    if given["resume"]:
        earlier = Path(given["resume"]).expanduser()
        if not sweeping and run and run.resolve() != earlier.resolve():
            raise ValueError(
                f"resume goes on in {earlier} itself. Leave out unset, or begin a new run in "
                f"{run} with start_from={earlier}."
            )
        run, config = earlier, resumed(earlier, config, explicit)
        may_change = (*FREE, *BUDGET, "compile", "num_seeds")
    config = resolve(config)
    # Whatever can be refused is refused here, before there is a folder or any compiling.
    with make_trainer(config, run, config["seed"]) as trainer:
        description = trainer.agent.description

    run = run or folder.new_folder(config["env"].rpartition(":")[2])
    seeds = range(config["seed"], config["seed"] + config["num_seeds"])
    # These launchers already fill the machine's cores with jobs.
    crowded = sweeping and hydra.runtime.choices["hydra/launcher"] in ("joblib", "submitit_local")
    workers = config["workers"] or (1 if crowded or len(seeds) == 1 else available_cores())
    with folder.locked(run):
        folder.claim(run, config, may_change)
        task = "continuing" if config["continuing"] else "episodic"
        print(f"{config['env']} ({task}), objective={config['objective']}: {description}")
        print(f"Writing to {run}", flush=True)
        make, budget = partial(make_trainer, config, run), [config[key] for key in BUDGET]
        try:
            summary = train_seeds(make, run, seeds, budget, workers)
        except KeyboardInterrupt:
            again = shlex.quote(f"resume={run}")
            print(f"Stopped. To go on: torchpg train {again}", file=sys.stderr)
            raise
    return _conclude(run, config, summary, tuning=sweeping and is_tuning(hydra))


def _conclude(run: Path, config: Config, summary: Row, tuning: bool) -> float:
    failed = [seed for seed in summary["seeds"] if seed["status"] == "failed"]
    finished = [seed for seed in summary["seeds"] if seed["status"] == "finished"]
    for seed in failed:
        details = folder.seed_folder(run, seed["seed"]) / ERROR
        print(f"{seed['error']} (details: {details})", file=sys.stderr, flush=True)
    means = {name: _mean(finished, name) for name in ("return", "reward_per_step")}
    if finished:
        scores = [f"{k.replace('_', ' ')} {v:.4g}" for k, v in means.items() if v is not None]
        over = f", mean of {len(finished)} seeds" if len(finished) > 1 else ""
        print(
            f"Last tenth of {summary['steps']:,} steps{over}: {', '.join(scores)} "
            f"({summary['steps_per_second']:,.0f} steps/s). "
            f"See the curves: tensorboard --logdir {shlex.quote(str(run))}",
            flush=True,
        )
    if failed and not tuning:
        raise Reported(f"{len(failed)} of {len(summary['seeds'])} seeds failed in {run}.")
    if failed:
        return -math.inf
    if config["continuing"]:
        return means["reward_per_step"]
    # Where no episode ended, the reward earned in that time stands in for the return.
    return fmean(
        seed["reward_per_step"] * seed["steps"] / 10 if seed["return"] is None else seed["return"]
        for seed in finished
    )


def _mean(seeds: list[Row], name: str) -> Any:
    values = [seed[name] for seed in seeds if seed[name] is not None]
    return fmean(values) if values else None
