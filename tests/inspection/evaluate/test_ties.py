"""A threshold of 0.5 decides as `predict` does, even where a probability is exactly 0.5."""

import numpy as np
import pytest

import woodlot
from woodlot.metrics.standard import classes_at

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 2))
LEVEL = X[:, 0] + RANDOM.normal(size=400)


def forest(y):
    model = woodlot.RandomForestClassifier(4, n_jobs=1).fit(X[:200], y[:200])
    return model, X[200:], y[200:]


@pytest.mark.parametrize("label", [False, True])
def test_either_of_two_classes_is_flagged_where_it_is_predicted(label):
    model, new_X, y = rows = forest(LEVEL > 0)
    chances, is_predicted = model.predict_proba(new_X)[:, int(label)], model.predict(new_X) == label
    assert (chances == 0.5).sum() > 10
    table = woodlot.thresholds(*rows, pos_label=label)
    assert table.at(0.5).flagged == is_predicted.sum()
    assert table.at(0.5).true_positives == (is_predicted & (y == label)).sum()
    at_a_half = woodlot.evaluate(*rows, threshold=0.5, pos_label=label)
    assert at_a_half.metrics == woodlot.evaluate(*rows, pos_label=label).metrics
    assert table.flagged.tolist() == [(chances >= threshold).sum() for threshold in table.threshold]


def test_each_of_several_labels_is_flagged_where_it_is_predicted():
    model, new_X, _ = rows = forest(LEVEL[:, None] > [0, 0.5])
    assert woodlot.evaluate(*rows, threshold=0.5).metrics == woodlot.evaluate(*rows).metrics
    flagged = [woodlot.thresholds(*rows, pos_label=k).at(0.5).flagged for k in range(2)]
    assert flagged == model.predict(new_X).sum(axis=0).tolist()


def test_one_of_many_classes_is_not_flagged_where_it_loses_a_tie():
    model, new_X, _ = rows = forest(np.digitize(LEVEL, [-0.5, 0.5]))
    chances, predicted = model.predict_proba(new_X), model.predict(new_X)
    assert ((chances[:, 2] == 0.5) & (predicted != 2)).any()
    for k in range(3):
        expected = np.sum((predicted == k) & (chances[:, k] >= 0.5))
        assert woodlot.thresholds(*rows, pos_label=k).at(0.5).flagged == expected


@pytest.mark.parametrize("positive", [0, 1])
def test_a_tie_that_rounding_has_moved_is_still_decided_as_by_predict(positive):
    near = np.nextafter(0.5, [0, 0.5, 1])
    chances = np.array([[first, second] for first in near for second in near])
    assert classes_at(chances, 0.5, positive).tolist() == chances.argmax(axis=1).tolist()
