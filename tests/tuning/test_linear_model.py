"""The linear start, against scikit-learn's solvers on the same columns."""

import numpy as np
import pytest
from reference.internals import started
from sklearn.linear_model import LogisticRegression, Ridge

import woodlot
from woodlot.backend.predictor import apply_link
from woodlot.tuning.linear_model import LinearModel


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_it_reaches_the_penalised_optimum(n_classes):
    rng = np.random.default_rng(0)
    X, weights = rng.lognormal(size=(500, 4)), rng.uniform(0.5, 1.5, 500)
    y = np.log(X[:, 0]) - X[:, 1] / 2 + rng.normal(size=500)
    y = (
        np.digitize(y, [-1, 0, -2][: n_classes - 1] if n_classes == 2 else [-2, -1, 0])
        if n_classes
        else y
    )
    kind = woodlot.GradientBoostingClassifier if n_classes else woodlot.GradientBoostingRegressor
    booster = started(kind(preset="textbook"), X, y)
    data, objective = booster.folds.data, booster.settings.objective
    loss = objective.linear_loss(data.targets, weights, data.prior)
    model = LinearModel(data.matrix, weights, np.zeros((500, len(booster.folds.base))), loss)
    tables = model.fit(10.0)
    found = apply_link(objective.link, sum(t[data.matrix.column(j)] for j, t in enumerate(tables)))

    peer = LogisticRegression(C=0.1, solver="newton-cg") if n_classes else Ridge(10.0)
    peer.set_params(fit_intercept=False).fit(model._design, y, weights)
    expected = (
        peer.predict_proba(model._design) if n_classes else peer.predict(model._design)[:, None]
    )
    assert np.abs(found - expected).mean() < 0.01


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
