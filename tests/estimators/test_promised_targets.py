"""Every estimator takes the targets and weights that docs/input.md promises."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest
from estimators.cases import answers, assert_same, mixed, numbers

import woodlot

# The dates of these tables do bear on their targets.
pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore:The model leans on the date"),
]

X, SIGNAL = numbers()
NEW_X, NEW_SIGNAL = numbers(seed=1)
WEIGHTS = np.random.default_rng(2).integers(1, 5, 200).astype(float)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (1e9, 1.7e18)])
def test_the_units_of_the_target_do_not_matter(regressor, unit, offset):
    ordinary = regressor.small().fit(X, SIGNAL).score(NEW_X, NEW_SIGNAL)
    model = regressor.small().fit(X, SIGNAL * unit + offset)
    assert model.score(NEW_X, NEW_SIGNAL * unit + offset) == pytest.approx(ordinary, abs=0.01)
    assert ordinary > 0.85


def test_one_huge_target_leaves_the_other_splits_to_be_found(regressor):
    x = np.r_[np.tile(np.arange(8), 25), 8]
    y = np.r_[x[:-1] % 2, 1e6]
    model = regressor.one_tree(max_depth=None).fit(x[:, None], y)
    assert model.predict(x[:, None]) == pytest.approx(y, abs=0.01, rel=1e-6)


def test_one_huge_target_that_would_decide_early_stopping_is_pointed_out():
    y, model = np.r_[SIGNAL[:7], 1e6, SIGNAL[8:]], woodlot.GradientBoostingRegressor(n_jobs=1)
    with pytest.warns(UserWarning, match=r"y is 1e\+06 in 1 row.*the range -6.99\d* to 6.30"):
        model.fit(X, y, np.arange(200) > 0)
    assert np.median(abs(model.predict(NEW_X) - NEW_SIGNAL)) < 0.5
    for loss in ("huber", "absolute_error"):
        model.set_params(loss=loss, n_estimators=100, n_iter_no_change=10, learning_rate=0.2)
        assert np.median(abs(model.fit(X, y).predict(NEW_X) - NEW_SIGNAL)) < 0.5


@pytest.mark.parametrize("factor", [1 / WEIGHTS.sum(), 1e40, 1e-300, 1e307])
def test_only_the_ratios_of_the_weights_matter(case, factor):
    y = case.target(SIGNAL)
    expected = case.small().fit(X, y, WEIGHTS)
    assert_same(case.small().fit(X, y, WEIGHTS * factor), NEW_X, expected, NEW_X)


def test_equal_weights_are_no_weights(case):
    y = case.target(SIGNAL)
    assert_same(case.small().fit(X, y, np.full(200, 1e40)), NEW_X, case.small().fit(X, y), NEW_X)


def test_weights_decide_between_rows_that_disagree(case):
    x, y = np.repeat([0, 1], 100)[:, None], np.tile([0, 1], 100)
    model = case.small().fit(x, y, np.where(x[:, 0] == y, 9, 1))
    assert model.predict([[0], [1]]).round().tolist() == [0, 1]


def test_widely_spread_weights_give_a_good_model(case):
    model = case.small().fit(X, case.target(SIGNAL), np.geomspace(1e-5, 1e5, 200))
    assert model.score(NEW_X, case.target(NEW_SIGNAL)) > 0.6


def test_a_row_with_most_of_the_weight_is_pointed_out(case):
    with pytest.warns(UserWarning, match="Row 3 has 100% of all the weight"):
        model = case.small().fit(X, case.target(SIGNAL), np.r_[0, 1, 1, 1e40, np.ones(196)])
    # Some of a forest's trees go without even the heaviest row, so that it is out of their bags.
    tolerance = 0.01 if "bootstrap" in model.params_ else 1e-3
    assert model.predict(X[3:4]) == pytest.approx(case.target(SIGNAL)[3], abs=tolerance)


def test_a_row_of_weight_zero_is_dropped_from_bins_and_categories_too(case):
    frame, signal = mixed()
    y, kept = case.target(signal), np.arange(200) % 3 > 0
    spoilt = frame.assign(count=frame["count"].where(kept, frame.index * 100 + 0.5))
    spoilt["colour"] = frame["colour"].where(kept, "pink")
    weighted = case.small(max_bins=8).fit(spoilt, y, WEIGHTS * kept)
    dropped = case.small(max_bins=8).fit(frame[kept], y[kept], WEIGHTS[kept])
    assert_same(weighted, frame, dropped, frame)


def test_the_least_leaf_counts_rows_whatever_they_weigh(case):
    model = case.one_tree(min_samples_leaf=15, max_depth=None)
    model.fit(X, case.target(SIGNAL), np.geomspace(1, 1e4, 200))
    counts = np.bincount(model.apply(X).ravel())
    assert len(counts) > 2
    assert counts.min() >= 15


def test_a_bootstrap_draws_max_samples_rows_in_proportion_to_weight():
    forest = woodlot.RandomForestRegressor(n_estimators=2000, max_samples=1, n_jobs=1)
    forest.fit([[0], [1], [2]], [0, 0, 1], [100, 300, 600])
    assert forest.predict([[0], [2]]) == pytest.approx([0.6, 0.6], abs=0.04)


def with_row_5(values, value):
    return [*values[:5], value, *values[6:]]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y: (X, y, with_row_5(WEIGHTS, -1)), "must not be negative, but row 5"),
        (
            lambda y: (X, y, with_row_5(WEIGHTS, np.nan)),
            "sample_weight has a missing value.* row 5",
        ),
        (lambda y: (X, y, with_row_5(WEIGHTS, np.inf)), "sample_weight contains infinity.* row 5"),
        (lambda y: (X, y, WEIGHTS * 0), "Every weight in sample_weight is zero"),
        (lambda y: (X, with_row_5(y, np.nan)), "y has a missing value.* row 5"),
        (lambda y: (X, with_row_5(y, None)), "y has a missing value.* row 5"),
        (lambda y: (X, with_row_5(y, np.inf)), "y contains infinity.* row 5"),
        (lambda y: (X[:0], y[:0]), "X has no rows"),
        (lambda y: (X, y[1:]), "200 rows but y has 199"),
        (lambda y: (X, y, WEIGHTS[1:]), "200 rows but sample_weight has 199"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_estimator_as_it_was(case, spoil, message):
    y = case.target(SIGNAL)
    for model in (case.one_tree(), case.one_tree().fit(X[:, :2], y)):
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match=message):
            model.fit(*spoil(y))
        assert pickle.dumps(model) == before


def test_an_interrupted_fit_leaves_the_estimator_as_it_was(case, monkeypatch):
    def interrupted(progress, round_):
        raise KeyboardInterrupt

    frame, signal = mixed()
    model = case.small().fit(frame, case.target(signal))
    before = answers(model, frame), model.params_.copy()
    monkeypatch.setattr("woodlot.algorithms.rounds.Progress.report", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_depth=2).fit(X, case.target(SIGNAL))
    np.testing.assert_equal((answers(model, frame), model.params_), before)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([-3, 7], np.int8),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        np.array([2.0, 1.0], np.float32),
        np.array(["yes", "no"]),
        np.array([b"yes", b"no"]),
        np.array(["2024-01-01", "2023-01-01"], "datetime64[D]"),
        np.array([dt.date(2024, 1, 1), dt.date(2023, 1, 1)]),
        pd.Categorical(["yes", "no"], ["yes", "maybe", "no"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_in_their_own_type(classifier, labels):
    y = labels[(X[:, 0] > 0).astype(int)]
    predictions = classifier.one_tree().fit(X, y).predict(X)
    assert predictions.dtype == np.asarray(y).dtype
    assert predictions.tolist() == y.tolist()


def test_the_wrong_task_is_refused_with_the_way_out(case):
    y = SIGNAL if case.of_classes else np.where(SIGNAL > 0, "yes", "no")
    with pytest.raises(ValueError, match=r"use a (Regressor|Classifier)"):
        case.small().fit(X, y)
