"""Finite tasks from the literature whose answers are known exactly."""

from math import comb

import numpy as np

from torchpg.envs.finite import FiniteTask, Outcome


def access_control() -> FiniteTask:
    """Sutton and Barto, example 10.2. Action 0 rejects the customer and 1 accepts.

    The state is 4·(free servers) + the index of the customer's priority.
    """
    servers, priorities, release = 10, (1.0, 2.0, 4.0, 8.0), 0.06
    kinds = len(priorities)

    def outcomes(free: int, priority: float, accept: bool) -> list[Outcome]:
        served = accept and free > 0
        busy = servers - free + served
        return [
            Outcome(
                comb(busy, freed) * release**freed * (1 - release) ** (busy - freed) / kinds,
                kinds * (servers - busy + freed) + kind,
                priority if served else 0.0,
            )
            for freed in range(busy + 1)
            for kind in range(kinds)
        ]

    table = [
        [outcomes(free, priority, accept) for accept in (False, True)]
        for free in range(servers + 1)
        for priority in priorities
    ]
    return FiniteTask(table, [0.0] * (kinds * servers) + [1 / kinds] * kinds)


def short_corridor() -> FiniteTask:
    """Sutton and Barto, example 13.1. Action 0 is left and 1 is right.

    The middle state swaps the two, and all three states look alike.
    """

    def to(state: int, terminated: bool = False) -> list[Outcome]:
        return [Outcome(1.0, state, -1.0, terminated)]

    table = [[to(0), to(1)], [to(2), to(0)], [to(1), to(2, terminated=True)]]
    return FiniteTask(table, _start_in(0, 3), observations=[0, 0, 0])


def river_swim() -> FiniteTask:
    """Six states. Action 0 drifts left to a small reward; 1 swims right towards a large one."""
    last = 5

    def left(state: int) -> list[Outcome]:
        return [Outcome(1.0, max(state - 1, 0), 0.005 if state == 0 else 0.0)]

    def right(state: int) -> list[Outcome]:
        if state == 0:
            return [Outcome(0.4, 0, 0.0), Outcome(0.6, 1, 0.0)]
        if state == last:
            return [Outcome(0.4, last - 1, 1.0), Outcome(0.6, last, 1.0)]
        return [Outcome(p, state + move, 0.0) for move, p in ((-1, 0.05), (0, 0.6), (1, 0.35))]

    table = [[left(state), right(state)] for state in range(last + 1)]
    return FiniteTask(table, _start_in(0, last + 1))


def two_loops() -> FiniteTask:
    """In state 0, choose one of two five-step loops; elsewhere the action does not matter.

    Action 0 takes states 1 to 4 and pays 1 at once. Action 1 takes 5 to 8 and pays 2 at the end.
    """
    table = [[[Outcome(1.0, 1, 1.0)], [Outcome(1.0, 5, 0.0)]]]
    for state in range(1, 9):
        onward = Outcome(1.0, 0 if state in (4, 8) else state + 1, 2.0 if state == 8 else 0.0)
        table.append([[onward], [onward]])
    return FiniteTask(table, _start_in(0, 9))


def boyan_chain() -> FiniteTask:
    """From state 12 down to 0, seen through four features that peak at 12, 8, 4 and 0."""

    def outcomes(state: int) -> list[Outcome]:
        if state >= 2:
            return [Outcome(0.5, lower, -3.0, lower == 0) for lower in (state - 1, state - 2)]
        return [Outcome(1.0, 0, -2.0 if state == 1 else 0.0, True)]

    distances = np.abs(np.arange(13)[:, None] - np.array([12, 8, 4, 0]))
    features = np.maximum(1 - distances / 4, 0)
    return FiniteTask([[outcomes(state)] for state in range(13)], _start_in(12, 13), features)


def random_walk() -> FiniteTask:
    """Nineteen states, numbered from 0; stepping off the left pays −1 and off the right +1."""
    size = 19

    def move(state: int, direction: int) -> Outcome:
        if 0 <= state + direction < size:
            return Outcome(0.5, state + direction, 0.0)
        return Outcome(0.5, state, float(direction), True)

    table = [[[move(state, -1), move(state, 1)]] for state in range(size)]
    return FiniteTask(table, _start_in(size // 2, size))


def _start_in(state: int, size: int) -> np.ndarray:
    return np.eye(size)[state]
