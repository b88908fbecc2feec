"""The user's own splits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from tuning.samples import noisy

import woodlot
from woodlot import GradientBoostingRegressor as Boosting

X, Y = noisy(300)
ROWS = np.arange(len(Y))
PLAIN = {"preset": "textbook", "n_estimators": 5}


def test_each_split_has_the_model_of_its_rows_and_they_are_averaged():
    # With two values a column and whole steps, the bins and the first score do not matter.
    signs, settings, splits = np.sign(X), PLAIN | {"learning_rate": 1.0}, list(KFold(3).split(X))
    apart = [Boosting(**settings).fit(signs[train], Y[train]).predict(signs) for train, _ in splits]
    model = Boosting(cv=KFold(3), **settings).fit(signs, Y)
    assert_allclose(model.predict(signs), np.mean(apart, axis=0), atol=1e-4)
    errors = [(predicted - Y)[held] for predicted, (_, held) in zip(apart, splits, strict=True)]
    assert model.validation_loss_[-1] == pytest.approx(np.mean(np.square(errors)), rel=1e-4)


def test_a_splitter_a_list_and_a_generator_are_alike():
    groups = ROWS % 11
    pairs = list(GroupKFold(3).split(X, Y, groups))
    first, *others = (
        Boosting(cv=cv, **PLAIN).fit(X, Y, groups=groups).predict(X)
        for cv in (GroupKFold(3), pairs, iter(pairs))
    )
    assert_array_equal(others, [first] * 2)


def test_a_series_in_time_ends_with_a_model_of_all_the_rows():
    model = Boosting(cv=TimeSeriesSplit(3), **PLAIN).fit(X, Y)
    assert_allclose(model.predict(X), Boosting(**PLAIN).fit(X, Y).predict(X), atol=1e-4)
    assert len(model.validation_loss_) == 5


def test_positions_count_the_rows_of_no_weight_too():
    model = Boosting(cv=[(ROWS[:200], ROWS[200:])], **PLAIN).fit(X, Y, ROWS % 2)
    errors = (model.predict(X) - Y)[201::2]
    assert model.validation_loss_[-1] == pytest.approx(np.mean(errors**2))


def test_compare_scores_on_the_given_rows():
    comparison = woodlot.compare(X, Y, cv=[(ROWS[:100], ROWS[200:])], best=False)
    constant = next(standing for standing in comparison.standings if standing.name == "constant")
    assert constant.metrics["mae"] == pytest.approx(np.abs(Y[200:] - Y[:100].mean()).mean())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cv": []}, "from 1 to 100 splits"),
        ({"cv": KFold(101)}, "from 1 to 100 splits"),
        ({"cv": [ROWS]}, "Split 1 of cv is not a pair"),
        ({"cv": [(ROWS[:9], ROWS[8:])]}, "both trains and validates on row 8"),
        ({"cv": [(ROWS[:9], [300])]}, "from 0 to 299"),
        ({"cv": [(ROWS, [])]}, "no rows to validate on"),
        ({"cv": KFold(3), "n_folds": 4}, "Give only one"),
        ({"cv": 5}, "must be a scikit-learn splitter"),
    ],
)
def test_splits_that_cannot_serve_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Boosting(**settings).fit(X, Y)


def test_a_splitter_that_needs_groups_asks_for_them():
    with pytest.raises(ValueError, match="groups"):
        Boosting(cv=GroupKFold(3)).fit(X, Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"groups": ROWS // 6}, "other rows of its group"), ({"time": ROWS}, "rows of a later time")],
)
def test_splits_that_break_the_groups_or_the_time_are_refused(arguments, message):
    cv = KFold(3, shuffle=True, random_state=0)
    with pytest.raises(ValueError, match=message):
        Boosting(cv=cv, **PLAIN).fit(X, Y, **arguments)
    with pytest.raises(ValueError, match=message):
        woodlot.compare(X, Y, cv=cv, **arguments)


def test_a_split_may_fall_among_the_rows_of_one_time():
    model = Boosting(cv=TimeSeriesSplit(3), **PLAIN).fit(X, Y, time=ROWS // 7)
    assert len(model.validation_loss_) == 5
