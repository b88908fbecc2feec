import itertools

import numpy as np
import pytest

from woodlot.metrics.survival import brier_scores, concordance_index, kaplan_meier, usual_times


def rows(seed, n=50):
    """Return survival rows whose times and risks are often tied."""
    rng = np.random.default_rng(seed)
    event, time = 1.0 * (rng.random(n) < 0.6), 1.0 * rng.integers(12, size=n)
    return event, time, rng.integers(5, size=n) - time // 4, 1.0 * rng.integers(1, 4, n)


def lasting(event, time, moment):
    steps = (t for t in np.unique(time) if t <= moment)
    return np.prod([1 - event[time == t].sum() / (time >= t).sum() for t in steps])


def followed(event, time, moment):
    """A row that has the event at a time was never at risk of being censored then."""
    return lasting(1 - event, time - 0.25 * event, moment)


@pytest.mark.parametrize("seed", range(4))
def test_concordance_counts_every_comparable_pair(seed):
    event, time, risk, weights = rows(seed)
    agreed = total = 0
    for i, j in itertools.permutations(range(len(time)), 2):
        if event[i] and (time[i] < time[j] or (time[i] == time[j] and not event[j])):
            total += weights[i] * weights[j]
            agreed += weights[i] * weights[j] * (1 + np.sign(risk[i] - risk[j])) / 2
    assert concordance_index(event, time, risk, weights) == pytest.approx(agreed / total)


@pytest.mark.parametrize("seed", range(4))
def test_curves_and_brier_scores_are_those_of_rows_repeated_by_weight(seed):
    event, time, _, weights = rows(seed)
    at, chances = np.array([0, 2.5, 6, 10]), np.random.default_rng(0).random((4, len(time)))
    copies = np.repeat(np.arange(len(time)), weights.astype(int))
    events, times = event[copies], time[copies]

    def error(i, moment, chance):
        if time[i] > moment:
            return (1 - chance) ** 2 / followed(events, times, moment)
        return chance**2 / followed(events, times, time[i]) if event[i] else 0

    curve = [lasting(events, times, moment) for moment in at]
    np.testing.assert_allclose(kaplan_meier(event, time, weights, at), curve)
    expected = [
        np.average([error(i, moment, by_row[i]) for i in range(len(time))], weights=weights)
        for moment, by_row in zip(at, chances, strict=True)
    ]
    np.testing.assert_allclose(brier_scores(event, time, weights, at, chances), expected)


def test_rows_without_an_event_define_nothing():
    event, time = np.zeros(3), np.arange(3.0)
    assert np.isnan(concordance_index(event, time, time))
    assert not len(usual_times(event, time, np.ones(3)))
