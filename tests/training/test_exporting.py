import json
import subprocess
import sys

import numpy as np
import pytest

import torchpg
from tests.fixtures.workshop import Strict
from torchpg.training import export, train

CONSUMER = """
import json, sys
import numpy as np, onnxruntime, torch

actions = {}
for name in sys.argv[1:]:
    program = torch.export.load(f"{name}.pt2").module()
    session = onnxruntime.InferenceSession(f"{name}.onnx")
    columns = list(np.load(f"{name}.npz").values())
    rows = [[column[[n]] for column in columns] for n in range(len(columns[0]))]
    names = [entry.name for entry in session.get_inputs()]
    actions[name] = [
        [program(*map(torch.from_numpy, row))[0].tolist() for row in rows],
        [session.run(["action"], dict(zip(names, row)))[0][0].tolist() for row in rows],
    ]
assert "torchpg" not in sys.modules
print(json.dumps(actions))
"""


def test_exported_policies_give_the_greedy_actions_without_torchpg(pair, tmp_path):
    small = {"model": torchpg.MLP(hidden=(8,)), "optimizer": torchpg.Bounded(actor_lr=0.02)}
    cases = {
        "softmax": pair("CartPole-v1", **small),
        "gaussian": pair("Pendulum-v1", **small),
        "tiles": pair("MountainCar-v0", model=torchpg.Tiles()),
        "tuple": pair("Blackjack-v1"),
        "masked": pair(env=Strict()),
    }
    expected = {}
    for name, (env, agent) in cases.items():
        masked = name == "masked"
        train(env, agent, steps=60, action_mask=masked)
        for suffix in ("pt2", "onnx"):
            export(agent, tmp_path / f"{name}.{suffix}", masked=masked)
        env.observation_space.seed(0)
        observations = [env.observation_space.sample() for _ in range(20)]
        masks = np.eye(2, dtype=bool)[np.arange(20) % 2] if masked else [None] * 20
        leaves = zip(*observations, strict=True) if name == "tuple" else [observations]
        np.savez(tmp_path / name, *map(np.array, leaves), *[masks] * masked)
        pairs = zip(observations, masks, strict=True)
        expected[name] = [agent.act(observation, mask, greedy=True) for observation, mask in pairs]
    output = subprocess.check_output([sys.executable, "-c", CONSUMER, *cases], cwd=tmp_path)
    for name, formats in json.loads(output).items():
        for actions in formats:
            np.testing.assert_allclose(actions, expected[name], atol=1e-5, err_msg=name)


def test_an_unknown_format_is_refused(pair, tmp_path):
    with pytest.raises(ValueError, match=r"\.pt2 or \.onnx"):
        export(pair()[1], tmp_path / "policy.pkl")
