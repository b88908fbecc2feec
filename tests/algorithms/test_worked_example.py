"""The three methods on the ten rows of examples/tax.csv, with figures that a pencil can check."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.compare import leaf_values
from reference.internals import started

import woodlot
from woodlot.model.thresholds import nominal_thresholds

TABLE = pl.read_csv(Path(__file__).parents[2] / "examples" / "tax.csv")
X, Y = TABLE.drop("Evade"), TABLE["Evade"].to_numpy()
NEW_CASE = pl.DataFrame({"Income": [80], "Marital": ["Single"], "Refund": ["No"]})
HIGH, LOW, MIDDLE = [1, 2, 4, 7], [3, 6, 9], [5, 8, 10]
"""Rows, numbered from 1, by their income."""
FOUR_PLACES = 5.1e-5

STUMPS = [
    (97.5, ["No", "No"], MIDDLE, 0.3000, 0.4236, (0.0714, 0.0714, 0.1667)),
    (97.5, ["Yes", "No"], LOW, 0.2143, 0.6496, (0.0455, 0.1667, 0.1061)),
    (80.0, ["No", "Yes"], HIGH, 0.1818, 0.7520, (0.1250, 0.1019, 0.0648)),
    (97.5, ["No", "No"], MIDDLE, 0.1944, 0.7107, (0.0776, 0.0632, 0.1667)),
    (97.5, ["Yes", "No"], LOW, 0.1897, 0.7261, (0.0479, 0.1667, 0.1028)),
    (80.0, ["No", "Yes"], HIGH, 0.1915, 0.7202, (0.1250, 0.1031, 0.0636)),
]


def assert_by_group(actual, high, low, middle):
    for rows, expected in ((HIGH, high), (LOW, low), (MIDDLE, middle)):
        assert_allclose(actual[np.array(rows) - 1], expected, rtol=0, atol=FOUR_PLACES)


def test_adaboosts_wrong_rows_and_weights_round_by_round():
    training = started(woodlot.AdaBoostClassifier(n_estimators=6), X, Y, None)
    assert_allclose(training.state.weights(), 0.1)
    for _, (_, _, wrong, _, _, weights) in zip(training.rounds(), STUMPS, strict=True):
        assert (np.flatnonzero(training.state.losses()) + 1).tolist() == wrong
        assert_by_group(training.state.weights(), *weights)


def test_adaboosts_stumps_errors_and_says():
    model = woodlot.AdaBoostClassifier(n_estimators=6).fit(X, Y)
    thresholds, votes, _, errors, says, _ = zip(*STUMPS, strict=True)
    fold_model = model._model.fold_models[0]
    assert fold_model.trees.feature.tolist() == [X.columns.index("Income")] * 6
    assert_array_equal(nominal_thresholds(fold_model.trees.threshold), thresholds)
    assert_array_equal(
        [model.classes_[leaf_values(fold_model, t).argmax(1)] for t in range(6)], votes
    )
    assert_allclose(model.estimator_errors_, errors, rtol=0, atol=FOUR_PLACES)
    assert_allclose(model.amount_of_say_, says, rtol=0, atol=FOUR_PLACES)
    assert_allclose(model.estimator_weights_, 2 * model.amount_of_say_)


def test_adaboosts_new_case():
    model = woodlot.AdaBoostClassifier(n_estimators=6).fit(X, Y)
    assert model.predict(NEW_CASE).tolist() == ["No"]
    # These are sums of rounded says.
    assert_allclose(model._scores(NEW_CASE), [[2.6066, 1.3757]], rtol=0, atol=2 * FOUR_PLACES)
    yes = 1 / (1 + np.exp(2 * (2.6066 - 1.3757)))
    assert_allclose(model.predict_proba(NEW_CASE), [[1 - yes, yes]], rtol=0, atol=FOUR_PLACES)


def test_of_two_columns_with_one_gain_the_first_wins():
    model = woodlot.AdaBoostClassifier(n_estimators=2).fit(X["Marital", "Income", "Refund"], Y)
    assert model._model.fold_models[0].trees.feature.tolist() == [0, 0]


def test_resampling_judges_the_draws_and_updates_only_the_drawn_rows():
    first_says, early_perfect_draws = set(), 0
    for seed in range(30):
        model = woodlot.AdaBoostClassifier(n_estimators=6, sampling="resample", random_state=seed)
        training = started(model, X, Y, None)
        weights, errors = np.full(10, 0.1), []
        for round_ in training.rounds():
            draws, wrong = training.state.draws(), training.state.losses() > 0
            error = draws[wrong].sum() / 10
            say = np.log(1 / (error or 1 / 20) - 1) / 2
            assert draws.sum() == 10
            assert (round_.train_loss, round_.weight) == pytest.approx((error, say))
            moved = weights * np.exp(np.where(wrong, say, -say))
            drawn = draws > 0
            weights[drawn] = moved[drawn] * weights[drawn].sum() / moved[drawn].sum()
            assert_allclose(training.state.weights(), weights)
            errors.append(error)
            first_says.add((error, round(round_.weight, 4)))
        assert len(errors) == 6
        early_perfect_draws += 0 in errors[:-1]
    assert {(0.1, 1.0986), (0.0, 1.4722)} <= first_says
    assert early_perfect_draws > 10


def boosting():
    return woodlot.GradientBoostingClassifier(
        preset="textbook", n_estimators=2, max_leaf_nodes=3, learning_rate=0.4
    )


def test_boostings_residuals_and_log_odds_round_by_round():
    training = started(boosting(), X, Y, None)
    rows, rounds = training.backend, training.rounds()
    assert_by_group(rows.scores(0).ravel(), -0.8473, -0.8473, -0.8473)
    assert_by_group(rows.residuals(0).ravel(), -0.3, -0.3, 0.7)
    next(rounds)
    assert_by_group(rows.scores(0).ravel(), -1.4187, -1.4187, 0.4860)
    assert_by_group(rows.residuals(0).ravel(), -0.1949, -0.1949, 0.3808)
    next(rounds)
    assert_by_group(rows.scores(0).ravel(), -1.9155, -1.9155, 1.1321)


def test_boostings_trees_and_probabilities():
    model = boosting().fit(X, Y)
    fold_model = model._model.fold_models[0]
    assert fold_model.trees.feature.tolist() == [0] * 4
    assert nominal_thresholds(fold_model.trees.threshold).tolist() == [97.5, 80, 97.5, 80]
    steps = [leaf_values(fold_model, tree)[model.apply(X)[:, tree], 0] for tree in range(2)]
    assert_by_group(steps[0], -1.4286, -1.4286, 3.3333)
    assert_by_group(steps[1], -1.2420, -1.2420, 1.6151)
    first, second = model.staged_predict_proba(X)
    assert_by_group(first[:, 1], 0.1949, 0.1949, 0.6192)
    assert_by_group(second[:, 1], 0.1284, 0.1284, 0.7562)


def test_boostings_new_case():
    model = boosting().fit(X, Y)
    assert model.decision_function(NEW_CASE)[0] == pytest.approx(-1.9155, abs=FOUR_PLACES)
    assert model.predict_proba(NEW_CASE)[0, 1] == pytest.approx(0.1284, abs=FOUR_PLACES)
    assert model.predict(NEW_CASE).tolist() == ["No"]


def test_the_step_of_a_leaf_of_unlike_rows():
    """A warm start on a column that marks rows 3, 5, 8 and 10 forces them into one leaf."""
    model = boosting().set_params(n_estimators=1, warm_start=True)
    model.fit(X.with_columns(Marked=pl.Series([0, 1] * 5)), Y)
    first = model.decision_function(X.with_columns(Marked=0))
    marked = X.with_columns(Marked=pl.Series(np.isin(np.arange(1, 11), [3, 5, 8, 10]).astype(int)))
    model.set_params(n_estimators=2, max_leaf_nodes=2, min_samples_leaf=4)
    model.fit(marked, Y)
    assert (model.decision_function(marked) - first)[2] / 0.4 == pytest.approx(1.0964, abs=1e-4)
