"""A race: torchpg and its peers do the same work in alternating bursts."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

from processes import Worker, empty_caches
from table import BLANK, Line, verdict

OWN_LOOP_TARGET = 0.9
MEMORY_BOUND_TARGET = 1.2


class Contender(NamedTuple):
    """`function(**options)` returns a `bursts.Burst`."""

    function: str
    options: dict[str, Any]
    compiler: bool = True


class Peer(NamedTuple):
    """`large` marks a state beyond the core's own caches, where a lower target may apply."""

    name: str
    contender: Contender
    target: float | None = None
    large: bool = False


@dataclass(frozen=True)
class Race:
    """Ratios are of the command line's speed where there is one, else of `agent`'s."""

    work: str
    command_line: Contender | None
    agent: Contender | None
    peers: Sequence[Peer] = ()
    holds_own_loop: bool = False

    def measure(self, repeats: int, seconds: float) -> Iterator[Line]:
        contenders = [self.command_line, self.agent, *(peer.contender for peer in self.peers)]
        command_line, agent, *others = median_speeds(contenders, repeats, seconds)
        ours = Line(self.work, _speed(command_line), _speed(agent))
        if not self.peers:
            yield ours
        for peer, speed in zip(self.peers, others, strict=True):
            line = ours._replace(peer=f"{peer.name}: {_speed(speed)}")
            yield judge(line, (command_line or agent) / speed, peer.target, peer.large)
        if self.holds_own_loop:
            line = ours._replace(work=f"{self.work}: own loop", peer="the command line")
            yield judge(line, agent / command_line, OWN_LOOP_TARGET)


def median_speeds(
    contenders: Sequence[Contender | None], repeats: int, seconds: float
) -> list[float]:
    """Zero where there is no contender."""
    with ExitStack() as stack:
        bursts = {}
        for index, contender in enumerate(contenders):
            if contender:
                variables = None
                if not contender.compiler:
                    variables = stack.enter_context(empty_caches()) | {"CXX": "no-such-compiler"}
                worker = stack.enter_context(closing(Worker(variables)))
                bursts[index] = worker.keep(contender.function, **contender.options)
        rounds = [{i: burst(seconds) for i, burst in bursts.items()} for _ in range(repeats)]
    return [median(speeds.get(index, 0) for speeds in rounds) for index in range(len(contenders))]


def judge(line: Line, ratio: float, target: float | None, large: bool = False) -> Line:
    line = line._replace(ratio=f"{ratio:.2f}×")
    if target is None:
        return line
    line = line._replace(target=f"{target:g}×", met=verdict(ratio >= target))
    if large:
        line = line._replace(target=f"{line.target}; {MEMORY_BOUND_TARGET:g}× if memory binds")
        if MEMORY_BOUND_TARGET <= ratio < target:
            line = line._replace(met="only if memory binds")
    return line


def _speed(steps_per_second: float) -> str:
    return f"{float(f'{steps_per_second:.3g}'):,.0f}" if steps_per_second else BLANK
