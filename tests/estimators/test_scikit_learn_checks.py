"""scikit-learn's own checks of an estimator."""

import numpy as np
from estimators.cases import CASES, EXTRA_TREES
from sklearn.utils.estimator_checks import parametrize_with_checks

import woodlot
from woodlot.data.reading.source import count_rows

FEW_TREES = {
    "DecisionTree": {},
    "RandomForest": {"n_estimators": 5},
    "ExtraTrees": {"n_estimators": 5},
    "AdaBoost": {"n_estimators": 5},
    "GradientBoosting": {"n_estimators": 10, "learning_rate": 0.3},
}
OWN_WORDS = {
    "Ranker": {"check_fit2d_1sample": "Its error says that no query has two rows to order."},
    "Survival": {"check_requires_y_none": "Its error says that y must be (event, time)."},
}


def excused(estimator):
    """scikit-learn excuses its own classes of these names from the same two checks."""
    drawing = "RandomForest", "Isolation", "Gradient", "Ranker", "Survival"
    if not type(estimator).__name__.startswith(drawing):
        return {}
    reason = "Draws and limits count rows, so a weight of 2 is not the same as a repeated row."
    checks = {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}
    return checks | OWN_WORDS.get(type(estimator).__name__, {})


class Ranker(woodlot.GradientBoostingRanker):
    """The checks know nothing of queries, so all their rows are one."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, sample_weight, groups=np.zeros(count_rows(X)))

    def score(self, X, y):
        return super().score(X, y, groups=np.zeros(count_rows(X)))


class Survival(woodlot.GradientBoostingSurvival):
    """The checks give one column, which is taken for the times of events."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, as_events(y), sample_weight)

    def score(self, X, y):
        return super().score(X, as_events(y))


def as_events(y):
    return y if y is None else np.column_stack([np.ones(len(np.asarray(y))), np.asarray(y)])


@parametrize_with_checks(
    [case.default(**FEW_TREES[case.family]) for case in CASES + EXTRA_TREES]
    + [cls(n_jobs=1, **FEW_TREES["GradientBoosting"]) for cls in (Ranker, Survival)]
    + [woodlot.IsolationForest(20, n_jobs=1)],
    expected_failed_checks=excused,
)
def test_check(estimator, check):
    check(estimator)
