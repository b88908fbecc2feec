"""Forests of classes with `groups` and `time`. tests/dataset has those of numbers."""

import numpy as np
import pytest

import woodlot

FORESTS = [woodlot.RandomForestClassifier, woodlot.ExtraTreesClassifier]
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("class_weight", [None, "balanced_subsample"])
@pytest.mark.parametrize("cls", FORESTS)
def test_groups_are_drawn_whole_so_a_label_of_the_group_cannot_be_learnt(cls, class_weight):
    groups = np.arange(600) // 4
    X = RANDOM.normal(size=(150, 2))[groups] + RANDOM.normal(size=(600, 2)) / 1000
    y = RANDOM.integers(2, size=150)[groups]
    model = cls(25, bootstrap=True, oob_score=True, class_weight=class_weight, n_jobs=1)
    assert model.fit(X, y).oob_score_ > 0.9
    assert model.fit(X, y, groups=groups).oob_score_ < 0.65
    for rows in model.estimators_samples_:
        assert not np.ptp(np.bincount(rows, minlength=600).reshape(-1, 4), axis=1).any()


@pytest.mark.parametrize("cls", FORESTS)
def test_with_time_a_label_that_only_neighbours_share_cannot_be_learnt(cls):
    day = np.arange(1200) // 6
    X = RANDOM.normal(size=(200, 2))[day] + RANDOM.normal(size=(1200, 2)) / 1000
    y = RANDOM.integers(2, size=200)[day]
    model = cls(25, bootstrap=True, oob_score=True, n_jobs=1)
    assert model.fit(X, y).oob_score_ > 0.9
    assert model.fit(X, y, time=day).oob_score_ < 0.65
    assert np.isnan(model.oob_decision_function_[:300]).all()
    assert model.score(X, y) > 0.99
