"""Each page's examples run, in order and in one folder.

Python runs as written, and a block with a title is saved as that file. Commands run eagerly, on a
sliver of their budget.
"""

import re
import shlex
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:torchpg |python scripts/)(train|evaluate|compare|export)(?:\.py)?(.*)")
# These need a cluster, minutes or a renderer. test_sweeps.py and test_saved.py cover their code.
NOT_HERE = ("hydra/launcher=slurm", "hydra/sweeper=optuna")


def shrunk(command, words):
    given = dict(word.split("=", 1) for word in words if "=" in word)
    small = {"steps": max(10, int(float(given.get("steps", 2e5)) / 1e4))}
    if command == "evaluate":
        small = {"steps": 10} if "steps" in given else {"episodes": 1, "max_episode_steps": 10}
        small["video"] = "false"
    elif command != "train":
        return words
    elif "resume" not in given:
        small |= {"compile": "false", "num_seeds": 1, "workers": 1}
    elif "steps" not in given:
        small = {"num_seeds": 2, "workers": 1} if "num_seeds" in given else {}
    if given.get("experiment") == "gradient_variance":
        small["log_every"] = 10
    flags = words.index("--cfg") if "--cfg" in words else len(words)
    kept = [word for word in words[:flags] if word.partition("=")[0] not in small]
    return [*kept, *(f"{key}={value}" for key, value in small.items()), *words[flags:]]


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.stem)
@patch.dict(gym.registry)  # Pages register their own environments.
def test_the_examples_run(page, cli, home):
    names = {"__name__": "example"}
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            (home / title).write_text(text)
        elif language == "python":
            exec(compile(text, page, "exec"), names)
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if (match := COMMAND.match(line)) and not any(x in line for x in NOT_HERE):
                    cli(match[1], *shrunk(match[1], shlex.split(match[2], comments=True)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)
