import numpy as np
import pytest

from torchpg.training.tally import Tally, window_end


def count(rewards, ended, cuts):
    tally, episodes = Tally(), []
    for part, flags in zip(np.split(rewards, cuts), np.split(ended, cuts), strict=True):
        episodes += tally.add(part, (np.flatnonzero(flags) + 1).tolist())
        tally = Tally.from_state_dict(tally.state_dict())
    return tally, episodes


def random_stream(steps):
    generator = np.random.default_rng(0)
    return generator.normal(3, 10, steps), generator.random(steps) < 0.02


def test_no_sum_depends_on_how_the_steps_were_split():
    rewards, ended = random_stream(3000)
    whole, episodes = count(rewards, ended, [])
    pieces, same_episodes = count(rewards, ended, [1, 2, 77, 1500, 2999])
    assert episodes == same_episodes
    assert whole.last_tenth() == pieces.last_tenth()
    assert whole.close_window() == pieces.close_window()


def test_episodes_and_windows_by_hand():
    tally = Tally()
    assert tally.add(np.array([1.0, 2, 3, 4, 5]), [2, 3]) == [(1, 2, 3, 2), (2, 3, 3, 1)]
    assert tally.close_window() == {
        "step": 5,
        "episodes": 2,
        "reward_per_step": 3,
        "return": 3,
        "episode_length": 1.5,
    }
    assert tally.add(np.array([6.0]), []) == []
    assert tally.close_window()["return"] is None
    assert tally.add(np.array([7.0]), [1]) == [(3, 7, 4 + 5 + 6 + 7, 4)]


@pytest.mark.parametrize("steps", [1, 7, 150, 1234, 11_111, 150_000])
def test_the_last_tenth_is_exact(steps):
    rewards, ended = random_stream(steps)
    tally, episodes = count(rewards, ended, list(range(500, steps, 500)))
    start = steps * 9 // 10
    returns = [episode[2] for episode in episodes if episode[1] > start]
    assert tally.last_tenth() == {
        "reward_per_step": pytest.approx(rewards[start:].mean()),
        "return": pytest.approx(np.mean(returns)) if returns else None,
    }


def test_what_is_kept_does_not_grow_with_the_steps():
    tally, kept = Tally(), []
    while tally.step < 3_000_000:
        tally.add(np.ones(window_end(tally.step) - tally.step), [])
        kept.append(len(tally.marks))
    assert max(kept) < 1300


@pytest.mark.parametrize(
    ("steps", "fewest", "most"), [(10**3, 10, 10), (10**5, 80, 120), (10**8, 1000, 2500)]
)
def test_short_runs_get_a_curve_and_long_ones_few_windows(steps, fewest, most):
    ends = [0]
    while ends[-1] < steps:
        ends.append(window_end(ends[-1]))
    assert ends[-1] == steps
    assert fewest <= len(ends) - 1 <= most


def test_a_window_ends_at_the_same_step_from_anywhere_inside_it():
    assert {window_end(step) for step in (2000, 2001, 2499)} == {2500}
    assert {window_end(step, log_every=7) for step in (14, 20)} == {21}
