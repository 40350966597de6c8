"""Everything that leans on PyTorch's private interfaces. The pinned release is the one tested.

Inductor turns a graph into C++ kernels and a Python function that allocates scratch tensors and
calls them. We take that output as text and build it ourselves, into a folder that later loads
without Inductor. When the function does nothing else, we run it once, keep its scratch tensors,
and from then on call the kernel directly: a step then costs one native call.
"""

import ast
import copy
import ctypes
import importlib.util
import math
import os
import re
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.fx import GraphModule

from torchpg.compile import fusion, lowering

OPTIONS = {
    "cpp.threads": 1,
    "cpp.descriptive_names": False,
    "cpp.fallback_scatter_reduce_sum": False,
    "cpp.vec_isa_ok": True,  # Probing the compiler takes longer than the build that would fail.
    "compile_threads": 1,
    "fx_graph_cache": False,
    "size_asserts": False,
    "alignment_asserts": False,
    "pattern_matcher": False,
    "layout_optimization": False,
    # `fusion.plan_stores` decides what is stored. Inductor's own rules split the update in two.
    "realize_reads_threshold": 64,
    "realize_acc_reads_threshold": 64,
    "realize_opcount_threshold": 400,
    "cpp.enable_loop_tail_vec": False,
}
FLAGS = ("-O2", "-fpeel-loops", "-fno-math-errno")
SHORT_LOOP, SHORT_LOOKUP = 64, 8192
PREFIX_HEADER = "torch/csrc/inductor/cpp_prefix.h"
ALLOCATIONS = {"empty_strided_cpu", "reinterpret_tensor", "args.clear"}


def compiler() -> str | None:
    """The C++ compiler that Inductor would use, if it exists."""
    default = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    return shutil.which(os.environ.get("CXX", default))


def record(function: Callable[[list[Tensor]], Any], tensors: list[Tensor]) -> GraphModule:
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(lambda *flat: function(list(flat)))(*tensors)


def generate(module: GraphModule, tensors: list[Tensor], scratch: Path) -> str:
    """Inductor's source text for `module`."""
    from torch._functorch import config as autograd_config
    from torch._functorch.compile_utils import fx_graph_cse
    from torch._inductor.codegen import cpp
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner
    from torch._inductor.decomposition import select_decomp_table
    from torch._inductor.exc import InductorError
    from torch._inductor.graph import GraphLowering
    from torch._inductor.runtime.cache_dir_utils import temporary_cache_dir

    sources = []

    def keep_source(lowered: GraphLowering) -> Any:
        sources.append(lowered.codegen()[0].value)
        return SimpleNamespace(call=lambda *_: None)

    def inner(graph: GraphModule, *args: Any, **kwargs: Any) -> Any:
        graph.graph = fx_graph_cse(graph.graph)
        return compile_fx_inner(graph, *args, **kwargs)

    select_tiling = cpp.TilingSelect.select_tiling

    def select_vectors(self: Any, functions: Any, sizes: Any) -> Any:
        """A short loop over indices stays scalar: AVX2 has to emulate vectors of them."""
        bodies = cpp._get_loop_body(functions)
        longest = max(math.prod((*outer, *inner)) for outer, inner in sizes)
        limit = SHORT_LOOKUP if any(body.indirect_vars for body in bodies) else SHORT_LOOP
        scalar = torch.int64 in cpp._get_dtype_from_loopbodies(bodies) and longest <= limit
        return ([], [], cpp.KernelOpStats()) if scalar else select_tiling(self, functions, sizes)

    options = OPTIONS | {"post_grad_custom_post_pass": fusion.plan_stores}
    decompositions = select_decomp_table() | lowering.DECOMPOSITIONS
    inputs = [tensor.detach() for tensor in tensors]
    with (
        temporary_cache_dir(str(scratch)),
        autograd_config.patch(enable_autograd_cache=False),
        mock.patch.object(GraphLowering, "compile_to_module", keep_source),
        mock.patch.object(cpp.TilingSelect, "select_tiling", select_vectors),
    ):
        try:
            compile_fx(copy.deepcopy(module), inputs, inner, options, decompositions)
        except InductorError:
            # Fusing outer loops gains some 7%, but crashes Inductor on some in-place updates.
            never = mock.Mock(return_value=False)
            with mock.patch.object(cpp.CppScheduling, "can_fuse_vertical_outer_loop", never):
                compile_fx(copy.deepcopy(module), inputs, inner, options, decompositions)
    (source,) = sources
    return source


def _build_options(fuse: bool = True, **extra: Any) -> Any:
    from torch._inductor import config
    from torch._inductor.cpp_builder import CppTorchDeviceOptions
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    contract = {"cpp.enable_floating_point_contract_flag": "fast" if fuse else "off"}
    with config.patch(OPTIONS | contract):
        isa = pick_vec_isa()
        return CppTorchDeviceOptions(
            isa, device_type="cpu", include_pytorch=False, shared=True, extra_flags=FLAGS, **extra
        )


def precompile_header(folder: Path) -> None:
    """Parse PyTorch's headers once, into `folder`, which halves each later build."""
    from torch._inductor.cpp_builder import CppBuilder

    header = folder / "prefix.h"
    header.write_text(f"#include <{PREFIX_HEADER}>\n")
    CppBuilder(str(header), str(header), _build_options(precompiling=True)).build()


def build(source: str, folder: Path, headers: Path, fuse: bool) -> None:
    """Build the kernels in `source` into `folder`, beside the function that calls them.

    With `fuse`, the compiler may round a·b + c once, wherever it sees fit.
    """
    from torch._inductor.codecache import CppPythonBindingsCodeCache
    from torch._inductor.cpp_builder import CppBuilder

    class Binder(CppPythonBindingsCodeCache):
        @classmethod
        def load_async(cls, main_code: str, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
            (folder / f"{name}.cpp").write_text(main_code)

    builders = []
    tree = ast.parse(source)
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(_, "cpp_pybinding"), args)):
                Binder.load_pybinding_async(*map(ast.literal_eval, args))
                options = _build_options(fuse)
                options.precompiled_header = str(headers / "prefix.h")
                builders.append(CppBuilder(name, str(folder / f"{name}.cpp"), options, str(folder)))
    (call,) = (n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name == "call")
    (folder / "call.py").write_text(ast.unparse(call))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(CppBuilder.build, builders))


def _capsule(tensor: Tensor) -> object:
    """An object whose context is the tensor's present address."""
    pointer, api = ctypes.c_void_p, ctypes.pythonapi
    make = ctypes.PYFUNCTYPE(ctypes.py_object, pointer, pointer, pointer)(("PyCapsule_New", api))
    capsule = make(1, None, None)
    api.PyCapsule_SetContext(ctypes.py_object(capsule), pointer(tensor.data_ptr()))
    return capsule


def _load_kernel(path: Path, by_capsule: bool) -> Any:
    # When it loads, the kernel's module is told the function that gives an argument's address.
    address = torch._C._dynamo.guards._torchinductor_pyobject_tensor_data_ptr  # type: ignore[attr-defined]
    if by_capsule:
        address = ctypes.cast(ctypes.pythonapi.PyCapsule_GetContext, ctypes.c_void_p).value
    os.environ["_TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR"] = str(address)
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}{path.stem}.kernel", path)
    assert spec is not None
    return importlib.util.module_from_spec(spec).kernel


def load(folder: Path, fixed: bool) -> Callable[[list[Tensor]], Callable[[], Any]]:
    """A function that binds the built code to its tensors, and returns the call that runs it.

    With `fixed`, a call may keep the addresses that it was bound to, and not ask each tensor.
    """
    text, paths = (folder / "call.py").read_text(), list(folder.glob("*.so"))
    called = {ast.unparse(n.func) for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Call)}
    direct = len(paths) == 1 and called <= {*ALLOCATIONS, paths[0].stem}
    kernels = {path.stem: _load_kernel(path, fixed and direct) for path in paths}
    guards: Any = torch._C._dynamo.guards
    names = {
        "torch": torch,
        "aten": torch.ops.aten,
        "inf": math.inf,
        "nan": math.nan,
        "empty_strided_cpu": guards._empty_strided_cpu,
        "reinterpret_tensor": guards._reinterpret_tensor,
        "assert_size_stride": guards.assert_size_stride,
        "assert_alignment": guards.assert_alignment,
    }
    if re.search(r"\bextern_kernels\b", text):
        importlib.import_module("torch._inductor.kernel.conv")  # These register the library calls.
        importlib.import_module("torch._inductor.kernel.bmm")
        from torch._inductor.select_algorithm import extern_kernels

        names["extern_kernels"] = extern_kernels

    def define(functions: dict[str, Any]) -> Any:
        namespace = names | functions
        exec(text, namespace)
        return partial(namespace["call"], None)

    def bind(tensors: list[Tensor]) -> Callable[[], Any]:
        if not direct:
            call = define(kernels)
            return torch.no_grad()(lambda: call(list(tensors)))
        ((name, kernel),) = kernels.items()
        arguments: list[Tensor] = []
        define({name: lambda *args: arguments.extend(args)})(list(tensors))
        bound = partial(kernel, *(map(_capsule, arguments) if fixed else arguments))
        vars(bound)["memory"] = [x.untyped_storage() for x in arguments]  # Outlives the addresses.
        return bound

    return bind
