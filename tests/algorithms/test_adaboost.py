"""AdaBoost's rules, and its agreement with scikit-learn and with an obvious loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.internals import started
from reference.tables import random_table
from sklearn import ensemble, tree

import woodlot


def plain_table(seed, n_rows=400):
    return random_table(seed, n_rows, numbers=(5, 9, 14, 20), levels=(), gaps=0)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize(("depth", "rate"), [(1, 1.0), (2, 0.5)])
def test_samme_agrees_with_scikit_learn(n_classes, depth, rate):
    table = plain_table(n_classes)
    data = table.X, table.target(n_classes), table.weights
    ours = woodlot.AdaBoostClassifier(n_estimators=15, max_depth=depth, learning_rate=rate)
    theirs = ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=depth), n_estimators=15, learning_rate=rate
    )
    ours.fit(*data), theirs.set_params(random_state=0).fit(*data)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, rtol=1e-7)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, rtol=1e-6)
    assert_allclose(ours.decision_function(table.X), theirs.decision_function(table.X), atol=1e-7)
    assert_array_equal(list(ours.staged_predict(table.X)), list(theirs.staged_predict(table.X)))


def weighted_median(predictions, says):
    order = np.argsort(predictions)
    return predictions[order[np.cumsum(says[order]) >= says.sum() / 2][0]]


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_agrees_with_an_obvious_loop(loss):
    table, rate = plain_table(0), 0.7
    X, y, weights = table.X, table.signal, table.weights / table.weights.sum()
    predictions, errors = [], []
    for _ in range(10):
        predicted = tree.DecisionTreeRegressor(max_depth=3).fit(X, y, weights).predict(X)
        share = np.abs(y - predicted) / np.abs(y - predicted).max()
        losses = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
        error = weights @ losses
        if error >= 0.5:
            break
        weights = weights * (error / (1 - error)) ** (rate * (1 - losses))
        weights /= weights.sum()
        predictions.append(predicted), errors.append(error)
    says = rate * np.log(1 / np.array(errors) - 1)

    model = woodlot.AdaBoostRegressor(n_estimators=10, loss=loss, learning_rate=rate)
    model.fit(X, y, table.weights)
    assert_allclose(model.estimator_errors_, errors, rtol=1e-7)
    assert_allclose(model.estimator_weights_, says, rtol=1e-6)
    medians = [weighted_median(row, says) for row in np.transpose(predictions)]
    assert_allclose(model.predict(X), medians, atol=1e-7)
    assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))


def test_a_stump_that_is_right_on_all_rows_has_the_say_of_half_a_row_and_ends_training():
    X = np.arange(20.0)[:, None]
    model = woodlot.AdaBoostClassifier().fit(X, X[:, 0] > 7)
    assert model.estimator_errors_.tolist() == [0]
    assert_allclose(model.amount_of_say_, [np.log(39) / 2])
    assert_allclose(model.predict_proba([[0.0]]), [[39 / 40, 1 / 40]])


def test_a_separable_problem_reaches_confident_probabilities():
    X, y = np.arange(60.0)[:, None], np.arange(60) // 20
    assert woodlot.AdaBoostClassifier().fit(X, y).predict_proba(X)[np.arange(60), y].min() > 0.999


XOR = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (3, 1)), np.tile([0, 1, 1, 0], 3)


def test_a_first_stump_at_chance_has_no_say():
    with pytest.warns(UserWarning, match="no better than chance"):
        model = woodlot.AdaBoostClassifier().fit(*XOR)
    assert model.amount_of_say_.tolist() == [0]
    assert_allclose(model.predict_proba(XOR[0]), 0.5)
    assert not model.decision_function(XOR[0]).any()


def test_a_later_stump_at_chance_ends_a_reweighted_run():
    model = woodlot.AdaBoostClassifier().fit(np.zeros((4, 1)), [0, 0, 0, 1])
    assert_allclose(model.estimator_errors_, [0.25])
    assert_allclose(model.predict_proba([[0.0]]), [[0.75, 0.25]])


def test_a_resampled_run_draws_again_after_a_stump_at_chance():
    model = woodlot.AdaBoostClassifier(n_estimators=30, sampling="resample")
    rounds = list(started(model, np.zeros((4, 1)), [0, 0, 1, 1], None).rounds())
    assert len(rounds) == 30 < rounds[-1].number
    assert all(round_.weight > 0 for round_ in rounds)


def test_resampling_draws_in_proportion_to_the_weights():
    X, y = np.arange(6000.0)[:, None] % 7, np.arange(6000) % 2
    model = woodlot.AdaBoostClassifier(sampling="resample")
    training = started(model, X, y, np.repeat([1.0, 2.0, 7.0], 2000))
    next(training.rounds())
    shares = training.state.draws().reshape(3, -1).sum(axis=1) / 6000
    assert_allclose(shares, [0.1, 0.2, 0.7], atol=0.02)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_resampling_learns_about_as_well_as_reweighting(n_classes):
    table = plain_table(1, 4000)
    X, y = table.X, table.target(n_classes)
    kind = woodlot.AdaBoostClassifier if n_classes else woodlot.AdaBoostRegressor
    resampled, reweighted = (
        kind(sampling=sampling, n_estimators=60).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for sampling in ("resample", "reweight")
    )
    assert resampled > reweighted - 0.05


@pytest.mark.parametrize("sampling", ["reweight", "resample"])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_training_goes_on_from_rounds_that_are_done(sampling, n_classes):
    table = random_table(2, 300)
    kind = woodlot.AdaBoostClassifier if n_classes else woodlot.AdaBoostRegressor
    model = kind(n_estimators=8, sampling=sampling, categorical_features=table.categories)
    first, second = (started(model, table.X, table.target(n_classes), None) for _ in "12")
    whole = list(first.rounds())
    assert len(whole) > 3
    assert [r.weight for r in second.rounds(whole[:3])] == [r.weight for r in whole]


def test_a_regressor_may_set_a_few_extreme_categories_apart():
    """Were a set of categories held back as a classifier's is, the weaker number would win."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 60, 1200), rng.normal(size=1200)])
    y = 10.0 * (X[:, 0] % 20 == 0) + 1.5 * X[:, 1]
    model = woodlot.AdaBoostRegressor(n_estimators=1, max_depth=1, categorical_features=[0])
    assert model.fit(X, y).feature_importances_.tolist() == [1, 0]
