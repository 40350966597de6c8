import json
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

import torchpg
from torchpg.training.environment import make_environment


def test_evaluate_reports_each_seed_and_their_mean(train, cli, home):
    train("out=run num_seeds=2 workers=1")
    lines = cli("evaluate run=run episodes=3 greedy=true env_seed=5").out.splitlines()
    means = []
    for seed in (0, 1):
        agent = torchpg.load(home / f"run/seed_{seed}/checkpoint.pt", compile=False)
        env = make_environment("CartPole-v1")
        means.append(torchpg.evaluate(env, agent, episodes=3, greedy=True, seed=5).mean)
        record = json.loads((home / f"run/seed_{seed}/evaluation_greedy.json").read_text())
        assert record["mean"] == means[-1]
    assert lines[-1].startswith(f"Mean of 2 seeds: return {np.mean(means):.5g} (95% interval")


def test_evaluate_films_the_best_agent(train, cli, home):
    train("out=run evaluation.every=10 evaluation.episodes=1")
    assert "best.pt" in cli("evaluate run=run best=true steps=4 video=true out=film").out
    assert Image.open(home / "film/evaluation_best.gif").size == (600, 400)


def test_a_lone_agent_needs_its_environment_named(train, cli, home):
    train("out=run")
    (home / "run/seed_0/checkpoint.pt").rename(home / "agent.pt")
    assert "set env" in cli("evaluate run=agent.pt", code=1).err
    assert "over 2 episodes" in cli("evaluate run=agent.pt env=CartPole-v1 episodes=2").out


def test_export_writes_both_formats_of_a_users_network(train, cli, home):
    train("env=Pendulum-v1 model._target_=workshop.Net +model.width=3 out=run")
    written = cli("export run=run").out.split()
    assert written == ["run/seed_0/policy.pt2", "run/seed_0/policy.onnx"]
    program = torch.export.load(written[0]).module()
    from workshop import Net

    agent = torchpg.load("run/seed_0/checkpoint.pt", model=partial(Net, width=3), compile=False)
    observation = np.array([0.6, 0.8, -1], np.float32)
    action = program(torch.from_numpy(observation)[None])[0]
    assert action.tolist() == pytest.approx(agent.act(observation, greedy=True), abs=1e-6)


def test_compare_reads_what_train_wrote(train, cli, home):
    train("-m algo.lam=0,0.5 seed=0,1 log_every=10", "out=a sweep")
    written = cli("compare", "runs=[a sweep]", "out=résumé").out.splitlines()
    assert {(home / name).suffix for name in written} == {".png", ".pdf", ".csv", ".md"}
    (markdown,) = (home / "résumé").glob("*.md")
    assert "algo.lam=0.5" in markdown.read_text()
