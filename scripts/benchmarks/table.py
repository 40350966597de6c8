"""The Markdown table, and the description of the machine that goes under it."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

BLANK = "–"
LIBRARIES = ("torchpg", "torch", "gymnasium", "numpy", "jax", "stable-baselines3", "mushroom-rl")


class Line(NamedTuple):
    work: str
    command_line: str = BLANK
    agent: str = BLANK
    peer: str = BLANK
    ratio: str = BLANK
    target: str = BLANK
    met: str = BLANK


HEADER = Line("Work", "Command line", "`Agent`", "Peer", "Ratio", "Target", "Met")


def print_header(names: Iterable[str]) -> None:
    names = list(names)
    print_line(names)
    print_line(["---"] * len(names))


def print_line(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def hardware(core: int) -> str:
    info = Path("/proc/cpuinfo").read_text()
    model = next(iter(re.findall(r"model name\s*: (.*)", info)), platform.machine())
    vectors = next((flag for flag in ("avx512f", "avx2", "sve", "asimd") if flag in info), "")
    caches = [
        f"L{(cache / 'level').read_text().strip()} {(cache / 'size').read_text().strip()}"
        for cache in sorted(Path(f"/sys/devices/system/cpu/cpu{core}/cache").glob("index*"))
        if (cache / "size").exists() and "Instruction" not in (cache / "type").read_text()
    ]
    installed = {each.name.lower().replace("_", "-"): each.version for each in distributions()}
    versions = [f"{name} {installed[name]}" for name in LIBRARIES if name in installed]
    return (
        f"Hardware: {model} ({', '.join(filter(None, [vectors, *caches]))}), "
        f"one core of {os.cpu_count()}. Python {platform.python_version()}, {', '.join(versions)}."
    )
