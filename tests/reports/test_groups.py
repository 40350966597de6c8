import shutil

import pytest

from torchpg.reports.groups import group_runs
from torchpg.reports.runs import read_runs


def groups(folder):
    tasks = group_runs([(None, run) for run in read_runs(folder)])
    return [group for task in tasks for group in task.groups]


def labels(folder):
    return [group.label for group in groups(folder)]


def test_runs_that_differ_only_in_bookkeeping_are_pooled_at_any_depth(make_run, tmp_path):
    make_run("a", [1.0, 2.0], workers=2, compile=True, steps=1000)
    make_run("deep/er/b", seed=2, compile=False, checkpoint_seconds=5, resume="x", steps=1e3)
    (group,) = groups(tmp_path)
    assert [seed.number for seed in group.seeds] == [0, 1, 2]


def test_a_repeated_seed_counts_once_by_its_longest_copy(make_run, tmp_path):
    make_run("a", [1.0, 2.0], stops={1: (300, "interrupted")})
    make_run("b", [2.0], seed=1)
    (group,) = groups(tmp_path)
    assert [(seed.number, seed.steps) for seed in group.seeds] == [(0, 1000), (1, 1000)]


def test_hydras_copy_of_the_configuration_and_a_link_upward_are_not_runs(make_run, tmp_path):
    run = make_run("a")
    (run / ".hydra").mkdir()
    shutil.copy(run / "config.yaml", run / ".hydra")
    (run / "up").symlink_to(tmp_path)
    assert [each.folder for each in read_runs(tmp_path)] == [run]


def test_a_choice_is_labelled_without_the_options_that_follow_from_it(make_run, tmp_path):
    make_run("a")
    natural = {"name": "natural", "lam": 0.5, "advantage_lr": 0.1}
    make_run("b", algo=natural, optimizer={"name": "bounded", "actor_lr": 0.5})
    assert labels(tmp_path) == ["algo=actor_critic", "algo=natural"]


def test_options_swept_within_a_choice_are_labelled_in_numeric_order(make_run, tmp_path):
    for width in (128, 32):
        make_run(f"mlp{width}", model={"name": "mlp", "hidden": [width, width]})
    make_run("own", model={"_target_": "lab.Net"}, gamma=0.99)
    assert labels(tmp_path) == [
        "model=lab.Net",
        "model=mlp, model.hidden=[32,32]",
        "model=mlp, model.hidden=[128,128]",
    ]


def test_a_part_within_a_part_is_labelled_by_its_name(make_run, tmp_path):
    make_run("a", critic={"name": "lstd", "features": {"name": "tiles", "tilings": 8}})
    make_run("b", critic={"name": "lstd", "features": {"name": "fourier", "order": 3}})
    assert labels(tmp_path) == ["critic.features=fourier", "critic.features=tiles"]


def test_defaults_that_follow_from_the_task_leave_labels_alike_across_tasks(make_run, tmp_path):
    for env, entropy in (("A-v0", 0.2), ("B-v0", 0.01)):
        for gamma in (0.9, 0.99):
            algo = {"name": "actor_critic", "entropy": entropy}
            make_run(f"{env}{gamma}", env=env, gamma=gamma, algo=algo)
    assert labels(tmp_path) == ["gamma=0.9", "gamma=0.99"] * 2


def test_a_users_names_keep_equal_runs_apart_and_prefix_a_sweep(make_run, tmp_path):
    old = make_run("old")
    make_run("new/0")
    make_run("new/1", gamma=0.5)
    named = [("before", *read_runs(old)), *(("after", run) for run in read_runs(tmp_path / "new"))]
    (task,) = group_runs(named)
    assert [g.label for g in task.groups] == ["before", "after, gamma=0.5", "after, gamma=0.99"]


@pytest.mark.parametrize("summary", [None, '{"steps": 10', '{"steps": 500, "seeds": [%s]}'])
def test_a_missing_cut_off_or_stale_summary_means_unfinished(make_run, summary):
    path = make_run("a") / "summary.json"
    path.unlink()
    if summary:
        path.write_text(summary.replace("%s", '{"seed": 0, "status": "finished"}'))
    assert read_runs(path.parent)[0].seeds[0].status == "unfinished"


def test_a_row_cut_off_by_a_kill_is_ignored_but_damage_is_named(make_run):
    run = make_run("a", continuing=True)
    with (run / "seed_0/metrics.csv").open("a") as file:
        file.write("1100,oops")
    assert read_runs(run)[0].seeds[0].steps == 1000
    with (run / "seed_0/metrics.csv").open("a") as file:
        file.write("\n")
    with pytest.raises(ValueError, match=r"metrics\.csv is damaged"):
        read_runs(run)[0].seeds[0].windows["reward_per_step"]


def test_a_seed_that_finished_before_the_summary_was_rewritten_is_finished(make_run):
    run = make_run("a", [1.0, 2.0], stops={0: (1000, "interrupted"), 1: (300, "interrupted")})
    (run / "seed_0/result.json").write_text('{"status": "finished", "steps": 1000}')
    assert [seed.status for seed in read_runs(run)[0].seeds] == ["finished", "interrupted"]
