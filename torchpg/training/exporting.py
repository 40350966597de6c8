"""The greedy policy as a file that runs without torchpg."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch

from torchpg.agent import Agent
from torchpg.checkpoint import replacing
from torchpg.runtime.greedy import GreedyPolicy

SUFFIXES = (".pt2", ".onnx")


def onnx_installed() -> bool:
    return find_spec("onnxscript") is not None


def export(agent: Agent, path: str | Path, *, masked: bool = False) -> Path:
    """Write the map from raw observations to the greedy action, normaliser included.

    `path` ends in .pt2 for a `torch.export` program, or in .onnx. There is one input for each
    leaf of the observation space, with a batch dimension of one; `masked` adds the action mask.
    """
    path = Path(path)
    if path.suffix not in SUFFIXES:
        raise ValueError(f"{path} names no format. End it in {' or '.join(SUFFIXES)}.")
    if path.suffix == ".onnx" and not onnx_installed():
        raise ValueError("ONNX is not installed. Run: pip install 'torchpg[onnx]'")
    engine = agent.engine
    module = GreedyPolicy(engine.learner, engine.state.observations, agent.action_space, masked)
    inputs = module.example_inputs()
    try:
        program = torch.export.export(module.eval(), inputs)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"The policy cannot be exported, since torch.export cannot trace it: {reason}"
        ) from error
    with replacing(path) as temporary:
        if path.suffix == ".pt2":
            with temporary.open("wb") as file:
                torch.export.save(program, file)
        else:
            _save_onnx(program, temporary, len(inputs) - masked, masked)
    return path


def _save_onnx(
    program: torch.export.ExportedProgram, path: Path, leaves: int, masked: bool
) -> None:
    names = ["observation"] if leaves == 1 else [f"observation_{n}" for n in range(leaves)]
    # The exporter reports on torchvision and on its own deprecations, which no user can act on.
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            model = torch.onnx.export(
                program,
                input_names=names + ["mask"] * masked,
                output_names=["action"],
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert model is not None
    path.write_bytes(model.model_proto.SerializeToString())
