import io
import logging
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from scipy import stats

from torchpg.reports import compare, write_report

STEPS = np.arange(100, 1001, 100)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def band_at(axes, x):
    vertices = axes.collections[0].get_paths()[0].vertices
    heights = vertices[np.isclose(vertices[:, 0], x), 1]
    return heights.min(), heights.max()


def test_a_curve_is_the_mean_over_seeds_in_a_student_t_band(make_run):
    levels = np.array([1.0, 2.0, 6.0])
    (axes,) = compare(make_run("a", levels.tolist()), metric="reward_per_step").axes
    np.testing.assert_allclose(axes.lines[0].get_xydata(), np.c_[STEPS, 3 + STEPS / 1000])
    expected = stats.ttest_1samp(levels + 0.5, 0).confidence_interval(0.95)
    assert band_at(axes, 500) == pytest.approx(tuple(expected))


def test_each_task_gets_its_own_panel_and_default_metric(make_run, tmp_path):
    make_run("a")
    make_run("b", continuing=True, termination_reward=-10)
    make_run("c", env="Pendulum-v1", env_kwargs={"g": 3.5})
    make_run("d", env="Pendulum-v1")
    assert [(axes.get_title(), axes.get_ylabel()) for axes in compare(tmp_path).axes] == [
        ("CartPole-v1, continuing=false", "Return"),
        ("CartPole-v1, continuing=true,\ntermination_reward=-10", "Reward per step"),
        ("Pendulum-v1", "Return"),
        ("Pendulum-v1, env_kwargs.g=3.5", "Return"),
    ]


def test_episodes_can_be_the_axis(make_run):
    run = make_run("a", [1.0, 3.0])
    episodes = np.arange(1, 21)
    returns = compare(run, x="episode").axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(returns, np.c_[episodes, 100 + 2.5 * episodes])
    errors = compare(run, x="episode", metric="value_error").axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(errors, np.c_[STEPS / 50, STEPS])


def test_windows_in_one_bin_are_weighted_by_their_width(make_run):
    run = make_run("a", windows=[1, 10, 1000])
    line = compare(run, metric="value_error").axes[0].lines[0]
    assert line.get_ydata() == pytest.approx([(1 * 1 + 9 * 10) / 10, 1000])


def test_seeds_with_different_windows_all_count_at_every_point(make_run):
    runs = [make_run("a", [0.0]), make_run("b", [2.0], seed=1, windows=[100, 400, 1000])]
    line = compare(runs, metric="reward_per_step").axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), 1 + STEPS / 1000)


def test_a_seed_in_the_middle_of_its_last_episode_counts_to_the_end(make_run):
    run = make_run("a", [1.0, 3.0])
    (run / "seed_1/episodes.csv").write_text("episode,step,return,length\n1,50,7,50\n")
    (line,) = compare(run).axes[0].lines
    assert line.get_xydata()[-1] == pytest.approx([1000, (100 + 7) / 2])


def test_a_failed_seed_counts_until_it_fails_and_is_marked(make_run):
    run = make_run("a", [1.0, 3.0, 11.0], stops={2: (400, "failed")})
    figure = compare(run, metric="reward_per_step")
    together, after, cross = figure.axes[0].lines
    np.testing.assert_allclose(together.get_ydata(), 5 + STEPS[:4] / 1000)
    np.testing.assert_allclose(after.get_ydata()[1:], 2 + STEPS[4:] / 1000)
    assert after.is_dashed()
    assert list(cross.get_xdata()) == [400]
    assert legend(figure)[0] == "actor_critic (3 seeds, 1 failed)"


def test_a_run_that_logged_nothing_is_still_shown(make_run):
    figure = compare(make_run("a", [1.0, 1.0], stops={0: (0, "failed"), 1: (0, "interrupted")}))
    assert legend(figure)[0] == "actor_critic (2 seeds, 1 failed, 1 interrupted)"
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_crowd_keeps_colour_for_the_best_and_counts_the_rest(make_run, tmp_path):
    for index in range(25):
        stops = {0: (500, "failed")} if index == 0 else None
        make_run(f"job{index}", [float(index)], gamma=index / 100, stops=stops)
    figure = compare(tmp_path)
    assert legend(figure)[0] == "gamma=0.24 (1 seed)"
    assert "18 others (1 seed each, 1 failed)" in legend(figure)
    assert sum(line.get_label().startswith("gamma") for line in figure.axes[0].lines) == 25


def test_user_text_is_not_read_as_mathematics_or_hidden(make_run):
    figure = compare(make_run("a", env=r"$\oops$-v0"), labels=[r"_cost $\nope$"])
    figure.savefig(io.BytesIO(), format="png")
    assert legend(figure) == [r"_cost $\nope$ (1 seed)"]


def test_a_report_logs_nothing_and_leaves_matplotlib_as_it_was(make_run, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    before = mpl.rcParams.copy()
    write_report(make_run("a"), tmp_path / "report")
    assert dict.items(mpl.rcParams) == dict.items(before)
    assert not [record for record in caplog.records if record.name.startswith("fontTools")]


def test_importing_reports_loads_no_pyplot_hydra_or_tensorboard():
    code = "import sys, torchpg.reports; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torchpg.reports.curves" in loaded
    assert not {"matplotlib.pyplot", "hydra", "tensorboard"} & set(loaded)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "reward_per_stp"}, "Did you mean 'reward_per_step'"),
        ({"metric": "return"}, "no values of 'return'.*reward_per_step, value_error"),
        ({"x": "time"}, "x=step or x=episode"),
        ({"x": "episode"}, "No episode ended on CartPole-v1"),
        ({"labels": ["a", "b"]}, "one label for each folder"),
    ],
)
def test_a_mistaken_request_says_what_to_set(make_run, options, message):
    with pytest.raises(ValueError, match=message):
        compare(make_run("a", continuing=True), **options)


def test_folders_without_runs_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="typo does not exist"):
        compare(tmp_path / "typo")
    with pytest.raises(FileNotFoundError, match="holds no runs"):
        compare(tmp_path)
    with pytest.raises(ValueError, match="nothing to compare"):
        compare([])
