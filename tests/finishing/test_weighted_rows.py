"""Half the population is noisy, but only a tenth of the sample, so those rows weigh 9."""

import numpy as np
import pytest
from sklearn.metrics import r2_score
from tuning.samples import coverage, noisy

import woodlot


def survey(seed, noisy_share):
    (X, y), rng = noisy(3000, seed, noise=0), np.random.default_rng(seed + 9)
    is_noisy = rng.random(len(y)) < noisy_share
    return X, y + np.where(is_noisy, 6, 1) * rng.normal(size=len(y)), np.where(is_noisy, 9.0, 1)


SAMPLE, POPULATION = survey(0, 0.1), survey(1, 0.5)[:2]


@pytest.mark.parametrize(
    "model",
    [
        woodlot.GradientBoostingRegressor(learning_rate=0.2, n_iter_no_change=10),
        woodlot.RandomForestRegressor(n_estimators=30, min_samples_leaf=10),
    ],
    ids=["boosting", "forest"],
)
def test_intervals_cover_the_population(model):
    assert 0.86 < coverage(model.fit(*SAMPLE), *POPULATION) < 0.94


def test_calibrate_counts_the_weights():
    model = woodlot.DecisionTreeRegressor(max_depth=5).fit(*noisy(1000, 2))
    assert coverage(model.calibrate(*SAMPLE[:2]), *POPULATION) < 0.8
    assert 0.86 < coverage(model.calibrate(*SAMPLE), *POPULATION) < 0.94


def test_the_out_of_bag_score_counts_the_weights():
    model = woodlot.RandomForestRegressor(n_estimators=40, min_samples_leaf=10, oob_score=True)
    predictions = model.fit(*SAMPLE).oob_prediction_
    known = ~np.isnan(predictions)
    _, y, weights = (array[known] for array in SAMPLE)
    assert (weights > 1).sum() > 0.98 * (SAMPLE[2] > 1).sum()
    assert model.oob_score_ == pytest.approx(r2_score(y, predictions[known], sample_weight=weights))


def test_balanced_classes_leave_the_rare_one_out_of_bag_too():
    y = np.arange(1000) < 40
    X = noisy(1000)[0] + 1.5 * y[:, None]
    model = woodlot.RandomForestClassifier(n_estimators=30, class_weight="balanced", oob_score=True)
    assert not np.isnan(model.fit(X, y).oob_decision_function_).any()
