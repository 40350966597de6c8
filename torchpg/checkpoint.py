"""Checkpoint files: written atomically, versioned, and opened without running code."""

import io
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

FORMAT = 1


class CheckpointError(ValueError):
    """A file that is not a whole torchpg checkpoint, or not one for this agent."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, and once it is written and on the disk, move it to `path`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _with_python_numbers(value: Any) -> Any:
    if type(value) is dict:
        return {key: _with_python_numbers(inner) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_with_python_numbers, value))
    return value.item() if isinstance(value, np.generic) else value


def write(path: str | os.PathLike[str], contents: dict[str, Any]) -> None:
    # Through memory, so that a full disk is an OSError and not a message from torch's zip writer.
    data = io.BytesIO()
    torch.save({"format": FORMAT, **_with_python_numbers(contents)}, data)
    data.seek(0)
    if unreadable := torch.serialization.get_unsafe_globals_in_checkpoint(data):
        raise ValueError(
            f"{path} was not written, since opening it would run {min(unreadable)}. Keep only "
            "tensors, numbers and text, in lists and dicts, in `extra` or a callback's state."
        )
    with replacing(path) as draft:
        draft.write_bytes(data.getbuffer())


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    data = io.BytesIO(Path(path).read_bytes())
    try:
        if zipfile.ZipFile(data).testzip():  # torch.load itself ignores the checksums.
            raise zipfile.BadZipFile
        data.seek(0)
        contents = torch.load(data, map_location="cpu", weights_only=True)
        version = int(contents["format"])
    except Exception as error:
        raise CheckpointError(
            f"{path} is damaged, or is not a torchpg checkpoint. Use an earlier copy of it."
        ) from error
    if version > FORMAT:
        raise CheckpointError(
            f"{path} has format {version}, but this torchpg reads up to {FORMAT}. Upgrade torchpg."
        )
    return contents


def restore(targets: dict[str, torch.Tensor], saved: dict[str, torch.Tensor]) -> None:
    """Copy `saved` into `targets`, or change nothing if any of them is missing or misshapen."""
    for name, target in targets.items():
        found = tuple(saved[name].shape) if name in saved else "missing"
        if found != tuple(target.shape):
            raise CheckpointError(
                f"The saved agent was built differently: {name} is {tuple(target.shape)} here, "
                f"and {found} there. Use the same spaces, model, critic and optimizer."
            )
    with torch.no_grad():
        for name, target in targets.items():
            target.copy_(saved[name])
