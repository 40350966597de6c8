"""The cache, the self-check, and working without a compiler."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch

import torchpg
from tests.helpers import feed, learned, ready
from torchpg.compile import Kernel, build, cache, flushing_denormals, inductor

CARTPOLE = gym.make("CartPole-v1")
SPACES = CARTPOLE.observation_space, CARTPOLE.action_space


def test_the_default_agent_is_one_native_call_and_matches_eager():
    eager, native = (ready(torchpg.Agent(*SPACES, compile=c), c) for c in (False, True))
    assert type(native.engine.act.func).__name__ == "builtin_function_or_method"
    assert feed(native, 50) == feed(eager, 50)
    torch.testing.assert_close(learned(native), learned(eager), rtol=1e-4, atol=1e-5)


def test_other_numbers_and_seeds_reuse_the_build(monkeypatch):
    ready(torchpg.Agent(*SPACES), True)
    monkeypatch.setattr(inductor, "generate", lambda *_: pytest.fail("compiled again"))
    other = torchpg.Agent(
        *SPACES,
        algo=torchpg.ActorCritic(lam=0.0, entropy=0.0),
        objective=torchpg.Discounted(1.0),
        optimizer=torchpg.Bounded(0.0, 0.5),
        seed=7,
    )
    ready(other, True)


def test_without_a_compiler_the_graph_is_replayed_with_one_warning(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("TORCHPG_CACHE", str(tmp_path))
    eager, asked = (torchpg.Agent(*SPACES, compile=c) for c in (False, True))
    with pytest.warns(UserWarning, match="no C.. compiler") as caught:
        assert feed(asked, 50) == feed(eager, 50)
    assert len(caught) == 1 and not asked.compiled
    torch.testing.assert_close(learned(asked), learned(eager), rtol=1e-4, atol=1e-5)


def test_without_a_compiler_softplus_keeps_a_low_threshold(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("TORCHPG_CACHE", str(tmp_path))
    state = torch.zeros(1)

    def probe(state, inputs, step, rng):
        inputs.fill_(0.5)  # Below the threshold, so the self-check sees no difference.

    kernel = Kernel(lambda _, x: torch.nn.Softplus(threshold=1)(x), state, state + 2, probe)
    assert "not compiled" in build(kernel)
    kernel.bind()()
    assert state.tolist() == [2]


def test_a_build_that_computes_wrong_numbers_is_never_used(monkeypatch):
    def probe(state, inputs, step, rng):
        inputs.copy_(torch.tensor(rng.normal(size=3)))

    real_load = inductor.load

    def wrong_load(*arguments):
        bind = real_load(*arguments)
        return lambda tensors: bind([tensors[0], torch.ones(3)])

    monkeypatch.setattr(inductor, "load", wrong_load)
    state, inputs = torch.zeros(3), torch.arange(3.0)
    kernel = Kernel(lambda total, x: total + x, state, inputs, probe)
    assert "disagrees with the eager function" in build(kernel)
    kernel.bind()()
    assert state.tolist() == [0, 1, 2] and not kernel.native


def test_a_failed_build_leaves_no_entry_and_the_next_one_succeeds(tmp_path):
    def failing(folder):
        (folder / "half").touch()
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        cache.ensure(tmp_path / "entry", failing)
    assert not any(path.is_dir() for path in tmp_path.iterdir())
    cache.ensure(tmp_path / "entry", lambda folder: (folder / "whole").touch())
    assert [path.name for path in (tmp_path / "entry").iterdir()] == ["whole"]


@pytest.mark.parametrize("flushing", [False, True])
def test_denormals_are_flushed_in_a_step_and_the_callers_mode_is_kept(flushing):
    tiny, inside = np.float32(1e-30), []
    torch.set_flush_denormal(flushing)
    try:
        flushing_denormals(lambda: inside.append(tiny * np.float32(1e-10) == 0))()
        outside = tiny * np.float32(1e-10) == 0
    finally:
        torch.set_flush_denormal(False)
    assert inside == [True] and outside == flushing


def test_importing_and_learning_change_no_global_state():
    program = """
import sys, torch, gymnasium as gym
def settings():
    denormal, random_state = 1e-310 * len("a"), torch.get_rng_state().tolist()
    return torch.get_num_threads(), torch.is_grad_enabled(), random_state, denormal
before = settings()
import torchpg
assert not {"hydra", "tensorboard", "matplotlib"} & set(sys.modules)
env = gym.make("CartPole-v1")
agent = torchpg.Agent(env.observation_space, env.action_space)
observation = env.step(agent.act(env.reset()[0]))[0]
agent.update(1.0, observation)
assert agent.compiled and settings() == before
"""
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", program], check=True)
