"""Lets through what people type but Hydra's grammar refuses: paths, and their own files."""

import os
import re
from pathlib import Path

import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from torchpg.training.folder import safe_name

_PATHS = ("out", "resume", "run", "start_from")
_LISTS = ("runs", "labels")
_QUOTES = "'\""
# Hydra misses a "# @package _global_" line behind a byte-order mark, so none is relied on.
_EXPERIMENT = "experiment@_global_"


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~").partition("@")[0]


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def prepare(arguments: list[str]) -> list[str]:
    return [_prepare(argument, _config_dir(arguments)) for argument in arguments]


def _config_dir(arguments: list[str]) -> Path | None:
    words = [word for argument in arguments for word in argument.split("=", argument[:1] == "-")]
    flags = [at for at, word in enumerate(words[:-1]) if word in ("--config-dir", "-cd")]
    return Path(words[flags[-1] + 1]) if flags else None


def _prepare(argument: str, config_dir: Path | None) -> str:
    key, _, value = argument.partition("=")
    if key.lstrip("+") == "experiment" and value:
        names = [value] if _exists(value) else value.split(",")
        choices = [_experiment(name.strip(_QUOTES), config_dir) for name in names]
        return f"{_EXPERIMENT}={','.join(choices)}"
    if key.startswith("env_kwargs."):
        return f"++{argument}"  # Any key may be new here, since it is the environment's.
    if value in ("", "null") or value[0] in _QUOTES:
        return argument
    # A comma makes a sweep over folders, unless it is part of one folder's name.
    if key in _PATHS and (key == "out" or "," not in value or _exists(value)):
        return f"{key}={quoted(value)}"
    if key in _LISTS and not re.search(rf"[\[,] *[{_QUOTES}]", value):
        items = [item.strip() for item in value.removeprefix("[").removesuffix("]").split(",")]
        return f"{key}=[{','.join(quoted(item) for item in items if item)}]"
    return argument


def _exists(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110 - Path.exists raises on a long list of names.


def _experiment(name: str, config_dir: Path | None) -> str:
    """Store a user's file under a name of its own, where no built-in one can hide it."""
    path = Path(name)
    if config_dir is not None:
        own = config_dir / "experiment" / f"{name.removesuffix('.yaml')}.yaml"
        path = own if own.is_file() else path
    if path.suffix.lower() not in (".yaml", ".yml"):
        return name if re.fullmatch(r"[\w/.()*-]+", name, re.ASCII) else quoted(name)
    if not path.is_file():
        raise ValueError(f"There is no file {path}. A built-in experiment is named without .yaml.")
    try:
        node = OmegaConf.load(path)
    except (yaml.YAMLError, UnicodeDecodeError, OSError) as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"{path} is not a YAML file in UTF-8: {reason}") from error
    if not OmegaConf.is_dict(node) or not node:
        raise ValueError(f"{path} must hold keys with their values, such as `steps: 1e6`.")
    stored = safe_name(f"{path.with_suffix('')}:").replace(".", "-")
    ConfigStore.instance().store(group="experiment", name=stored, node=node)
    return stored
