"""Checks on the numbers that users give as options."""

import math
from numbers import Integral, Real
from typing import Any


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, above: bool = False
) -> None:
    """Refuse a `value` that is not a finite number in [low, high], or (low, high] if `above`.

    None passes: it stands for a default that is chosen later.
    """
    if value is None:
        return
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} is {value!r}, but it must be a finite number.")
    number = float(value)
    if above and number <= low:
        raise ValueError(f"{name} is {value}, but it must be above {low:g}.")
    if not low <= number <= high:
        span = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        nearest = min(max(number, low), high)
        raise ValueError(f"{name} is {value}, but it must be {span}. The nearest is {nearest:g}.")


def check_count(name: str, value: Any, low: int = 1) -> None:
    """Refuse a `value` that is not None or a whole number of at least `low`."""
    if value is not None and (not isinstance(value, Integral) or int(value) < low):
        raise ValueError(f"{name} is {value!r}, but it must be a whole number, at least {low}.")


def whole(key: str, value: Any, least: int = 1) -> Any:
    """`value` as an int, if it is set."""
    if value is not None and not (value >= least and value % 1 == 0):
        raise ValueError(f"{key} must be a whole number, {least} or more, not {value}.")
    return None if value is None else int(value)
