"""The compiled grower against the NumPy one, on small tables with every kind of column."""

from itertools import product

import numpy as np
import pytest
from reference.compare import check_boosting, check_forest
from reference.tables import random_table

import woodlot

TASKS = [("squared_error", 0), ("gini", 2), ("gini", 3), ("entropy", 2), ("entropy", 4)]
LIMITS = [
    {},
    {"max_depth": 3},
    {"max_leaf_nodes": 12},
    {"max_leaf_nodes": 9, "max_depth": 4, "min_samples_leaf": 6},
    {"min_samples_split": 25},
    {"min_impurity_decrease": 0.006},
    {"max_features": 2, "min_samples_leaf": 3},
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("seed", "case"), list(enumerate(product(TASKS, LIMITS))), ids=str)
def test_a_tree_is_the_reference_tree(seed, case, weighted):
    (criterion, n_classes), limits = case
    table = random_table(seed, 120)
    kind = woodlot.DecisionTreeClassifier if n_classes else woodlot.DecisionTreeRegressor
    tree = kind(criterion=criterion, categorical_features=table.categories, n_jobs=1, **limits)
    check_forest(tree, table.X, table.target(n_classes), table.weights if weighted else None)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_sets_of_many_levels_among_many_classes(criterion):
    table = random_table(1, 1500, numbers=(4,), levels=(9, 100))
    tree = woodlot.DecisionTreeClassifier(
        criterion=criterion, max_depth=3, categorical_features=table.categories, n_jobs=1
    )
    check_forest(tree, table.X, table.target(7), table.weights)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_set_split_is_the_best_of_all_subsets(n_classes):
    table = random_table(2, 300, numbers=(), levels=(8,))
    x, y, w = table.X[:, 0].astype(int), table.target(n_classes), table.weights

    def squared_error(left):
        sides = [side for side in (left, ~left) if side.any()]
        return sum(w[s] @ (y[s] - np.average(y[s], weights=w[s])) ** 2 for s in sides)

    kind = woodlot.DecisionTreeClassifier if n_classes else woodlot.DecisionTreeRegressor
    stump = kind(max_depth=1, categorical_features=[0]).fit(table.X, y, w)
    least = min(squared_error(subset >> x & 1 == 1) for subset in range(128))
    assert squared_error(stump.apply(table.X) == 0) == pytest.approx(least, rel=1e-12)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize(
    "settings", [{"max_features": 2}, {"max_features": None, "max_samples": 60}], ids=str
)
def test_a_forests_trees_are_the_reference_trees_of_its_draws(criterion, n_classes, settings):
    table = random_table(3, 100)
    kind = woodlot.RandomForestClassifier if n_classes else woodlot.RandomForestRegressor
    forest = kind(
        n_estimators=2, criterion=criterion, categorical_features=table.categories, **settings
    )
    check_forest(forest, table.X, table.target(n_classes), table.weights)


@pytest.mark.parametrize("split_gain", ["newton", "squared_error"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3, "min_samples_leaf": 4},
        {"max_leaf_nodes": 8, "l2_regularization": 2.0},
        {"max_leaf_nodes": 6, "subsample": 0.6, "max_features": 3, "l2_regularization": 0.1},
    ],
    ids=str,
)
def test_boosted_trees_are_the_reference_trees_of_the_residuals(limits, n_classes, split_gain):
    table = random_table(4 + n_classes, 250)
    kind = woodlot.GradientBoostingClassifier if n_classes else woodlot.GradientBoostingRegressor
    model = kind(
        preset="textbook",
        n_estimators=3,
        learning_rate=0.3,
        split_gain=split_gain,
        categorical_features=table.categories,
        **limits,
    )
    check_boosting(model, table.X, table.target(n_classes), table.weights)
