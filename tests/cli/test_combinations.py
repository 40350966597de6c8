import itertools
from contextlib import ExitStack

import gymnasium as gym
import numpy as np
import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from torchpg.cli import schema
from torchpg.cli.assemble import make_trainer
from torchpg.cli.main import CONF
from torchpg.cli.options import GROUPS
from torchpg.cli.resolve import resolve, settle

AXES = ("algo", "critic", "model", "optimizer")
PICTURES = "{_target_:tests.cli.test_combinations.as_pictures}"


def as_pictures(env):
    space = gym.spaces.Box(-2, 2, (4, 4, 2))
    return gym.wrappers.TransformObservation(env, lambda x: np.tile(x, (4, 4, 1)), space)


def composed(choice):
    words = [f"{key}={name}" for key, name in choice.items()]
    words += ["env=MountainCar-v0", "compile=false"]
    words += [f"wrappers=[{PICTURES}]"] * (choice["model"] == "conv")
    return resolve(settle(OmegaConf.to_container(compose("config", words), resolve=True)))


def runs(choice, stack):
    """False if it is refused, with a reason that names one of the keys."""
    config = composed(choice)
    try:
        trainer = stack.enter_context(make_trainer(config, None, 0))
    except ValueError as error:
        assert any(f"{key}=" in str(error) for key in AXES), (choice, error)
        return False
    observation, _ = trainer.env.reset(seed=0)
    observation, reward, *_ = trainer.env.step(trainer.agent.act(observation))
    trainer.agent.update(reward, observation, terminated=True)
    assert all(x.isfinite().all() for x in trainer.agent.policy.parameters()), choice
    return True


@pytest.mark.parametrize("algo", GROUPS["algo"])
def test_every_combination_runs_or_is_refused_with_the_reason(algo):
    schema.register()
    with initialize_config_dir(str(CONF), version_base="1.3"), ExitStack() as stack:
        rest = itertools.product(*(GROUPS[key] for key in AXES[1:]))
        choices = {names: dict(zip(AXES, (algo, *names), strict=True)) for names in rest}
        ran = {names for names, choice in choices.items() if runs(choice, stack)}
    assert ran >= {("td", model, "auto") for model in GROUPS["model"]}
