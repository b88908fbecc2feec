"""Random thresholds, and the order in which a node of a wide table is offered its features."""

from dataclasses import replace

import numpy as np
import pytest
from reference.internals import prepared
from reference.tables import random_table
from reference.walk import columns_of, leaves_of
from scipy.stats import chisquare

import woodlot
from woodlot.algorithms.forest import Forest


def roots(forest):
    trees = forest._model.fold_models[0].trees
    return trees.feature[trees.split_start[:-1]], trees.threshold[trees.split_start[:-1]]


@pytest.mark.parametrize("n_rows", [12, 300, 3000])
def test_a_threshold_is_equally_likely_in_each_space_between_values(n_rows):
    x = np.arange(n_rows) % 6
    forest = woodlot.ExtraTreesRegressor(500, max_depth=1, n_jobs=1).fit(x[:, None], x**2)
    thresholds, counts = np.unique(roots(forest)[1], return_counts=True)
    assert thresholds.tolist() == pytest.approx([0.5, 1.5, 2.5, 3.5, 4.5])
    assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_leaves_hold_the_rows_that_prediction_sends_there(n_classes):
    table = random_table(0, 5000)
    kind = woodlot.ExtraTreesClassifier if n_classes else woodlot.ExtraTreesRegressor
    forest = kind(1, min_samples_leaf=2, categorical_features=table.categories)
    forest.fit(table.X, table.target(n_classes))
    fold_model = forest._model.fold_models[0]
    counts = np.bincount(leaves_of(fold_model, 0, columns_of(forest, table.X)))
    assert counts.tolist() == fold_model.trees.row_count.tolist()
    assert counts.min() == 2


def test_a_wide_tables_features_are_offered_without_repeats_and_equally_often():
    rng = np.random.default_rng(0)
    tree = woodlot.DecisionTreeRegressor(max_features=400)
    job, data = prepared(tree, rng.random((200, 1500)), rng.random(200))
    settings = job.plan.method.settings
    forest = Forest(replace(settings, tree=replace(settings.tree, record_offers=True)), data)
    offers = np.array(next(forest.rounds()).trees[0].offered)
    assert all(len(set(offered)) == 400 for offered in offers.tolist())
    counts = np.bincount(offers.ravel(), minlength=1500)
    share = 400 / 1500
    assert counts.var() == pytest.approx(len(offers) * share * (1 - share), rel=0.2)
