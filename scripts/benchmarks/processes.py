"""A process for each contender, pinned to one core, and the command line as a child process."""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TRAIN = HERE.parent / "train.py"
CORES = sorted(os.sched_getaffinity(0))

_kept: dict[str, Callable[..., Any]] = {}


class Failed(Exception):
    """A contender did not finish. The message ends with the last lines that it printed."""


def pin(core: int) -> None:
    """Pin this process, and so all that it starts, to one core and one thread."""
    if core not in CORES:
        sys.exit(f"Core {core} is not available to this process, which has {CORES}.")
    os.sched_setaffinity(0, {core})
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ["JAX_PLATFORMS"] = "cpu"
    # These would hold NumPy's BLAS to the kernels of an older processor.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    # Contenders are forked from a process that has done the slow imports once.
    multiprocessing.set_forkserver_preload(["torch", "torch._dynamo", "torchpg.cli.main"])


def arguments(keys: Mapping[str, Any]) -> list[str]:
    return [f"{k}={str(v).replace(' ', '') if isinstance(v, list) else v}" for k, v in keys.items()]


@contextmanager
def empty_caches() -> Iterator[dict[str, str]]:
    """Environment variables under which nothing has been compiled yet."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as torchs:
        yield {"TORCHPG_CACHE": ours, "TORCHINDUCTOR_CACHE_DIR": torchs}


class Worker:
    """A process that stays alive between calls. Functions are named as `module:function`."""

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        descriptor, name = tempfile.mkstemp(suffix=".log")
        os.close(descriptor)
        self.log = Path(name)
        # Libraries read variables when imported, so setting any calls for a fresh interpreter.
        context = multiprocessing.get_context("spawn" if variables else "forkserver")
        self.pool = ProcessPoolExecutor(1, context, _prepare, (name, dict(variables or {})))

    def close(self) -> None:
        self.pool.shutdown()
        self.log.unlink()

    def run(self, function: str, **options: Any) -> Any:
        return self._submit(_run, function, options)

    def keep(self, function: str, **options: Any) -> Callable[..., Any]:
        """Run a function that returns another, which stays in the process to be called later."""
        self._submit(_keep, function, options)
        return lambda *given: self._submit(_call, function, given)

    def _submit(self, *call: Any) -> Any:
        try:
            return self.pool.submit(*call).result()
        except Exception as error:
            printed = _last_lines(self.log.read_text(errors="replace"))
            raise Failed(f"{type(error).__name__}: {error}\n{printed}") from error


def _prepare(log: str, variables: dict[str, str]) -> None:
    os.environ.update(variables)
    with Path(log).open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


def _run(function: str, options: dict[str, Any]) -> Any:
    return pkgutil.resolve_name(function)(**options)


def _keep(function: str, options: dict[str, Any]) -> None:
    _kept[function] = _run(function, options)


def _call(function: str, given: tuple[Any, ...]) -> Any:
    return _kept[function](*given)


def _last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-5:])


def run_command(
    keys: Mapping[str, Any],
    variables: Mapping[str, str] | None = None,
    cores: Collection[int] | None = None,
) -> str:
    """Run the training script in a new interpreter, and return what it printed."""
    pinned = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as folder:
        os.sched_setaffinity(0, cores or pinned)
        try:
            done = subprocess.run(
                [sys.executable, TRAIN, *arguments({**keys, "out": folder})],
                env=os.environ | dict(variables or {}),
                cwd=HERE,
                capture_output=True,
                text=True,
            )
        finally:
            os.sched_setaffinity(0, pinned)
    if done.returncode:
        raise Failed(f"train.py {' '.join(arguments(keys))} failed.\n{_last_lines(done.stderr)}")
    return done.stdout
