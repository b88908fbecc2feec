import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from inspection.mixed_models import answers, fitted

import woodlot
from woodlot.estimators.base import model_of, predictor_of
from woodlot.inspection.explain.interactions import strongest_pairs


def for_shap(trees, tree):
    """Return a tree in the shap package's layout: the splits, and then the leaves."""
    splits, leaves = trees.splits_of(tree), trees.leaves_of(tree)
    n_splits, children = splits.stop - splits.start, trees.children[splits]
    left, right = np.where(children < 0, n_splits + ~children, children).T
    cover = np.r_[np.zeros(n_splits), trees.cover[leaves]]
    values = np.r_[np.zeros(n_splits), trees.values[trees.value_row[leaves], 0]]
    for split in reversed(range(n_splits)):
        cover[split] = cover[left[split]] + cover[right[split]]
    none = np.full(n_splits + 1, -1)
    return {
        "children_left": np.r_[left, none],
        "children_right": np.r_[right, none],
        "children_default": np.r_[np.where(trees.missing_left[splits], left, right), none],
        "features": np.r_[trees.feature[splits], none],
        "thresholds": np.r_[trees.threshold[splits], none],
        "values": trees.weight[tree] * values[:, None],
        "node_sample_weight": cover,
    }


@pytest.mark.filterwarnings("ignore")
def test_they_equal_the_shap_packages_on_the_same_trees():
    import shap

    rng = np.random.default_rng(0)
    X = 1.0 * rng.integers(50, size=(600, 9))
    y = X[:, 0] * X[:, 1] / 50 + 9 * np.sin(X[:, 2:] / 9).prod(axis=1) + rng.normal(size=600)
    X[rng.random(X.shape) < 0.1] = np.nan
    model = woodlot.GradientBoostingRegressor(
        preset="textbook", n_estimators=6, max_leaf_nodes=90, min_samples_leaf=2, n_jobs=1
    ).fit(X, y)
    trees = model_of(model).fold_models[0].trees
    explainer = shap.TreeExplainer({"trees": [for_shap(trees, i) for i in range(len(trees))]})
    result = woodlot.shap_values(model, X[:70], interactions=True)
    np.testing.assert_allclose(result.values, explainer.shap_interaction_values(X[:70]), atol=1e-9)
    again = woodlot.shap_values(model.set_params(n_jobs=3), X[:200], interactions=True)
    np.testing.assert_array_equal(again.values[:70], result.values)


def test_the_strongest_pair_is_the_one_in_the_target():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 45))).add_prefix("c")
    y = 4 * (X["c3"] > 0) * (X["c44"] > 0) + X["c7"]
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=15, n_jobs=1)
    result = woodlot.shap_values(model.fit(X, y), X[:50], interactions=True)
    first = result.strongest_pairs()[0]
    assert (first.first, first.second) == ("c3", "c44")
    assert first.strength == pytest.approx(2 * np.abs(result.values[:, 3, 44]).mean())
    predictor = predictor_of(model)
    (found,) = strongest_pairs(predictor, predictor.encode(X[:50]), 1)
    assert (found.first, found.second, found.strength) == (
        "c3",
        "c44",
        pytest.approx(first.strength),
    )


def test_stumps_have_none_and_too_many_values_are_refused_at_once():
    model, X, _ = fitted("adaboost")
    assert "No two columns interact" in repr(woodlot.shap_values(model, X, interactions=True))
    assert woodlot.shap_values(model, X[:0], interactions=True).values.shape == (0, 6, 6, 2)
    wide = scipy.sparse.eye_array(300, 1000, format="csr")
    model = woodlot.DecisionTreeRegressor(max_depth=1).fit(wide, np.arange(300))
    with pytest.raises(ValueError, match=r"2.4 GB.*at most 250 rows"):
        woodlot.shap_values(model, wide, interactions=True)


@pytest.mark.parametrize(
    ("name", "pair"), [("tuned numbers", ("size", "town")), ("forest", ("member", "day"))]
)
def test_two_way_dependence_equals_setting_both_columns(name, pair):
    model, X, _ = fitted(name)
    result = woodlot.partial_dependence(model, X, pair, n_points=3)
    expected = [
        [answers(model, X.assign(**{pair[0]: a, pair[1]: b})).mean(axis=0) for b in result.grid[1]]
        for a in result.grid[0]
    ]
    np.testing.assert_allclose(result.average, expected)
    assert (result.columns, result.labels[1][-1]) == (pair, "missing")
    assert f"{pair[0]} (down) and {pair[1]} (across)" in repr(result)


@pytest.mark.parametrize("columns", [("size", 0), ("size",), ["size", "town", "day"], ()])
def test_two_way_dependence_needs_two_columns(columns):
    model, X, _ = fitted("tree")
    with pytest.raises(ValueError, match="two different ones"):
        woodlot.partial_dependence(model, X, columns)
