import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from torchpg.cli.main import main

FIXTURES = Path(__file__).parents[1] / "fixtures"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty working directory, but for a user's module."""
    for name in ("workshop.py", "extensions.py"):
        shutil.copy(FIXTURES / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    threads = torch.get_num_threads()
    yield tmp_path
    torch.set_num_threads(threads)


@pytest.fixture
def cli(capfd):
    """Runs a command in this process. It must succeed, unless `code` says otherwise."""

    def run(words, *more, code=0):
        outcome = Outcome(main([*words.split(), *more]), *capfd.readouterr())
        assert outcome.code == code, outcome.err
        assert "Traceback" not in outcome.err
        return outcome

    return run


@pytest.fixture
def train(cli):
    """The same for a small eager run on CartPole, whose settings later words override."""

    def run(words="", *more, code=0):
        given = {word.partition("=")[0] for word in [*words.split(), *more]}
        small = {"env": "CartPole-v1", "model": "linear", "compile": "false", "steps": 30}
        rest = [f"{key}={value}" for key, value in small.items() if key not in given]
        return cli(f"train {words}", *more, *rest, code=code)

    return run
