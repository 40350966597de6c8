import pytest


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("stpes=10", ["stpes", "Did you mean steps?"]),
        ("+stpes=10", ["stpes", "Did you mean steps?"]),
        ("lam=0.5", ["Did you mean algo.lam?"]),
        ("algo.lambda=0.5", ["algo.lambda", "Did you mean algo.lam?"]),
        ("algo.window=5", ["algo=forward_view"]),
        ("algo=reinforse", ["reinforse", "Did you mean reinforce?"]),
        ("algo.lam=1.5", ["lam", "1.5"]),
        ("algo.lam=high", ["algo.lam must be a number"]),
        ("model=mlp model.hidden=64", ["model.hidden", "list"]),
        ("critic.features=fourier", ["critic=lstd"]),
        ("env=Cartpole-v1", ["Cartpole-v1", "Did you mean CartPole-v1?"]),
        ("env=Taxi-v3", ["Did you mean Taxi-v4?"]),
        ("env=nowhere:Boiler-v0", ["nowhere", "working directory"]),
        ("env_kwargs.colour=red", ["colour"]),
        ("wrappers=[{_target_:gymnasium.wrappers.Nothing}]", ["gymnasium.wrappers.Nothing"]),
        ("model._target_=workshop.Nett", ["workshop.Nett"]),
        ("model._target_=workshop.Net +model.depth=3", ["depth"]),
        ("steps=0", ["steps", "1 or more"]),
        ("steps=2.5", ["steps", "whole"]),
        ("steps=many", ["steps", "not a number"]),
        ("seed=-1", ["seed"]),
        ("normalize=perhaps", ["normalize", "perhaps"]),
        ("objective=avg", ["avg", "average"]),
        ("objective=average", ["continuing"]),
        ("centering=true", ["continuing"]),
        ("termination_reward=-1", ["continuing=true"]),
        ("model=tiles", ["model.low"]),
        ("schedule.actor_lr=0 schedule.shape=square", ["square", "cosine"]),
        ("evaluation.episodes=3", ["evaluation.every"]),
        ("start_from=missing", ["missing"]),
        ("resume=missing", ["missing", "not a run folder"]),
        ("experiment=missing", ["experiment=missing"]),
        ("experiment=missing.yaml", ["no file missing.yaml"]),
        ("seed=0,1", ["--multirun"]),
    ],
)
def test_a_mistake_is_named_briefly_before_anything_is_written(train, home, words, named):
    message = train(words, code=1).err
    assert all(word in message for word in named), message
    assert len(message) < 500 and message.startswith("Error: ")
    assert not (home / "runs").exists()


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "must hold keys"),
        ("optimizer:\n", "`optimizer:` has nothing under it"),
        ("num_seeds: '2'\n", "num_seeds: that is not a number"),
        ("gama: 0.5\n", "Did you mean gamma?"),
        ("algo:\n  lamda: 0.5\n", "Did you mean algo.lam?"),
        ("algo:\n\tlam: 0.5\n", "line 2"),
    ],
)
def test_a_mistake_in_an_experiment_file_is_named(train, home, text, named):
    (home / "Mine.YAML").write_text(text)
    assert named in train("experiment=Mine.YAML", code=1).err


def test_a_termination_without_its_reward_names_the_key(train):
    assert "termination_reward" in train("continuing=true steps=200", code=1).err


def test_gamma_is_reported_as_unused_under_the_average_objective(train):
    outcome = train("env=torchpg/Pendulum-v0 gamma=0.9")
    assert "gamma is unused" in outcome.err
    assert "objective=average" in outcome.out


def test_a_mask_that_is_not_there_is_named(train):
    assert 'info["action_mask"]' in train("action_mask=true", code=1).err


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("evaluate", "run="),
        ("evaluate run=missing", "missing"),
        ("evaluate rnu=a", "Did you mean run?"),
        ("export run=.", "not a run folder"),
        ("compare", "runs="),
        ("compare runs=[missing]", "missing"),
    ],
)
def test_the_other_commands_name_their_mistakes_too(cli, words, named):
    assert named in cli(words, code=1).err


def test_an_unknown_command_gets_the_usage(cli):
    assert "train,evaluate,compare,export" in cli("fit", code=2).err
