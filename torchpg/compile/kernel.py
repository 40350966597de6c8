"""A pure step function as a call that overwrites its state, as fast as this machine allows."""

import inspect
import shutil
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchpg.compile import cache, fusion, inductor, lowering
from torchpg.compile.check import Probe, mismatch
from torchpg.compile.trace import Graph, NotTraceableError, trace
from torchpg.tree import leaves, overwrite, tree_map

Step = Callable[[Any, Any], Any]
"""`step(state, inputs)` returns the new state."""
Call = Callable[[], Any]
Bind = Callable[[list[Tensor]], Call]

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


class Kernel:
    """Runs `step`, `repeats` times a call, eagerly until `build` finds it something faster."""

    def __init__(self, step: Step, state: Any, inputs: Any, probe: Probe, repeats: int = 1) -> None:
        self.step, self.arguments, self.probe, self.repeats = step, (state, inputs), probe, repeats
        self.native = False
        self._bind: Bind = self._eager

    def bind(self, state: Any, inputs: Any) -> Call:
        """The call that advances `state`. Its tensors must be shaped as the constructor's were."""
        return self._bind(list(leaves((state, inputs)).values()))

    def _run(self, tensors: list[Tensor]) -> None:
        remaining = iter(tensors)
        state, inputs = tree_map(lambda _: next(remaining), self.arguments)
        with torch.no_grad():
            for _ in range(self.repeats):
                overwrite(state, self.step(state, inputs))

    def _eager(self, tensors: list[Tensor]) -> Call:
        return torch.inference_mode(False)(lambda: self._run(tensors))

    def _check(self, bind: Bind) -> None:
        # A ReLU or an argmax on its edge can differ by rounding alone, but not twice running.
        for seed in range(2):
            path = mismatch(
                bind, self._eager, self.arguments, self.probe, np.random.default_rng(seed)
            )
            if path is None:
                return
        raise NotTraceableError(f"its graph disagrees with the eager function, on {path}")

    def _compile(self, graph: Graph) -> Bind:
        tensors = [*leaves(self.arguments).values(), *graph.constants]
        signature = [(x.dtype, tuple(x.shape), x.stride()) for x in tensors]

        def load(folder: Path) -> Bind:
            bind = inductor.load(folder)
            return lambda tensors: bind([*tensors, *graph.constants])

        def fill(folder: Path) -> None:
            compiler = inductor.compiler()
            if compiler is None:
                raise FileNotFoundError("no C++ compiler was found (install g++, or set CXX)")
            source = inductor.generate(graph.module, tensors, folder / "scratch")
            shutil.rmtree(folder / "scratch", ignore_errors=True)
            stamp = f"{compiler} {Path(compiler).stat().st_mtime} {inductor.FLAGS}"
            headers = cache.ensure(cache.entry("headers", stamp), inductor.precompile_header)
            inductor.build(source, folder, headers)

        method = [inspect.getsource(module) for module in (lowering, fusion, inductor)]
        content = repr((graph.module.code, signature, method))
        return load(cache.ensure(cache.entry("kernel", content), fill))


def _replay(graph: Graph) -> Bind:
    """The graph's operations, one by one: no autograd or module calls are left in them."""
    forward = torch.inference_mode()(graph.module.forward)
    return lambda tensors: lambda: forward(*tensors, *graph.constants)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


@contextmanager
def _quietly() -> Iterator[None]:
    with (
        _BUILDING,
        torch.inference_mode(False),
        torch.random.fork_rng(devices=[]),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        yield


def build(*kernels: Kernel) -> str | None:
    """Make `kernels` native. If they cannot all be, return one message that says why."""
    with _quietly():
        try:
            graphs = [trace(k._run, list(leaves(k.arguments).values())) for k in kernels]
        except Exception as error:
            return f"The step runs eagerly, which is far slower, because {_first_line(error)}."
        try:
            binds = [kernel._compile(graph) for kernel, graph in zip(kernels, graphs, strict=True)]
            for kernel, bind in zip(kernels, binds, strict=True):
                kernel._check(bind)
        except Exception as error:
            problem = _first_line(error)
        else:
            for kernel, bind in zip(kernels, binds, strict=True):
                kernel._bind, kernel.native = bind, True
            return None
        try:
            for kernel, graph in zip(kernels, graphs, strict=True):
                kernel._check(_replay(graph))
        except Exception as error:
            return f"The step runs eagerly, which is far slower, because {_first_line(error)}."
        for kernel, graph in zip(kernels, graphs, strict=True):
            kernel._bind = _replay(graph)
        return f"The step is not compiled, and so is far slower, because {problem}."
