"""The run folder: its configuration, its lock, each seed's result and the summary."""

import hashlib
import json
import platform
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from torchpg.checkpoint import replacing
from torchpg.training.tally import Row

CONFIG = "config.yaml"
SUMMARY = "summary.json"
RESULT = "result.json"
LIBRARIES = ("torchpg", "torch", "gymnasium", "numpy", "hydra-core")
LONGEST_NAME = 100


def safe_name(text: str) -> str:
    """A folder name that needs no quoting in a shell or an override, and is `text`'s alone."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-.")[:LONGEST_NAME]
    return name if name == text else f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def new_folder(label: str, parent: Path = Path("runs")) -> Path:
    """Make a folder that no other run has, even one that starts in the same second."""
    stem = time.strftime("%Y%m%d-%H%M%S_") + re.sub(r"[^A-Za-z0-9_.-]+", "-", label)[:LONGEST_NAME]
    parent.mkdir(parents=True, exist_ok=True)
    attempts = count(2)
    folder = parent / stem
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = parent / f"{stem}_{next(attempts)}"


@contextmanager
def locked(folder: Path, patience: float = 0.0) -> Iterator[None]:
    """Be the folder's only writer. The system releases the lock if the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=patience)
    except Timeout:
        raise ValueError(
            f"Another process is writing {folder}. Wait for it, or choose another out."
        ) from None
    with lock:
        yield


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested options under the dotted keys that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def read_config(run: Path) -> dict[str, Any]:
    if not (run / CONFIG).is_file():
        jobs = sorted(path.parent for path in run.glob(f"*/{CONFIG}"))
        hint = f" It holds several runs: name one, such as {jobs[0]}." if jobs else ""
        raise ValueError(f"{run} is not a run folder, since it has no {CONFIG}.{hint}")
    config = yaml.safe_load((run / CONFIG).read_bytes())
    if not isinstance(config, dict) or "env" not in config:
        raise ValueError(f"{run / CONFIG} is not a run's configuration. Name another folder.")
    return config


def claim(run: Path, config: Mapping[str, Any], may_change: Sequence[str]) -> None:
    """Write the configuration, unless the folder holds a different run."""
    if (run / CONFIG).exists():
        recorded = read_config(run)
        if ("agent" in recorded) != ("agent" in config):
            maker = "torchpg.train" if "agent" in recorded else "the command line"
            raise ValueError(f"{run} holds a different run, made by {maker}. Choose another out.")
        old, new = flatten(recorded), flatten(config)
        changes = [
            f"{key} is {old.get(key)} there and {new.get(key)} here"
            for key in old | new
            if key not in may_change and old.get(key) != new.get(key) and _counts(key, old, new)
        ]
        if changes:
            raise ValueError(
                f"{run} holds a different run: {'; '.join(changes[:4])}. Choose another out, "
                "or extend that run with resume and a larger budget."
            )
    elif any(run.glob("seed_*")) or (run / SUMMARY).exists():
        raise ValueError(f"{run} holds results but no {CONFIG}. Choose another out.")
    _write(run / CONFIG, yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))


def _counts(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """An option that only one side has comes from another version, unless it is the user's own."""
    parent, keys = key.rpartition(".")[0], {*old, *new}
    own = key.startswith("env_kwargs.") or f"{parent}._target_" in keys
    # Where one side has a word and the other a mapping, such as `td` and LSTD's options.
    reshaped = any(other.startswith(f"{key}.") for other in keys)
    return own or reshaped or (key in old and key in new)


def seed_folder(run: Path, seed: int) -> Path:
    return run / f"seed_{seed}"


def read_result(run: Path, seed: int) -> Row:
    path = seed_folder(run, seed) / RESULT
    return json.loads(path.read_bytes()) if path.exists() else blank_result(seed)


def blank_result(seed: int) -> Row:
    return {"seed": seed, "status": "interrupted", "reward_per_step": None, "return": None}


def write_result(run: Path, result: Row) -> None:
    write_json(seed_folder(run, result["seed"]) / RESULT, result)


def write_summary(run: Path, results: Sequence[Row], wall_seconds: float) -> Row:
    ran = [result for result in results if result.get("seconds")]
    seconds = sum(result["seconds"] for result in ran)
    summary = {
        "steps": max((result["steps"] for result in ran), default=0),
        "seconds": seconds / len(ran) if ran else 0.0,
        "wall_seconds": wall_seconds,
        "compile_seconds": max((result["compile_seconds"] for result in ran), default=0.0),
        "compiled": bool(ran) and all(result["compiled"] for result in ran),
        "steps_per_second": sum(result["steps"] for result in ran) / seconds if ran else 0.0,
        "seeds": list(results),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
    }
    write_json(run / SUMMARY, summary)
    return summary


def write_json(path: Path, value: Any) -> None:
    _write(path, json.dumps(value, indent=2) + "\n")


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read_summary(run: Path) -> Row:
    return json.loads((run / SUMMARY).read_bytes())
