"""From what Hydra composed to the plain, complete configuration that a run folder records."""

import warnings
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torchpg
from torchpg.cli import options
from torchpg.cli.assemble import SCHEDULED, make_env
from torchpg.cli.messages import nearest
from torchpg.cli.schema import DEFAULT_STEPS, TrainConfig
from torchpg.options import whole
from torchpg.training import folder
from torchpg.training.callbacks import reward_metric
from torchpg.training.environment import is_continuing

Config = dict[str, Any]

OBJECTIVES = ("auto", "average", "discounted")
BUDGET = ("steps", "episodes")
# These change no number, so they may differ each time that a run is continued.
FREE = ("workers", "checkpoint_seconds")
COUNTS = (
    *("max_episode_steps", "steps", "episodes", "num_seeds", "workers", "log_every"),
    *("stop.windows", "schedule.steps", "evaluation.every", "evaluation.episodes"),
    "evaluation.steps",
)


def settle(config: Config, explicit: Collection[str] = ()) -> Config:
    """Check the keys and their types, and drop the two that only say where the run is."""
    known = asdict(TrainConfig())
    for key in config.keys() - known.keys():
        raise ValueError(f"There is no key {key}. {nearest(key, known)}")
    config = {key: config.get(key, known[key]) for key in known if key not in ("out", "resume")}
    for group in options.GROUPS.keys() & config.keys():
        config[group] = options.settle(group, config[group], explicit)
    for key in COUNTS:
        parent, _, name = key.rpartition(".")
        holder = config[parent] if parent else config
        holder[name] = whole(key, holder[name])
    config["seed"] = whole("seed", config["seed"], least=0)
    return config


def resolve(config: Config) -> Config:
    """Fill in what depends on the environment and on other keys."""
    with make_env(config) as env:
        continuing = is_continuing(env)
    config = {**config, "continuing": continuing, **_objective(config, continuing)}
    if not config["steps"] and not config["episodes"]:
        config["steps"] = DEFAULT_STEPS
    schedule, stop, evaluation = config["schedule"], config["stop"], config["evaluation"]
    if any(schedule[name] is not None for name in SCHEDULED):
        schedule["steps"] = schedule["steps"] or config["steps"]
        if schedule["steps"] is None:
            raise ValueError("A schedule runs over steps. Set schedule.steps beside episodes.")
    if stop["target"] is not None and stop["metric"] is None:
        stop["metric"] = reward_metric(continuing)
    if stop["metric"] not in (None, "return", "reward_per_step", "true_objective"):
        raise ValueError(
            f"stop.metric={stop['metric']} is not a reward. "
            "Use return, reward_per_step or true_objective."
        )
    if not evaluation["every"] and any(evaluation.values()):
        raise ValueError("Evaluation during training is off. Set evaluation.every to a step count.")
    return config


def _objective(config: Config, continuing: bool) -> Config:
    objective, gamma = config["objective"], config["gamma"]
    if objective not in OBJECTIVES:
        raise ValueError(f"There is no objective={objective}. {nearest(objective, OBJECTIVES)}")
    if objective == "auto":
        objective = "average" if continuing else "discounted"
    if objective == "discounted":
        return {
            "objective": objective,
            "gamma": torchpg.Discounted.gamma if gamma is None else gamma,
        }
    for key in ("gamma", "centering"):
        if config[key] is not None and config[key] is not False:
            warnings.warn(
                f"{key} is unused under the average-reward objective. "
                "Set objective=discounted to use it.",
                stacklevel=2,
            )
    return {"objective": objective, "gamma": None, "centering": False}


def resumed(run: Path, given: Config, explicit: Collection[str]) -> Config:
    """The run's own configuration, with the budget and whatever else may change from `given`."""
    saved = folder.read_config(run)
    if "algo" not in saved:
        raise ValueError(f"{run} was made by torchpg.train. Call that again with the same out.")
    config = settle(saved)
    if set(BUDGET) & set(explicit):
        config.update({key: given[key] for key in BUDGET})
    for key in set(explicit) - {*BUDGET, "resume", "out"}:
        if key in (*FREE, "compile", "num_seeds"):
            config[key] = given[key]
        elif _lookup(given, key) != _lookup(config, key) or key == "experiment":
            raise ValueError(
                f"resume reuses the run's configuration, so {key} cannot change. To go on "
                f"with other settings, start a new run with start_from={run}."
            )
    if config["num_seeds"] < saved["num_seeds"]:
        raise ValueError(f"{run} has {saved['num_seeds']} seeds, and num_seeds can only grow.")
    for seed in range(config["seed"], config["seed"] + config["num_seeds"]):
        result = folder.read_result(run, seed)
        for key in BUDGET:
            if config[key] and config[key] < result.get(key, 0):
                raise ValueError(
                    f"Seed {seed} has already done {result[key]:,} {key}. With resume, "
                    f"{key} is the new total, so set it higher than that."
                )
    return config


def _lookup(config: Config, key: str) -> Any:
    flat = folder.flatten(config)
    return flat.get(key, flat.get(f"{key}.name"))
