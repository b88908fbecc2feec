"""The searches that a trace shows, against the trees that the core grew on random tables."""

import re

import numpy as np
import pytest
import scipy.sparse
from inspection import mixed_models, task_models
from reference.tables import random_table
from scipy.special import xlogy

import woodlot
from woodlot import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from woodlot.estimators.base import model_of
from woodlot.tuning.blend import LINEAR

FEW = {"n_estimators": 2, "max_leaf_nodes": 7}
TEXTBOOK = FEW | {"preset": "textbook"}
RISING = {"monotonic_cst": [1, -1, 1, -1, 0, 0, 0]}
DISCOUNT = "counts at #%, for its many categories"
MONOTONE = "breaks the monotone constraint"
# Each case has a model, its number of classes, and a reason for which a higher gain must lose.
CASES = {
    "leaf size": (DecisionTreeClassifier(min_samples_leaf=12), 2, "too few rows"),
    "leaf weight": (DecisionTreeRegressor(min_weight_fraction_leaf=0.08), 0, "too little weight"),
    "entropy": (DecisionTreeClassifier(criterion="entropy", max_depth=3, **RISING), 2, MONOTONE),
    "many classes": (DecisionTreeClassifier(max_depth=3, max_bins=8), 6, None),
    "poisson": (
        DecisionTreeRegressor(criterion="poisson", max_depth=3),
        0,
        "a side's targets are all #",
    ),
    "forest": (RandomForestClassifier(**FEW), 3, "not drawn"),
    "balanced": (RandomForestClassifier(**FEW, class_weight="balanced_subsample"), 2, "not drawn"),
    "regression forest": (RandomForestRegressor(**FEW, max_features=1.0), 0, DISCOUNT),
    "extra trees": (ExtraTreesClassifier(**FEW), 3, "not the random cut"),
    "extra numbers": (ExtraTreesRegressor(**FEW, **RISING), 0, "not the random cut"),
    "adaboost": (AdaBoostClassifier(n_estimators=4, max_depth=2), 3, DISCOUNT),
    "resampled": (AdaBoostClassifier(n_estimators=4, sampling="resample"), 2, None),
    "adaboost.r2": (AdaBoostRegressor(n_estimators=2), 0, None),
    "a tree a class": (GradientBoostingClassifier(**TEXTBOOK, subsample=0.6), 3, None),
    "penalty": (GradientBoostingRegressor(**TEXTBOOK, l2_regularization=9, **RISING), 0, MONOTONE),
    "interactions": (
        GradientBoostingRegressor(**TEXTBOOK, interaction_cst=[[0, 1, 6], [1, 2, 5], [3, 4]]),
        0,
        "breaks the interaction constraint",
    ),
    "default": (GradientBoostingClassifier(**FEW, n_folds=2), 2, "not drawn"),
    "vector leaves": (GradientBoostingClassifier(**FEW, n_folds=2, max_features=1.0), 6, None),
    "by gradient": (GradientBoostingRegressor(**FEW, sampling="gradient", subsample=0.4), 0, None),
}


def searches(model, result, most_nodes=None):
    """Yield the splits of each round's last tree, each with its search and its stored gain."""
    fitted = model_of(model)
    for round_ in result.rounds:
        # The last of several trees has the most in its key.
        for position, tree in list(enumerate(round_.trees))[-1:]:
            trees, step = fitted.fold_models[tree.fold_model - 1].trees, fitted.trees_per_round
            index = (round_.number - 1) * step + position % step
            gains = trees.gain[index] * trees.gain_share[trees.splits_of(index)].astype(float)
            nodes = [node for _, node in tree.root.walk() if node.children]
            for node, gain in list(zip(nodes, gains, strict=True))[:most_nodes]:
                yield node, tree.why(node.number), gain


def check_against_the_trees(model, result, most_nodes=None):
    """Check every split, and return the reasons for which cuts with a higher gain lost."""
    reasons, n_checked = set(), 0
    for node, search, stored in searches(model, result, most_nodes):
        chosen, n_checked = search.chosen, n_checked + 1
        assert chosen.column == node.column
        side = node.children["the other way round" in search.reason]
        assert chosen.condition == side.condition or chosen.feature != chosen.column
        assert chosen.feature in search.drawn
        assert search.drawn == node.offered or not node.offered
        weight = 1 if search.criterion == "Newton score" else search.total.weight
        if result.family == "adaboost" and model.sampling == "reweight":
            weight *= result.n_rows
        assert chosen.gain * weight == pytest.approx(stored, rel=1e-6, abs=1e-12), search
        for cut in search.cuts:
            after = search.total.impurity - cut.weighted_impurity
            assert cut.gain == pytest.approx(after, rel=1e-7, abs=1e-7 * abs(cut.weighted_impurity))
            if cut.gain > chosen.gain * (1 + 1e-5) + 1e-12:
                reasons.add(re.sub(r"\d+", "#", cut.verdict))
            assert cut.verdict != "tie, lost to rounding" or cut.gain == pytest.approx(chosen.gain)
        assert not reasons & {"", "chosen"}
    assert n_checked
    return reasons


def case(name, seed, n_rows=150):
    model, n_classes, _ = CASES[name]
    table = random_table(seed, n_rows, numbers=(3, 8, 12, 20), levels=(2, 4, 16))
    y = table.target(n_classes)
    y = np.floor(np.exp(y)) if name == "poisson" else y
    # One row in fifty is heavy enough for a bootstrap to draw it less than its weight says.
    weights = table.weights * np.where(np.arange(n_rows) % 50, 1, 30) if seed % 2 else None
    model.set_params(categorical_features=table.categories, random_state=seed, n_jobs=1)
    return model.fit(table.X, y, weights), woodlot.trace(model, table.X, y, weights)


@pytest.mark.parametrize("name", CASES)
def test_the_winner_is_the_trees_split_and_every_higher_gain_has_a_reason(name):
    reasons = set().union(*(check_against_the_trees(*case(name, seed), 4) for seed in (0, 1)))
    assert CASES[name][2] in {*reasons, None}


@pytest.mark.parametrize("name", ["forest", "adaboost.r2", "poisson", "huber", "tuned numbers"])
def test_dates_and_encodings_are_searched_as_the_tree_read_them(name):
    model, X, y = mixed_models.fitted(name)
    result = woodlot.trace(model, X, y, rounds=[3])
    check_against_the_trees(model, result, 3)
    if name == "tuned numbers":
        features = {cut.feature: cut.column for cut in result.why(fold_model=2).best}
        assert (features["day (weekday)"], features["town (mean target)"]) == ("day", "town")


@pytest.mark.parametrize("name", ["text", "ranking", "survival", "quantiles", "targets", "labels"])
def test_every_task_of_boosting_is_searched_as_it_was_grown(name):
    (X, targets), model = task_models.rows(), task_models.fitted(name)[0]
    X = X.assign(query=task_models.QUERIES) if name == "ranking" else X
    result = woodlot.trace(model, X, targets[task_models.MODELS[name][1]], rounds=[3])
    check_against_the_trees(model, result, 1)


def test_quantized_sums_are_those_that_the_tree_compared():
    table = random_table(0, 20_000, numbers=(12, 40), levels=(7,))
    model = GradientBoostingClassifier(n_estimators=2, categorical_features=[2], n_jobs=1)
    y = table.target(2)
    check_against_the_trees(model.fit(table.X, y), woodlot.trace(model, table.X, y, rounds=[2]), 4)


def test_a_wide_sparse_table_has_the_trees_own_draw():
    X = scipy.sparse.random_array((80, 1100), density=0.01, rng=0).tocsr()
    y = np.random.default_rng(0).normal(size=80)
    model = RandomForestRegressor(n_estimators=1, max_features=40, max_depth=2, n_jobs=1).fit(X, y)
    result = woodlot.trace(model, X, y)
    check_against_the_trees(model, result, 1)
    assert len(repr(result.why()).splitlines()) < 30


def test_a_blends_candidates_are_searched_but_its_linear_model_is_refused():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = X @ [3, 2, 1] + np.sin(3 * X[:, 0]) + rng.normal(size=150) / 4
    model = GradientBoostingRegressor(n_folds=2, n_iter_no_change=3, n_jobs=1).fit(X, y)
    candidates = woodlot.describe(model).candidates
    starts = np.cumsum([1, *(candidate.n_rounds for candidate in candidates)])
    firsts = {
        c.name: int(start) for c, start in zip(candidates, starts, strict=False) if c.n_rounds
    }
    linear = woodlot.trace(model, X, y, rounds=[firsts.pop(LINEAR)])
    with pytest.raises(ValueError, match="belongs to the linear model"):
        linear.why()
    assert "belongs to the linear model" in repr(linear)
    assert any("linear start" in name for name in firsts)
    check_against_the_trees(model, woodlot.trace(model, X, y, rounds=firsts.values()), 3)


def test_rounds_and_classes_can_be_asked_for_in_any_order():
    _, result = case("a tree a class", 0)
    later = result.why(round=2, label=1)
    assert result.why(round=1, label=1).cuts != later.cuts
    assert result.why(round=2, label="1").cuts == later.cuts == result.rounds[1].trees[1].why().cuts
    with pytest.raises(ValueError, match="The classes are 0, 1, 2"):
        result.why(label=3)


def impurity(criterion, y, weights):
    """Return the textbook's impurity of some rows."""
    if criterion in ("gini", "entropy"):
        p = np.bincount(y, weights) / weights.sum()
        return 1 - p @ p if criterion == "gini" else -xlogy(p, p).sum() / np.log(2)
    mean = np.average(y, weights=weights)
    if criterion == "poisson":
        return np.average(xlogy(y, y) - xlogy(y, mean), weights=weights)
    return np.average((y - mean) ** 2, weights=weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_every_cuts_figures_follow_from_its_words_and_the_rows_draws(criterion):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((40, 3)) < [0, 0.2, 0], np.nan, rng.integers(9, size=(40, 3)))
    y = rng.integers(3, size=40) + 10**9 * (criterion == "squared_error")
    kind = RandomForestClassifier if criterion in ("gini", "entropy") else RandomForestRegressor
    model = kind(n_estimators=1, criterion=criterion, max_depth=2, max_features=2, n_jobs=1)
    result = woodlot.trace(model.fit(X, y), X, y, rows="all")
    draws = result.rounds[0].columns["draws"]

    def holds(condition):
        name, test, *rest = condition.split()
        x = X[:, int(name[1:])]
        if test == "is":
            return np.isnan(x) == (rest == ["missing"])
        is_true = x <= float(rest[0]) if test == "≤" else x > float(rest[0])
        return is_true | (np.isnan(x) & ("missing" in rest))

    for _, search, _ in searches(model, result):
        here = np.all([draws > 0, *map(holds, search.path)], axis=0)
        assert search.total.impurity == pytest.approx(impurity(criterion, y[here], draws[here]))
        n_values = np.array([len(set(x[~np.isnan(x)])) for x in X[here].T])
        has_missing = np.isnan(X[here]).any(axis=0)
        assert len(search.cuts) == np.where(has_missing, 2 * n_values - 1, n_values - 1).sum()
        for cut in search.cuts:
            is_left = holds(cut.condition)
            for side, rows in ((cut.left, here & is_left), (cut.right, here & ~is_left)):
                assert (side.n_rows, side.weight) == (rows.sum(), draws[rows].sum())
                expected = impurity(criterion, y[rows], draws[rows])
                assert side.impurity == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 25}, {"monotonic_cst": [1, 1, 1]}])
def test_the_highest_barred_cut_is_the_split_of_a_tree_without_that_limit(limit):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = 9.0 * (X[:, 1] < -2) + (X[:, 0] > 0)
    free, bound = (
        woodlot.trace(DecisionTreeRegressor(max_depth=1, max_bins=600, **params).fit(X, y), X, y)
        for params in ({}, limit)
    )
    search, highest = bound.why(), free.why().chosen
    assert search.cuts == search.best
    assert (search.best[0].condition, search.best[0].gain) == (highest.condition, highest.gain)
    assert search.best[0].verdict in ("too few rows", MONOTONE)
    assert search.reason.endswith("of the cuts that could win.")
