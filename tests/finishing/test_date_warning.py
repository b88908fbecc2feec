"""The warning that random folds reward a date."""

import warnings

import numpy as np
import pytest
from sklearn.model_selection import KFold
from tuning.samples import daily

import woodlot

X, Y = daily(150)
QUICK = {"learning_rate": 0.2, "n_iter_no_change": 10}


@pytest.mark.parametrize(
    ("kind", "y"),
    [(woodlot.GradientBoostingRegressor, Y), (woodlot.GradientBoostingClassifier, Y > 0)],
    ids=["numbers", "classes"],
)
def test_a_model_that_leans_on_a_date_names_it(kind, y):
    with pytest.warns(UserWarning, match="pass time='day'"):
        kind(**QUICK).fit(X, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weekend", [0, 4])
def test_a_date_that_is_noise_or_gives_only_the_weekday_brings_none(seed, weekend):
    X, y = daily(150, seed, shock=0)
    with warnings.catch_warnings(action="error"):
        model = woodlot.GradientBoostingRegressor(**QUICK)
        model.fit(X, y + weekend * (X["day"].dt.weekday() > 5).to_numpy())


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({"cv": KFold(3, shuffle=True, random_state=0)}, {}),
        ({}, {"time": "day"}),
        ({}, {"X_val": X[::7], "y_val": Y[::7]}),
        ({}, {"groups": np.arange(len(Y)) // 80}),
    ],
    ids=["cv", "time", "X_val", "groups of days"],
)
def test_a_validation_that_the_user_chose_brings_none(settings, arguments):
    with warnings.catch_warnings(action="error"):
        woodlot.GradientBoostingRegressor(**QUICK, **settings).fit(X, Y, **arguments)
