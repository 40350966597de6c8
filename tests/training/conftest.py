import pytest

import torchpg
from torchpg.training.environment import is_continuing, make_environment


@pytest.fixture
def pair():
    """Makes an environment and a small eager agent for it."""

    def make(name="CartPole-v1", env=None, **options):
        env = env or make_environment(name)
        objective = torchpg.Average() if is_continuing(env) else torchpg.Discounted()
        options = {"model": torchpg.Linear(), "objective": objective, "compile": False, **options}
        return env, torchpg.Agent(env.observation_space, env.action_space, **options)

    return make
