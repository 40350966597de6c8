"""Hydra's and OmegaConf's errors, retold as a cause and a remedy."""

import re
from dataclasses import asdict

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    OmegaConfBaseException,
    ValidationError,
)

from torchpg.cli import options
from torchpg.cli.messages import Reported, nearest
from torchpg.cli.schema import SCHEMAS
from torchpg.training.folder import flatten


def explain(error: BaseException, command: str) -> str:
    if isinstance(error, MissingConfigException) and error.options is not None:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        return f"There is no {group}={name}. {nearest(name, error.options)}"
    if isinstance(error, OverrideParseException):
        return (
            f"{error.override!r} is not a key=value that Hydra can read. A value with spaces, "
            "accents or = in it needs quotes of its own, as in \"key='a b'\"."
        )
    if isinstance(error, HydraException | OmegaConfBaseException):
        return _from_hydra(error, command)
    if isinstance(error, Reported | ValueError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}\nSet HYDRA_FULL_ERROR=1 to see where it came from."


def _from_hydra(error: BaseException, command: str) -> str:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OmegaConfBaseException):
        cause = cause.__cause__ or cause.__context__
    overridden = re.match(r"Could not override '([^']+)'", str(error))
    key = overridden[1] if overridden else getattr(cause, "full_key", None)
    if key and (cause is None or isinstance(cause, ConfigAttributeError | ConfigKeyError)):
        return _unknown_key(key, command)
    if cause is None:
        return str(error).partition("Config search path")[0].strip()
    reason = str(cause).partition("\n")[0]
    if isinstance(cause, ValidationError) and re.search(r"Union\[int, float", reason):
        reason = "that is not a number, such as 1000 or 1e6 without quotes"
    return f"{key or 'The configuration'}: {reason.rstrip('.')}."


def _unknown_key(key: str, command: str) -> str:
    group, _, option = key.rpartition(".")
    if command == "train" and group in options.GROUPS:
        return options.unknown_option(group, option)
    keys = set(flatten(asdict(SCHEMAS[command]())))
    if command == "train":
        keys |= {"experiment", "env_kwargs"} | {
            f"{group}.{option}"
            for group, choices in options.GROUPS.items()
            for name in choices
            for option in options.defaults(group, name)
        }
    nested = sorted(known for known in keys if known.endswith(f".{option}"))
    return f"There is no key {key}. {nearest(nested[0] if nested else key, keys)}"
