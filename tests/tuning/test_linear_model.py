"""The linear start, against scikit-learn's solvers on the same columns."""

import numpy as np
import pytest
from reference.internals import started
from sklearn.linear_model import LogisticRegression, Ridge

import woodlot
from woodlot.backend.linear import LinearSample, fit_linear_models, loss_of_gradient, loss_of_link
from woodlot.backend.predictor import apply_link

N_ROWS = 1500
RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.5, 1.5, N_ROWS)
X = np.column_stack([RNG.lognormal(size=(N_ROWS, 3)).round(1), RNG.integers(2, size=N_ROWS)])
Y = np.log(X[:, 0] + 0.1) - X[:, 1] / 2 + X[:, 3] + RNG.normal(size=N_ROWS)


def standard(values):
    values = values - np.average(values, weights=WEIGHTS)
    return values / np.sqrt(np.average(values**2, weights=WEIGHTS))


def design():
    """Write out the design matrix of X, whose columns have a bin for each value."""
    columns = [np.full(N_ROWS, 8.0), 1.5 * (X[:, 3] - np.average(X[:, 3], weights=WEIGHTS))]
    for x in X.T[:3]:
        score, rank = standard(x), standard(np.sign(x[:, None] - x) @ WEIGHTS)
        columns += [score / np.sqrt(1 + (score / 4) ** 2), 0.5 * rank, 0.3 * standard(rank**2)]
    return np.column_stack(columns)


def linear_scores(matrix, loss, width):
    features = range(len(matrix.features))
    bins = matrix.bins_at(features, np.arange(N_ROWS), 1)
    start = np.zeros((N_ROWS, width))
    sample = LinearSample(matrix.arranged(1), features, bins, WEIGHTS, start, loss)
    [[table]] = fit_linear_models([sample], [10.0], 2)
    return table.scores(start[0], 2).reshape(N_ROWS, width)


def textbook(kind, y):
    return started(kind(preset="textbook"), X, y)


@pytest.mark.parametrize("edges", [[], [0], [-1, 0], [-2, -1, 0, 1], [-2, -1, 0, 1, 2]], ids=len)
def test_it_reaches_the_penalised_optimum(edges):
    y = np.digitize(Y, edges) if edges else Y
    kind = woodlot.GradientBoostingClassifier if edges else woodlot.GradientBoostingRegressor
    booster = textbook(kind, y)
    data, objective = booster.folds.data, booster.settings.objective
    width = len(booster.folds.base)
    loss = objective.linear_loss(data.targets, WEIGHTS, data.prior, width)
    found = apply_link(objective.link, linear_scores(data.matrix, loss, width))

    peer = LogisticRegression(C=0.1, solver="newton-cg") if edges else Ridge(10.0)
    peer.set_params(fit_intercept=False).fit(design(), y, WEIGHTS)
    expected = peer.predict_proba(design()) if edges else peer.predict(design())[:, None]
    assert np.abs(found - expected).mean() < 0.01


def test_a_gradient_from_python_gives_what_the_cores_own_does():
    matrix = textbook(woodlot.GradientBoostingRegressor, Y).folds.data.matrix
    y = np.column_stack([Y > 0, Y > 1]).astype(float)
    in_core = loss_of_link("sigmoid", y, np.ones(2), 0.1)
    in_python = loss_of_gradient(lambda scores: apply_link("sigmoid", scores) - y, 2, 0.1)
    assert np.array_equal(linear_scores(matrix, in_core, 2), linear_scores(matrix, in_python, 2))
    with pytest.raises(ZeroDivisionError):
        linear_scores(matrix, loss_of_gradient(lambda scores: 1 / 0, 2, 0.1), 2)


@pytest.mark.parametrize(
    "column",
    [
        [1e300, -1e300, 0, 1],
        [np.inf, -np.inf, 1, 2],
        [np.inf, -np.inf, np.nan, 0],
        [np.nan, 1],
        [5e-324, 0, 1e-320],
    ],
    ids=str,
)
def test_extreme_numbers_do_not_spoil_it(column):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=300), rng.choice(column, 300)])
    model = woodlot.GradientBoostingRegressor(learning_rate=0.3, n_iter_no_change=3).fit(X, X[:, 0])
    assert model._model.candidates[1].loss < 0.05
