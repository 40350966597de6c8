import csv
import json
import time

import numpy as np
import pytest
from scipy import stats

from torchpg.reports import write_report
from torchpg.reports.groups import group_runs
from torchpg.reports.runs import read_runs
from torchpg.reports.sensitivity import Sweep, draw_sensitivity, find_sweeps
from torchpg.reports.table import write_table


def tasks(folder, name=None):
    return group_runs([(name, run) for run in read_runs(folder)])


def table(folder, metric=None, name=None):
    as_csv, as_markdown = write_table(tasks(folder, name), metric, folder)
    with as_csv.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file)), as_markdown.read_text(encoding="utf-8")


def test_the_table_gives_the_last_tenth_with_a_student_t_interval(make_run):
    levels = np.array([1.0, 2.0, 6.0])
    (row,), markdown = table(make_run("a", levels.tolist()))
    returns = 50 * (levels + (0.95 + 1.0) / 2)
    low, high = stats.ttest_1samp(returns, 0).confidence_interval(0.95)
    found = [float(row[name]) for name in ("mean", "low", "high")]
    assert found == pytest.approx([returns.mean(), low, high])
    assert "| CartPole-v1 | actor_critic | return | 199 ± 329 | 1,000 | 3 seeds |" in markdown


def test_a_window_counts_by_its_share_of_the_last_tenth(make_run):
    (row,), _ = table(make_run("a", windows=[500, 920, 1000]), metric="value_error")
    assert float(row["mean"]) == pytest.approx((20 * 920 + 80 * 1000) / 100)
    assert row["low"] == row["high"] == ""


def test_the_table_repeats_the_figure_that_training_printed(make_run):
    run = make_run("a")
    seeds = [{"seed": 0, "status": "finished", "return": 98.7}]
    (run / "summary.json").write_text(json.dumps({"steps": 1000, "seeds": seeds}))
    assert table(run)[0][0]["mean"] == "98.7"


def test_failed_and_interrupted_seeds_are_scored_counted_and_explained(make_run):
    stops = {1: (400, "failed"), 2: (0, "interrupted")}
    (row,), markdown = table(make_run("a", [1.0, 5.0, 9.0], stops=stops, continuing=True))
    assert float(row["mean"]) == pytest.approx((2.0 + 5.4) / 2)
    assert [row[name] for name in ("seeds", "scored", "failed", "interrupted")] == list("3211")
    assert "seed 1 failed after 400 logged steps: the reward was NaN" in markdown
    assert "seed 2 interrupted" in row["notes"]


def test_user_text_is_neither_a_formula_nor_markup(make_run):
    (row,), markdown = table(make_run("a", [-9.0]), name="=1+1|*b*\n<i> _c_ d_e")
    assert row["label"] == "'=1+1|*b*\n<i> _c_ d_e"
    assert float(row["mean"]) < 0
    assert r"| =1+1\|\*b\* \<i\> \_c\_ d_e |" in markdown


def test_a_sensitivity_plot_has_a_line_for_each_setting_of_the_other_keys(make_run, tmp_path):
    rates = [1e-4, 1e-3, 1e-2]
    for index, rate in enumerate(rates):
        for gamma in (0.5, 0.9):
            optimizer = {"name": "sgd", "actor_lr": rate}
            levels = [index + gamma - 1, index + gamma + 1]
            make_run(f"{rate},{gamma}", levels, optimizer=optimizer, gamma=gamma, continuing=True)
    sweep = Sweep("optimizer.actor_lr", grid=True)
    assert find_sweeps(tasks(tmp_path)) == [Sweep("gamma", grid=True), sweep]
    (axes,) = draw_sensitivity(tasks(tmp_path), sweep, None).axes
    assert axes.get_xscale() == "log"
    margin = stats.t.ppf(0.975, 1)
    for bars, gamma in zip(axes.containers, (0.5, 0.9), strict=True):
        means = np.arange(3) + gamma + 1
        assert bars.get_label() == f"gamma={gamma}"
        np.testing.assert_allclose(bars.lines[0].get_xydata(), np.c_[rates, means])
        np.testing.assert_allclose(
            np.array(bars.lines[2][0].get_segments())[:, 1, 1], means + margin
        )
    assert axes.get_ylim()[1] > 3.9 + margin


def test_a_search_over_several_numbers_is_a_scatter_for_each(make_run, tmp_path):
    for trial in range(5):
        make_run(f"{trial}", gamma=trial / 10, algo={"name": "actor_critic", "lam": 1 - trial / 10})
    sweeps = find_sweeps(tasks(tmp_path))
    assert sweeps == [Sweep("algo.lam", grid=False), Sweep("gamma", grid=False)]
    (points,) = draw_sensitivity(tasks(tmp_path), sweeps[1], None).axes[0].containers
    assert list(points.lines[0].get_xdata()) == [0, 0.1, 0.2, 0.3, 0.4]
    assert points.lines[0].get_linestyle() == "None"


def test_a_report_of_300_runs_takes_under_30_seconds(make_run, tmp_path):
    for job in range(300):
        algo = {"name": "actor_critic", "lam": job % 10 / 10}
        make_run(f"sweep/{job}", [job % 7], job // 10, windows=range(40, 20_001, 40), algo=algo)
    started = time.process_time()
    files = write_report(tmp_path / "sweep", tmp_path / "new/report")
    assert time.process_time() - started < 30
    assert [file.name for file in files] == [
        *("curves.png", "curves.pdf", "sensitivity_algo.lam.png", "sensitivity_algo.lam.pdf"),
        *("table.csv", "table.md"),
    ]
    assert files[-1].read_text(encoding="utf-8").count("| 30 seeds |") == 10
    assert b"/Type3" not in files[1].read_bytes()


def test_a_file_in_place_of_the_report_folder_is_refused(make_run):
    run = make_run("a")
    with pytest.raises(ValueError, match="Cannot make the folder"):
        write_report(run, run / "config.yaml")
