"""A pure step function as a call that overwrites its state, as fast as this machine allows."""

import inspect
import shutil
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchpg.compile import cache, fusion, inductor, lowering
from torchpg.compile.check import Bind, Call, Probe, mismatch
from torchpg.compile.replay import replay
from torchpg.compile.trace import Graph, NotTraceableError, trace
from torchpg.tree import leaves, overwrite, tree_map

SMALLEST = 5e-324
_BUILDING = threading.RLock()  # Tracing and Inductor both keep process-wide state.


def flushing_denormals(call: Call) -> Call:
    """`call`, with denormal numbers flushed to zero and the caller's mode restored afterwards.

    Traces decay into denormals, on which arithmetic is many times slower.
    """
    flush = torch.set_flush_denormal

    def flushed(smallest: float = SMALLEST) -> None:
        if smallest * 2.0 == 0.0:  # The caller flushes already.
            call()
            return
        try:
            flush(True)
            call()
        finally:
            flush(False)

    return flushed


@dataclass
class Kernel:
    """Runs `step(state, inputs) -> state`, eagerly until `build` finds it something faster."""

    step: Callable[[Any, Any], Any]
    state: Any
    inputs: Any
    probe: Probe
    strict: bool = False
    """Round after every operation, so that `repeated` can give the same bits."""
    fixed: bool = False
    """Make calls cheaper, on the promise to `bind` again if a tensor is given other memory."""

    def __post_init__(self) -> None:
        self.native = False
        self._bind: Bind = self._eager
        self._tensors = list(leaves((self.state, self.inputs)).values())

    def bind(self, *arguments: Any) -> Call:
        """The call that advances this state, or another state and inputs of the same shapes."""
        return self._bind(list(leaves(arguments).values()) if arguments else self._tensors)

    def repeated(self, repeats: int) -> "Kernel | None":
        """A kernel whose one call gives the very bits of `repeats` calls of this native one."""

        def one_by_one(tensors: list[Tensor]) -> Call:
            call = self._bind(tensors)
            return lambda: [call() for _ in range(repeats)]

        several, arguments, rng = replace(self), (self.state, self.inputs), np.random.default_rng(0)
        with _undisturbed(), suppress(Exception):  # It only saves time, so any failure is harmless.
            several._bind = self._native(self._graph, repeats)
            if not mismatch(several._bind, one_by_one, arguments, self.probe, rng, exactly=True):
                return several
        return None

    def _run(self, tensors: list[Tensor]) -> None:
        remaining = iter(tensors)
        state, inputs = tree_map(lambda _: next(remaining), (self.state, self.inputs))
        with torch.no_grad():
            overwrite(state, self.step(state, inputs))

    def _eager(self, tensors: list[Tensor]) -> Call:
        return torch.inference_mode(False)(lambda: self._run(tensors))

    def _checked(self, bind: Bind) -> Bind:
        # A ReLU or an argmax on its edge can differ by rounding alone, but not twice running.
        for rng in map(np.random.default_rng, range(2)):
            path = mismatch(bind, self._eager, (self.state, self.inputs), self.probe, rng)
            if path is None:
                return bind
        raise NotTraceableError(f"its graph disagrees with the eager function, on {path}")

    def _native(self, graph: Graph, repeats: int = 1) -> Bind:
        self._graph, tensors = graph, [*self._tensors, *graph.constants]

        def unrolled(copies: list[Tensor]) -> None:
            for _ in range(repeats):
                graph.module(*copies)

        def fill(folder: Path) -> None:
            compiler = inductor.compiler()
            if compiler is None:
                raise FileNotFoundError("no C++ compiler was found (install g++, or set CXX)")
            module = graph.module if repeats == 1 else trace(unrolled, tensors).module
            source = inductor.generate(module, tensors, folder / "scratch")
            shutil.rmtree(folder / "scratch", ignore_errors=True)
            stamp = f"{compiler} {Path(compiler).stat().st_mtime} {inductor.FLAGS}"
            headers = cache.ensure(cache.entry("headers", stamp), inductor.precompile_header)
            inductor.build(source, folder, headers, fuse=not self.strict)

        signature = [(x.dtype, tuple(x.shape), x.stride()) for x in tensors]
        method = [inspect.getsource(module) for module in (lowering, fusion, inductor)]
        content = repr((graph.module.code, signature, method, self.strict, self.fixed, repeats))
        bind = inductor.load(cache.ensure(cache.entry("kernel", content), fill), self.fixed)
        return lambda tensors: bind([*tensors, *graph.constants])

    def _replayed(self, graph: Graph) -> Bind:
        return lambda tensors: replay(graph.module, [*tensors, *graph.constants])


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def runs_eagerly(reason: str) -> str:
    return f"The step runs eagerly, which is far slower, because {reason}."


@contextmanager
def _undisturbed() -> Iterator[None]:
    with (
        _BUILDING,
        torch.inference_mode(False),
        torch.random.fork_rng(devices=[]),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def build(*kernels: Kernel) -> str | None:
    """Make `kernels` native. If they cannot all be, return one message that says why."""

    def install(method: Callable[[Kernel, Graph], Bind]) -> None:
        binds = [k._checked(method(k, graph)) for k, graph in zip(kernels, graphs, strict=True)]
        for kernel, bind in zip(kernels, binds, strict=True):
            kernel._bind, kernel.native = bind, method is Kernel._native

    with _undisturbed():
        try:
            graphs = [trace(kernel._run, kernel._tensors) for kernel in kernels]
            try:
                install(Kernel._native)
            except Exception as error:
                install(Kernel._replayed)
                return (
                    f"The step is not compiled, which is far slower, because {_first_line(error)}."
                )
        except Exception as error:
            return runs_eagerly(_first_line(error))
    return None
