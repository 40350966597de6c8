"""The entry point: `torchpg train|evaluate|compare|export [key=value ...]`."""

import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from torchpg.cli import arguments, schema
from torchpg.cli.compare import compare
from torchpg.cli.messages import Reported, show_warning
from torchpg.cli.mistakes import explain
from torchpg.cli.saved import evaluate, export
from torchpg.cli.sweeps import job_name
from torchpg.cli.train import train

COMMANDS: dict[str, Callable[[Any], Any]] = {
    "train": train,
    "evaluate": evaluate,
    "compare": compare,
    "export": export,
}
USAGE = f"usage: torchpg {{{','.join(COMMANDS)}}} [key=value ...] [--help]"
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the folder inside the package, and a checkout beside it.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
SAVING_SECONDS = 2.0


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    command, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    if command not in COMMANDS:
        asked = command in ("-h", "--help")
        print(USAGE, file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    full_error = os.environ.get("HYDRA_FULL_ERROR") == "1"
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        _launch(command, rest)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if full_error:
            raise
        print(f"Error: {explain(error, command)}", file=sys.stderr)
        return 1
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 0


def _launch(command: str, overrides: list[str]) -> None:
    schema.register()
    OmegaConf.register_new_resolver("job_name", job_name, replace=True)

    failures: list[Exception] = []

    def task(config: DictConfig) -> Any:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            return _sweep_job(command, config)
        try:
            return _job(command, config)
        except Exception as error:  # Kept from Hydra, which would echo the whole command line.
            failures.append(error)

    program = hydra.main(str(CONF), "config" if command == "train" else command, "1.3")(task)
    # Hydra reads only sys.argv, and without the variable it prints a traceback itself.
    with (
        patch.object(sys, "argv", [f"torchpg {command}", *arguments.prepare(overrides)]),
        patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
    ):
        program()
    if failures:
        raise failures[0]


def _job(command: str, config: DictConfig) -> Any:
    """One job, in whichever process the launcher chose."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        return COMMANDS[command](OmegaConf.to_container(config, resolve=True))


def _sweep_job(command: str, config: DictConfig) -> Any:
    try:
        return _job(command, config)
    except ValueError as error:
        # Hydra shows only a sweep's first error, and only once every job is done.
        name = HydraConfig.get().sweep.subdir
        print(f"{name}: {error}", file=sys.stderr, flush=True)
        raise Reported(f"The job {name} was refused: {error}") from error


def _stop(number: int, frame: object) -> None:
    # The joblib launcher kills its workers on KeyboardInterrupt, so they get to save first.
    if children := multiprocessing.active_children():
        for child in children:
            child.terminate()
        time.sleep(SAVING_SECONDS)
    raise KeyboardInterrupt
