import re
from datetime import time

import numpy as np
import pandas as pd
import pytest
from inspection.mixed_models import fitted, tax

import woodlot
from woodlot.estimators.base import model_of, predictor_of
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.diagram import diagram
from woodlot.inspection.trees.nodes import tree_nodes


def stump(values, y):
    model = woodlot.DecisionTreeClassifier(max_depth=1).fit(pd.DataFrame({"x": values}), y)
    return tree_nodes(model_of(model), 0)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([39.1, 39.2], ["x ≤ 39.15", "x > 39.15"]),
        (np.float32([39.1, 39.2]), ["x ≤ 39.15", "x > 39.15"]),
        ([1e9, 1e9 + 1], ["x ≤ 1000000000.5", "x > 1000000000.5"]),
        ([1.0, np.nan], ["x is present", "x is missing"]),
        ([False, True], ["x is False", "x is True"]),
        (["a, b", "missing"], ["x is 'a, b'", "x is 'missing'"]),
        (["a", None], ["x is a", "x is missing"]),
        (pd.to_datetime(["1960-01-01", "1960-01-04"]), ["x ≤ 1960-01-02", "x > 1960-01-02"]),
        (
            pd.to_datetime(["2024-07-01 10:00", "2024-07-01 11:00"]).tz_localize("Europe/Paris"),
            ["x ≤ 2024-07-01 10:30:00+02:00", "x > 2024-07-01 10:30:00+02:00"],
        ),
        ([time(9), time(10)], ["x ≤ 09:30:00", "x > 09:30:00"]),
        (pd.to_timedelta([-2, -1], "h"), ["x ≤ -1:30:00", "x > -1:30:00"]),
        (pd.to_timedelta([2, 3], "ms"), ["x ≤ 0:00:00.002500", "x > 0:00:00.002500"]),
        (pd.to_timedelta([20, 30], "ns"), ["x ≤ 0.025 µs", "x > 0.025 µs"]),
    ],
)
def test_each_kind_of_column_is_put_in_words(values, expected):
    assert {child.condition for child in stump(values, [0, 1]).children} == set(expected)


def test_the_side_that_takes_missing_says_so():
    left, right = stump([1, 2, 3, np.nan], [0, 0, 1, 1]).children
    assert (left.condition, left.takes_missing) == ("x ≤ 2.5", False)
    assert (right.condition, right.takes_missing) == ("x > 2.5 or missing", True)


def test_long_sets_are_shortened():
    categories = list("abcdefghijklmnopqrst") * 2
    halves = {child.condition for child in stump(categories, np.array(categories) < "j").children}
    assert halves == {"x in {a, b, c, d, e and 4 more}", "x in {j, k, l, m, n and 6 more}"}
    lopsided = {child.condition for child in stump(categories, np.array(categories) < "c").children}
    assert lopsided == {"x in {a, b}", "x not in {a, b}"}


def test_derived_features_are_named_by_their_column():
    model = model_of(fitted("tuned numbers")[0])
    roots = [tree_nodes(model, tree, fold_model) for tree in range(4) for fold_model in range(3)]
    conditions = {node.condition for root in roots for _, node in root.walk()}
    assert any(text.startswith("day (weekday) ≤ Friday") for text in conditions)


def test_a_limit_on_a_target_encoding_is_put_as_the_categories_themselves():
    estimator, X, _ = fitted("tuned numbers")
    model, n_checked = model_of(estimator), 0
    table, fold_model = predictor_of(estimator).encode(X), model.fold_models[0]
    conditions = Conditions(model, 0, table)
    for split, j in enumerate(fold_model.trees.feature):
        if fold_model.features[j].reading != "lookup":
            continue
        for left in (True, False):
            is_here = (conditions.values(j) <= fold_model.trees.threshold[split]) == left
            pattern = r"town (not in|is not|in|is) \{?(.*?)\}?( or missing)?"
            verb, names, missing = re.fullmatch(pattern, conditions.of(split, left)).groups()
            is_named = X["town"].isin(conditions.categories(split, left) or names.split(", "))
            said = np.where(
                X["town"].isna(), bool(missing) or names == "missing", is_named != ("not" in verb)
            )
            np.testing.assert_array_equal(said, is_here)
            n_checked += 1
    assert n_checked


def test_a_diagram_may_be_whole_and_keeps_long_names_apart():
    names = [f"{'answer to the question about ' * 3}{end}" for end in ("cats", "dogs")]
    X = pd.DataFrame({names[0]: np.arange(1200), names[1]: 0})
    model = model_of(woodlot.DecisionTreeClassifier(max_bins=2000).fit(X, np.arange(1200) % 2))
    waiting, leaves = [diagram(model, 0, None, Conditions(model), 0)], 0
    assert re.fullmatch(r"answer.*….* cats ≤ [\d.]+\?", waiting[0].text)
    while waiting:
        node = waiting.pop()
        waiting += filter(None, (node.yes, node.no))
        leaves += not node.leaves
    assert leaves == 1200


def test_covers_and_values_are_those_of_the_rows_in_each_leaf():
    model, X, y = fitted("regression tree")
    root, leaves = tree_nodes(model_of(model), 0), model.apply(X).ravel()
    nodes = [node for _, node in root.walk() if not node.children]
    assert [node.leaf for node in nodes] == list(range(leaves.max() + 1))
    assert [node.cover for node in nodes] == np.bincount(leaves).tolist()
    np.testing.assert_allclose([nodes[leaf].value[0] for leaf in leaves], model.predict(X))
    assert (root.cover, root.value) == (len(y), pytest.approx((y.mean(),)))


def test_a_tree_may_be_one_leaf_or_deeper_than_pythons_stack():
    lone = woodlot.DecisionTreeClassifier(min_samples_leaf=6).fit(*tax())
    assert [node.answer for _, node in tree_nodes(model_of(lone), 0).walk()] == ["No (0.70)"]
    rows = np.arange(1200)
    deep = woodlot.DecisionTreeClassifier(max_bins=2000, n_jobs=1).fit(rows[:, None], rows % 2)
    assert max(depth for depth, _ in tree_nodes(model_of(deep), 0).walk()) == 1199
