import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import woodlot


def table(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + rng.normal(size=n_rows), rng.uniform(0, 3, n_rows)


@pytest.mark.parametrize("edges", [[0.5], [-1, 0.5]])
def test_a_classifiers_metrics_and_baseline_are_scikit_learns(edges):
    (X, y, _), (new_X, new_y, weights) = table(), table(seed=1)
    y, new_y = (np.array(["c", "a", "b"])[np.digitize(v, edges)] for v in (y, new_y))
    weights[:20] = 0
    model = woodlot.GradientBoostingClassifier(n_estimators=10, n_jobs=1).fit(X, y)
    result = woodlot.evaluate(model, new_X, new_y, weights)

    for found, other in ((result.metrics, model), (result.baseline, DummyClassifier().fit(X, y))):
        labels, shares = other.predict(new_X), other.predict_proba(new_X)
        ranks = shares[:, 1] if len(edges) == 1 else shares
        how = {"sample_weight": weights}
        which = {"zero_division": 0} | ({"average": "macro"} if edges[1:] else {"pos_label": "c"})
        assert found == pytest.approx(
            {
                "log_loss": metrics.log_loss(new_y, shares, **how),
                "accuracy": metrics.accuracy_score(new_y, labels, **how),
                "balanced_accuracy": metrics.balanced_accuracy_score(new_y, labels, **how),
                "roc_auc": metrics.roc_auc_score(new_y, ranks, multi_class="ovr", **how),
                "precision": metrics.precision_score(new_y, labels, **how, **which),
                "recall": metrics.recall_score(new_y, labels, **how, **which),
                "f1": metrics.f1_score(new_y, labels, **how, **which),
                "average_precision": metrics.average_precision_score(
                    new_y == "c" if len(edges) == 1 else new_y, ranks, **how
                ),
            }
        )
    assert (result.n_rows, result.loss, result.constant) == (
        280,
        "log_loss",
        "a" if edges[1:] else "c",
    )


def test_a_regressors_baseline_is_the_training_mean():
    (X, y, _), (new_X, new_y, weights) = table(), table(seed=1)
    model = woodlot.RandomForestRegressor(n_estimators=5, n_jobs=1).fit(X, y + 3)
    result = woodlot.evaluate(model, new_X, new_y, weights)
    constant = np.full(300, y.mean() + 3)
    for found, guess in ((result.metrics, model.predict(new_X)), (result.baseline, constant)):
        assert found == pytest.approx(
            {
                "rmse": metrics.root_mean_squared_error(new_y, guess, sample_weight=weights),
                "mae": metrics.mean_absolute_error(new_y, guess, sample_weight=weights),
                "r2": metrics.r2_score(new_y, guess, sample_weight=weights),
            }
        )


@pytest.mark.parametrize(
    ("params", "name", "by_row"),
    [
        ({"loss": "absolute_error"}, "mae", lambda y, p: abs(y - p)),
        (
            {"loss": "quantile", "quantile": 0.8},
            "pinball_loss",
            lambda y, p: np.where(y > p, 0.8 * (y - p), 0.2 * (p - y)),
        ),
        ({"loss": "poisson"}, "poisson_deviance", lambda y, p: 2 * (y * np.log(y / p) - y + p)),
        ({"loss": "gamma"}, "gamma_deviance", lambda y, p: 2 * (y / p - np.log(y / p) - 1)),
        ({"loss": "tweedie"}, "tweedie_deviance", lambda y, p: 4 * (y**0.5 - p**0.5) ** 2 / p**0.5),
    ],
)
def test_the_models_own_loss_comes_first_and_its_constant_is_the_best(params, name, by_row):
    X, y, _ = table()
    y = np.exp(y)
    model = woodlot.GradientBoostingRegressor(n_estimators=10, n_jobs=1, **params).fit(X, y)
    result = woodlot.evaluate(model, X, y)
    assert result.loss == name
    assert result.metrics[name] == pytest.approx(by_row(y, model.predict(X)).mean())
    best = min(by_row(y, constant).mean() for constant in [*y, y.mean()])
    assert result.baseline[name] == pytest.approx(best, rel=1e-3)


def test_the_huber_loss_is_the_one_that_training_saw():
    X, y, _ = table()
    model = woodlot.GradientBoostingRegressor(loss="huber", preset="textbook", n_estimators=5)
    result = woodlot.evaluate(model.fit(X, y), X, y)
    assert result.metrics["huber_loss"] == pytest.approx(model.train_loss_[-1], rel=0.01)


def test_what_the_rows_cannot_define_is_nan_and_null_in_json():
    X, y, _ = table()
    classifier = woodlot.DecisionTreeClassifier(max_depth=2).fit(X, y > 0)
    regressor = woodlot.GradientBoostingRegressor(loss="poisson", n_estimators=2).fit(X, abs(y))
    for model, truth, undefined in (
        (classifier, [True] * 3, {"roc_auc"}),
        (regressor, [-0.1] * 3, {"r2", "poisson_deviance"}),
    ):
        result = woodlot.evaluate(model, X[:3], truth)
        figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))["metrics"]
        assert {name for name, value in figures.items() if value is None} == undefined
        assert "nan" not in repr(result)


def test_it_says_when_the_rows_are_the_training_rows_or_the_model_is_no_better():
    (X, y, _), (new_X, new_y, _) = table(), table(seed=1)
    model = woodlot.DecisionTreeRegressor().fit(X, y)
    seen, new = (repr(woodlot.evaluate(model, *rows)) for rows in ((X, y), (new_X, -new_y)))
    assert ("flatter" in seen, "no better" in seen) == (True, False)
    assert ("flatter" in new, "no better" in new) == (False, True)


def test_bad_arguments_are_named():
    X, y, _ = table()
    model = woodlot.DecisionTreeClassifier(max_depth=1).fit(X, np.where(y > 0, "up", "down"))
    with pytest.raises(ValueError, match="'sideways'"):
        woodlot.evaluate(model, X[:2], ["up", "sideways"])
    with pytest.raises(ValueError, match="no rows"):
        woodlot.evaluate(model, X[:0], [])
    with pytest.raises(TypeError, match="Woodlot estimator"):
        woodlot.evaluate(DummyClassifier(), X, y)
