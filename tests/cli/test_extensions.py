import pytest
import torch

import torchpg
from tests.fixtures.extensions import Squashes, Tempered
from tests.fixtures.runs import bits, numbers, summary

SIZES = "optimizer.actor_lr=1e-4 optimizer.critic_lr=1e-3"
MOMENTUM = f"optimizer._target_=extensions.Momentum {SIZES}"


def parameters(run):
    tensors = torch.load(run / "seed_0/checkpoint.pt")["agent"]["tensors"]
    return bits({name: x for name, x in tensors.items() if name.startswith("state/store/")})


def test_an_outside_step_rule_runs_compiled_in_a_pool_and_across_a_resume(train, cli, home):
    words = f"{MOMENTUM} +optimizer.beta=0.5 compile=true"
    train(f"{words} steps=600 seed=1 out=alone")
    train(f"{words} steps=250 num_seeds=2 workers=2 out=pool")
    cli("train resume=pool steps=600")
    assert summary(home / "pool")["compiled"]
    assert numbers(home / "pool", 1) == numbers(home / "alone", 1)


def test_a_rule_gets_its_arguments_so_momentum_of_zero_is_sgd(train, home):
    train(f"optimizer=sgd {SIZES} out=sgd")
    train(f"{MOMENTUM} +optimizer.beta=0 out=none")
    train(f"{MOMENTUM} out=some")
    assert parameters(home / "sgd") == parameters(home / "none") != parameters(home / "some")
    assert "optimizer.beta" in train(f"{MOMENTUM} +optimizer.beta=0 out=some", code=1).err


def test_an_outside_policy_gets_the_models_network(train, cli, home):
    train("policy._target_=extensions.Tempered +policy.temperature=1e6 out=run")
    agent = torchpg.load(home / "run/seed_0/checkpoint.pt", policy=Tempered(1e6))
    assert agent.probabilities([1, 1, 0.1, 1]) == pytest.approx([0.5, 0.5], abs=1e-6)
    assert "return" in cli("evaluate run=run episodes=1").out


def test_an_outside_feature_map_is_a_model_or_lstds_basis(train, cli, home):
    train("model._target_=extensions.Squashes out=model")
    agent = torchpg.load(home / "model/seed_0/checkpoint.pt", model=Squashes())
    assert sum(x.numel() for x in agent.critic.parameters()) == 2 * 4 + 1
    train("critic=lstd critic.features._target_=extensions.Squashes out=basis")
    assert "Size([9, 9])" in str(numbers(home / "basis")[0])
    assert "return" in cli("evaluate run=basis episodes=1").out
