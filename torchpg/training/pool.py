"""Worker processes for seeds.

They are joblib's (loky), but each has a pipe of its own in place of `Parallel`'s shared queue,
where one worker's crash would take down all the others.
"""

import os
import signal
import sys
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from torchpg.training.signals import HeldSignals

Job = Callable[[int, Callable[[float], None]], Any]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class WorkerDied(Exception):
    """A worker's process ended in the middle of a seed."""


def available_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    import joblib

    return joblib.cpu_count()


def run_in_pool(
    job: Job,
    seeds: Sequence[int],
    workers: int,
    on_progress: Callable[[int, float], None],
    on_result: Callable[[int, Any], None],
) -> None:
    """Call `job(seed, report)` for each seed. On a signal, let the workers save, and end them."""
    waiting = deque(seeds)
    processes: dict[Any, Any] = {}
    current: dict[Any, int] = {}
    warned: set[str] = set()

    def assign(pipe: Any) -> None:
        seed = waiting.popleft() if waiting and not signals.received else None
        if seed is not None:
            current[pipe] = seed
        with suppress(OSError):  # If the worker is gone, the next read finds that out.
            pipe.send(seed)

    def receive(pipe: Any) -> None:
        try:
            kind, value = pipe.recv()
        except (EOFError, OSError):
            process = processes.pop(pipe)
            process.join()
            pipe.close()
            if pipe in current and not signals.received:
                reason = f"its process ended with exit code {process.exitcode}."
                on_result(current.pop(pipe), WorkerDied(reason))
            return
        if kind == "progress":
            on_progress(current[pipe], value)
        elif kind == "result":
            on_result(current.pop(pipe), value)
            assign(pipe)
        elif value not in warned:
            warned.add(value)
            warnings.warn(value, stacklevel=2)

    with HeldSignals() as signals:
        stopping = False
        try:
            while processes or (waiting and not signals.received):
                while waiting and len(processes) < workers and not signals.received:
                    pipe, process = _start(job)
                    processes[pipe] = process
                    assign(pipe)
                if signals.received and not stopping:
                    stopping = True
                    for process in processes.values():
                        process.terminate()
                for pipe in wait(list(processes), timeout=0.1):
                    receive(pipe)
        finally:
            for process in processes.values():
                if process.is_alive():
                    os.kill(process.pid, signal.SIGKILL)
                process.join()


def _start(job: Job) -> tuple[Any, Any]:
    from joblib.externals.loky.backend import get_context

    context = get_context("loky")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(job, theirs), env=ONE_THREAD)
    process.start()
    theirs.close()
    return ours, process


def _serve(job: Job, pipe: Any) -> None:
    # Ctrl-C and a scheduler's warning go to the whole group. The parent answers for everyone.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))

    def send(kind: str, value: Any) -> None:
        try:
            pipe.send((kind, value))
        except OSError:  # The parent was killed.
            signal.raise_signal(signal.SIGTERM)

    warnings.showwarning = lambda message, *_, **__: send("warning", str(message))
    with suppress(EOFError, ConnectionError):
        while (seed := pipe.recv()) is not None:
            send("result", job(seed, lambda fraction: send("progress", fraction)))
