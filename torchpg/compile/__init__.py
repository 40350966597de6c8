"""From a pure function of tensors to one native call: trace, build, cache and check."""

from torchpg.compile.kernel import Kernel, build, flushing_denormals, runs_eagerly

__all__ = ["Kernel", "build", "flushing_denormals", "runs_eagerly"]
