import itertools
import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from inspection.mixed_models import MEDIANS, SUMS, fitted, tax
from sklearn.exceptions import NotFittedError

import woodlot
from woodlot.backend.core_table import read_features
from woodlot.estimators.base import model_of, predictor_of


def expected_score(model, features_by_fold_model, known):
    """Return the raw scores if only these columns are known. Other splits go both ways by cover."""
    total = np.zeros(model.n_outputs)
    for fold_model, values in zip(model.fold_models, features_by_fold_model, strict=True):
        total += fold_model.base
        for tree in range(len(fold_model.trees)):
            _, value = _below(fold_model, tree, 0, values, known)
            first = fold_model.trees.output[tree]
            total[first : first + len(value)] += fold_model.trees.weight[tree] * value
    return total / (model.n_rounds if model.combine == "mean" else len(model.fold_models))


def _below(fold_model, tree, node, values, known):
    trees, splits = fold_model.trees, fold_model.trees.splits_of(tree)
    if node < 0 or splits.start == splits.stop:
        leaf = trees.leaves_of(tree).start + (~node if node < 0 else 0)
        return float(trees.cover[leaf]), trees.values[trees.value_row[leaf]]
    split = splits.start + node
    (a, left), (b, right) = (
        _below(fold_model, tree, c, values, known) for c in trees.children[split]
    )
    feature, x = fold_model.features[trees.feature[split]], values[trees.feature[split]]
    if feature.column not in known:
        return a + b, (a * left + b * right) / (a + b)
    if feature.reading == "category":
        goes_left = (x in trees.categories_of(split)) != trees.missing_left[split]
    else:
        goes_left = trees.missing_left[split] if np.isnan(x) else x <= trees.threshold[split]
    return a + b, left if goes_left else right


def worth_of_coalitions(estimator, row):
    model, table = model_of(estimator), predictor_of(estimator).encode(row)
    features = [read_features(table, m.features, model.schema)[:, 0] for m in model.fold_models]
    n = len(model.schema.columns)
    sets = [frozenset(s) for k in range(n + 1) for s in itertools.combinations(range(n), k)]
    return n, {known: expected_score(model, features, known) for known in sets}


def brute_force(estimator, row):
    n, worth = worth_of_coalitions(estimator, row)
    values = np.zeros((n, model_of(estimator).n_outputs))
    for known in worth:
        for j in set(range(n)) - known:
            values[j] += (worth[known | {j}] - worth[known]) / (n * math.comb(n - 1, len(known)))
    return worth[frozenset()], values


@pytest.mark.parametrize("name", SUMS)
def test_values_equal_shapleys_formula_over_all_coalitions(name):
    model, X, _ = fitted(name)
    result = woodlot.shap_values(model, X)
    for row in (200, int(X["town"].isna().argmax())):
        base, values = brute_force(model, X.iloc[[row]])
        np.testing.assert_allclose(result.values[row].reshape(values.shape), values, atol=1e-10)
        np.testing.assert_allclose(result.base_values[row], base.squeeze(), atol=1e-10)


@pytest.mark.parametrize("name", ["tree", "forest", "samme", "textbook classes", "tuned numbers"])
def test_interactions_equal_shapleys_formula_over_all_coalitions(name):
    model, X, _ = fitted(name)
    result, row = woodlot.shap_values(model, X, interactions=True), int(X["town"].isna().argmax())
    n, worth = worth_of_coalitions(model, X.iloc[[row]])
    for a, b in itertools.permutations(range(n), 2):
        half = sum(
            (worth[known | {a, b}] - worth[known | {a}] - worth[known | {b}] + worth[known])
            / (2 * (n - 1) * math.comb(n - 2, len(known)))
            for known in worth
            if not known & {a, b}
        )
        np.testing.assert_allclose(result.values[row, a, b], half.squeeze(), atol=1e-10)
    alone = woodlot.shap_values(model, X).values
    np.testing.assert_allclose(result.values.sum(axis=2), alone, atol=1e-10)


def test_those_models_do_split_on_derived_features():
    fold_models = model_of(fitted("tuned numbers")[0]).fold_models
    readings = {m.features[j].reading for m in fold_models for j in m.trees.feature}
    assert {"lookup", "weekday"} <= readings


@pytest.mark.parametrize("name", SUMS)
def test_values_sum_to_the_raw_score(name):
    model, X, _ = fitted(name)
    result = woodlot.shap_values(model, X)
    total = result.base_values + result.values.sum(axis=1)
    if name in ("adaboost", "samme", "resampled"):
        total, expected = scipy.special.softmax(2 * total, axis=1), model.predict_proba(X)
    elif hasattr(model, "classes_"):
        expected = getattr(model, "decision_function", model.predict_proba)(X)
    else:
        expected = np.log(model.predict(X)) if name == "poisson" else model.predict(X)
    np.testing.assert_allclose(total, expected, atol=1e-9, rtol=0)
    assert result.feature_names == list(X.columns)


@pytest.mark.parametrize("n_columns", [1, 30, 400])
def test_values_sum_up_in_a_tree_hundreds_deep(n_columns):
    # Each split can only peel off one row.
    X = np.arange(400.0)[:, None] * (np.arange(400)[:, None] % n_columns == np.arange(n_columns))
    y = 1.04 ** np.arange(400) / 1e5 if n_columns > 1 else np.arange(400) % 2
    model = woodlot.DecisionTreeRegressor(n_jobs=1).fit(X, y)
    assert max(len(woodlot.explain(model, X[i]).paths[0].conditions) for i in (0, 200, 399)) > 64
    rows = np.vstack([X[::3], np.random.default_rng(0).integers(400, size=(20, n_columns))])
    result = woodlot.shap_values(model, rows)
    total = result.base_values + result.values.sum(axis=1)
    np.testing.assert_allclose(total, model.predict(rows), atol=1e-6, rtol=0)


def test_values_sum_up_with_weights_far_apart():
    _, X, y = fitted("regression tree")
    weights = 10.0 ** np.random.default_rng(0).integers(-12, 12, len(y))
    model = woodlot.DecisionTreeRegressor(n_jobs=1).fit(X, y, weights)
    result = woodlot.shap_values(model, X)
    total = result.base_values + result.values.sum(axis=1)
    np.testing.assert_allclose(total, model.predict(X), atol=1e-6, rtol=0)


def test_threads_and_sparse_input_change_nothing():
    X = scipy.sparse.random(300, 8, density=0.4, random_state=0, format="csr")
    model = woodlot.RandomForestRegressor(n_estimators=3, n_jobs=1).fit(X, X @ np.arange(8))
    dense = woodlot.shap_values(model, X.toarray())
    sparse = woodlot.shap_values(model.set_params(n_jobs=3), X)
    np.testing.assert_array_equal(dense.values, sparse.values)
    np.testing.assert_array_equal(sparse.data, X.toarray())


def test_an_ignored_column_has_no_share_and_no_rows_have_no_values():
    X = pd.DataFrame({"id": [f"r{i}" for i in range(40)], "x": np.arange(40) % 7})
    with pytest.warns(UserWarning, match="ignored"):
        model = woodlot.DecisionTreeRegressor().fit(X, X["x"])
    result = woodlot.shap_values(model, X[["x"]])
    np.testing.assert_allclose(result.values, np.c_[np.zeros(40), X["x"] - X["x"].mean()])
    assert woodlot.shap_values(model, X[:0]).values.shape == (0, 2)


@pytest.mark.parametrize("name", MEDIANS)
def test_a_median_is_refused_with_an_alternative(name):
    model, X, _ = fitted(name)
    with pytest.raises(ValueError, match=r"not a sum.*importance\(model, X, y\)"):
        woodlot.shap_values(model, X)


def test_what_is_not_a_fitted_model_is_refused():
    with pytest.raises(NotFittedError):
        woodlot.shap_values(woodlot.DecisionTreeClassifier(), tax()[0])
    with pytest.raises(TypeError, match="Woodlot estimator"):
        woodlot.shap_values("model.woodlot", tax()[0])


def test_one_class_can_be_chosen():
    model, X, _ = fitted("forest")
    result = woodlot.shap_values(model, X)
    of_b = result.for_class("b")
    total = of_b.base_values + of_b.values.sum(axis=1)
    np.testing.assert_allclose(total, model.predict_proba(X)[:, 1], atol=1e-12)
    assert of_b.scale == "probability of b"
    with pytest.raises(ValueError, match="'z' is not among the classes"):
        result.for_class("z")


def test_one_row_prints_its_cells_and_total():
    model, X, _ = fitted("textbook")
    text = repr(woodlot.shap_values(model, X[1:2]))
    assert f"day = {X['day'][1]:%Y-%m-%d} " in text
    assert text.endswith(f"{model.decision_function(X)[1]:.4f}")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "plots"),
    [
        ("tuned numbers", ["beeswarm", "waterfall", "bar", "scatter", "scatter of categories"]),
        ("regression forest", ["violin", "cohorts"]),
        ("hard forest", ["beeswarm"]),
        ("tuned classes", ["waterfall"]),
    ],
)
def test_the_shap_package_plots_them(name, plots):
    import matplotlib

    matplotlib.use("Agg")
    import shap
    from matplotlib import pyplot

    model, X, _ = fitted(name)
    values = woodlot.shap_values(model, X[:60]).to_shap()
    values = values[:, :, "b"] if name == "tuned classes" else values
    draw = {
        "beeswarm": lambda: shap.plots.beeswarm(values, show=False),
        "waterfall": lambda: shap.plots.waterfall(values[1], show=False),
        "violin": lambda: shap.plots.violin(values, max_display=6, show=False),
        "cohorts": lambda: shap.plots.bar(values.cohorts(2).abs.mean(0), show=False),
        "bar": lambda: shap.plots.bar(values, show=False),
        "scatter": lambda: shap.plots.scatter(values[:, "size"], color=values, show=False),
        "scatter of categories": lambda: shap.plots.scatter(values[:, "town"], show=False),
    }
    for plot in plots:
        draw[plot]()
        texts = [text.get_text() for text in pyplot.gcf().findobj(matplotlib.text.Text)]
        pyplot.close("all")
        wanted = {"waterfall": f"{X['day'][1]:%Y-%m-%d}", "scatter of categories": X["town"][1]}
        assert any(wanted.get(plot, "size") in text for text in texts), plot
