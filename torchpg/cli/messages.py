"""What the command line says when something is wrong."""

import difflib
import sys
from collections.abc import Iterable


class Reported(Exception):
    """A failure whose message is written for the user."""


def nearest(word: str, choices: Iterable[str]) -> str:
    choices = sorted(choices)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]}?"
    if not 0 < len(choices) <= 12:
        return "--help lists the keys."
    return f"The choices are {', '.join(choices)}."


def show_warning(message: Warning | str, *origin: object, **rest: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)
