import numpy as np
import pandas as pd
import pytest
from inspection.mixed_models import answers, fitted
from sklearn import metrics
from sklearn.base import is_classifier

import woodlot
from woodlot.backend.predictor import Predictor


def shuffled_by_hand(X, column, n_repeats):
    generator = np.random.default_rng(0)
    for _ in range(n_repeats):
        yield X.assign(**{column: X[column].array.take(generator.permutation(len(X)))})


@pytest.mark.parametrize("name", ["tuned numbers", "tuned", "samme", "poisson", "adaboost.r2"])
def test_permutation_equals_shuffling_the_users_own_column(name):
    model, X, y = fitted(name)

    def loss(table):
        predicted = answers(model, table)
        if predicted.ndim == 1:
            return metrics.root_mean_squared_error(y, predicted)
        if predicted.shape[1] == 2:
            return metrics.brier_score_loss(y == model.classes_[1], predicted[:, 1])
        return ((predicted - pd.get_dummies(y).to_numpy()) ** 2).sum(axis=1).mean()

    rises = [[loss(table) - loss(X) for table in shuffled_by_hand(X, c, 2)] for c in X.columns]
    result = woodlot.importance(model, X, y, n_repeats=2)
    np.testing.assert_allclose(result.values, np.mean(rises, axis=1), atol=1e-12)
    np.testing.assert_allclose(result.spread, np.std(rises, axis=1), atol=1e-12)
    assert repr(result).splitlines()[4].startswith(X.columns[result.values.argmax()])


@pytest.mark.parametrize("scoring", ["accuracy", metrics.accuracy_score])
def test_another_score_can_be_chosen(scoring):
    model, X, y = fitted("forest")
    X, y = X[1:], y[1:]  # The whole training table would be scored out of bag.
    [table] = shuffled_by_hand(X, "size", 1)
    result = woodlot.importance(model, X, y, scoring=scoring, n_repeats=1)
    assert result.values[0] == pytest.approx(model.score(X, y) - model.score(table, y))


@pytest.mark.parametrize("method", ["permutation", "gain", "shap"])
def test_only_the_column_that_matters_is_important(method):
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = woodlot.DecisionTreeClassifier().fit(X, X[:, 1] > 0)
    result = woodlot.importance(model, X, X[:, 1] > 0, method=method, max_rows=200)
    expected = 1 if method == "gain" else pytest.approx(0.5, abs=0.06)
    assert result.values.tolist() == [0, expected, 0]
    assert result.feature_names == ["x0", "x1", "x2"]


@pytest.mark.parametrize("method", ["permutation", "shap"])
def test_a_weight_counts_as_that_many_rows(method):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=1500), rng.normal(size=(1500, 2))]
    y, weights = (
        np.where(X[:, 0], X[:, 1], X[:, 2]),
        np.where(X[:, 0], 5, 1) * (np.arange(1500) > 99),
    )
    model = woodlot.DecisionTreeRegressor(max_depth=6).fit(X, y)
    repeated = np.repeat(np.arange(1500), weights)
    weighted, expected, plain = (
        woodlot.importance(model, *rows, method=method).values
        for rows in ((X, y, weights), (X[repeated], y[repeated]), (X, y))
    )
    np.testing.assert_allclose(weighted, expected, rtol=0.1 if method == "permutation" else 1e-9)
    assert weighted[1] / weighted[2] > 1.5 * plain[1] / plain[2]


def test_shap_importance_is_the_mean_size_of_the_values():
    model, X, _ = fitted("tuned classes")
    expected = np.abs(woodlot.shap_values(model, X).values).mean(axis=(0, 2))
    np.testing.assert_allclose(woodlot.importance(model, X, method="shap").values, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "weight"}, "method must be"),
        ({"y": None}, "needs X and y"),
        ({"method": "shap"}, "not a sum"),
        ({"method": "gain", "scoring": "r2"}, "no effect"),
        ({"scoring": "best"}, "'best'"),
        ({"n_repeats": 0}, "n_repeats"),
        ({"max_rows": 0.5}, "max_rows"),
        ({"y": [1.0, 2.0]}, "240"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    model, X, y = fitted("median")
    with pytest.raises(ValueError, match=message):
        woodlot.importance(model, **{"X": X, "y": y} | arguments)


def test_a_scorer_for_another_task_is_refused_by_its_own_parameters_name():
    with pytest.raises(ValueError, match=r"^scoring='accuracy' cannot score .*continuous"):
        woodlot.importance(*fitted("regression tree"), scoring="accuracy")


def wide_table(n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, n_columns))).add_prefix("c")
    X["shop"] = pd.Categorical(rng.integers(30, size=200))
    return X, X["c0"] + (X["shop"].cat.codes % 3) / 2 + rng.normal(size=200)


@pytest.mark.parametrize(
    "model",
    [
        woodlot.GradientBoostingRegressor(n_estimators=20, n_iter_no_change=20, n_folds=2),
        woodlot.RandomForestRegressor(30, max_depth=3, max_features=5, random_state=0),
        woodlot.GradientBoostingClassifier(preset="textbook", n_estimators=25),
    ],
)
def test_a_wide_table_is_scored_by_each_columns_trees_as_by_the_whole_model(model):
    X, y = wide_table(120)
    y = np.digitize(y, [0, 1]) if is_classifier(model) else y
    offset = {"offset": X["c1"].to_numpy()} if model.get_params().get("n_folds") == 2 else {}
    model.fit(X, y, **offset)
    assert np.count_nonzero(model.feature_importances_) > 64

    def loss(table):
        if is_classifier(model):
            return ((model.predict_proba(table) - np.eye(3)[y]) ** 2).sum(axis=1).mean()
        return metrics.root_mean_squared_error(y, model.predict(table, **offset))

    if isinstance(model, woodlot.RandomForestRegressor):
        X, y = X[1:], y[1:]  # The whole training table would be scored out of bag.
    values = woodlot.importance(model, X, y, n_repeats=1, **offset).values
    for j in range(0, 121, 10):
        [table] = shuffled_by_hand(X, X.columns[j], 1)
        assert values[j] == pytest.approx(loss(table) - loss(X), abs=1e-12)


@pytest.mark.parametrize(("method", "n_rows"), [("scores", 199), ("scores_among", 200)])
def test_the_cells_that_are_read_do_not_grow_with_the_square_of_the_width(
    monkeypatch, method, n_rows
):
    X, y = wide_table(600)
    model = woodlot.RandomForestRegressor(100, max_depth=3, max_features=2, random_state=0).fit(
        X, y
    )
    widths, scores = [], getattr(Predictor, method)

    def counted(predictor, table, *voters):
        widths.append(len(table.values))
        return scores(predictor, table, *voters)

    monkeypatch.setattr(Predictor, method, counted)
    woodlot.importance(model, X[:n_rows], y[:n_rows], n_repeats=1)
    assert len(widths) > 600
    assert sum(widths) < 30 * 600
