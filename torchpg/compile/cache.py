"""The cache of builds: folders that appear whole or not at all."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from filelock import FileLock


def root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torchpg"
    return Path(os.environ.get("TORCHPG_CACHE") or default).expanduser().absolute()


@cache
def _machine() -> str:
    """What native code depends on. A cluster shares one home folder among different CPUs."""
    cpu = {k: v for k, v in torch.cpu.get_capabilities().items() if isinstance(v, bool | str)}
    versions = torch.__version__, sys.implementation.cache_tag, platform.libc_ver()
    return repr((versions, sorted(cpu.items())))


def entry(kind: str, content: str) -> Path:
    """The folder for `content` on this kind of machine, whether or not it exists yet."""
    return root() / f"{kind}-{hashlib.sha256((_machine() + content).encode()).hexdigest()[:32]}"


def ensure(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Create `folder` by `fill`, unless it exists. Of processes that race, one does the work."""
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            for abandoned in folder.parent.glob(f"{folder.name}.draft*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            # A killed build's compiler may still be writing, so each attempt has its own folder.
            draft = folder.with_suffix(f".draft{os.getpid()}")
            draft.mkdir()
            try:
                fill(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder
