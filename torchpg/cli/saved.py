"""`torchpg evaluate` and `torchpg export`: the commands on a run's saved agents."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torchpg
from torchpg import training
from torchpg.cli import options
from torchpg.cli.assemble import make_env, prepare_process
from torchpg.cli.messages import nearest
from torchpg.cli.schema import TrainConfig
from torchpg.options import whole
from torchpg.training import folder
from torchpg.training.evaluation import Estimate
from torchpg.training.exporting import SUFFIXES, onnx_installed
from torchpg.training.loop import BEST, CHECKPOINT

Config = dict[str, Any]


def evaluate(given: Config) -> None:
    config, paths = _find(given)
    if given["env"]:
        config |= {"env": given["env"]}
    if not config["env"]:
        raise ValueError(f"{given['run']} is not in a run folder, so set env to evaluate it on.")
    rendering = {"render_mode": "rgb_array"} if given["video"] else {}
    config["env_kwargs"] = {**config["env_kwargs"], **given["env_kwargs"], **rendering}
    limit = whole("max_episode_steps", given["max_episode_steps"])
    config["max_episode_steps"] = limit or config["max_episode_steps"]
    means = []
    for path in paths:
        prepare_process(given["env_seed"])
        agent, place = _load(path, config), _place(given, path, len(paths))
        name = "_".join(["evaluation"] + [word for word in ("best", "greedy") if given[word]])
        video = place / f"{name}.gif" if given["video"] else None
        with make_env(config) as env:
            result = training.evaluate(
                env,
                agent,
                episodes=whole("episodes", given["episodes"]),
                steps=whole("steps", given["steps"]),
                greedy=given["greedy"],
                seed=given["env_seed"],
                action_mask=config["action_mask"],
                video=video,
            )
        record = {"env": config["env"], "mean": result.mean, "interval": result.interval}
        folder.write_json(place / f"{name}.json", record | asdict(result))
        means.append(result.mean)
        metric = result.metric.replace("_", " ")
        over = f" over {len(result.returns)} episodes" if result.metric == "return" else ""
        cut = f", {result.cut} cut off before they ended" if result.cut else ""
        print(f"{path}: {metric} {result}{over}{cut}" + (f". Video: {video}" if video else ""))
    if len(means) > 1:
        print(f"Mean of {len(means)} seeds: {metric} {Estimate(tuple(means))}")


def export(given: Config) -> None:
    config, paths = _find(given)
    formats = [suffix[1:] for suffix in SUFFIXES]
    if given["format"] is not None:
        if given["format"] not in formats:
            raise ValueError(f"There is no format={given['format']}. {nearest('', formats)}")
        formats = [given["format"]]
    elif not onnx_installed():
        warnings.warn("For ONNX as well, run: pip install 'torchpg[onnx]'", stacklevel=2)
        formats.remove("onnx")
    masked = config["action_mask"] if given["masked"] is None else given["masked"]
    name = "policy_best" if given["best"] else "policy"
    for path in paths:
        agent, place = _load(path, config), _place(given, path, len(paths))
        for suffix in formats:
            print(training.export(agent, place / f"{name}.{suffix}", masked=masked))


def _find(given: Config) -> tuple[Config, list[Path]]:
    """The run's configuration and the agents meant: a run's, a seed's or a single file."""
    if not given["run"]:
        raise ValueError("Name a run folder or a saved agent, as in run=runs/cheetah.")
    source, name = Path(given["run"]).expanduser(), BEST if given["best"] else CHECKPOINT
    if not source.exists():
        raise ValueError(f"{source} does not exist. Name a run folder or a saved agent.")
    blank = asdict(TrainConfig(env=""))
    if source.is_file() or (source / name).is_file():
        path = source if source.is_file() else source / name
        run = path.absolute().parent.parent
        in_run = path.absolute().parent.name.startswith("seed_") and (run / folder.CONFIG).exists()
        return blank | (folder.read_config(run) if in_run else {}), [path]
    config = folder.read_config(source)
    seeds = "*" if given["seed"] is None else given["seed"]
    paths = sorted(source.glob(f"seed_{seeds}/{name}"), key=lambda p: (len(str(p)), p))
    if not paths:
        why = " Training keeps one when evaluation.every is set." if given["best"] else ""
        raise ValueError(f"{source} has no seed_{seeds}/{name}.{why}")
    return blank | config, paths


def _load(path: Path, config: Config) -> torchpg.Agent:
    """A checkpoint holds no code, so a user's own classes come from the run's configuration."""
    own = {
        group: options.build(group, config[group])
        for group in ("policy", "critic", "model", "optimizer")
        if any(key.endswith("_target_") for key in folder.flatten(config[group] or {}))
    }
    return torchpg.load(path, compile=config["compile"], **own)


def _place(given: Config, path: Path, count: int) -> Path:
    if not given["out"]:
        return path.parent
    place = Path(given["out"]).expanduser() / (path.parent.name if count > 1 else "")
    place.mkdir(parents=True, exist_ok=True)
    return place
