"""`predict` warns of a batch in which an important column is plainly broken, and of no other."""

import numpy as np
import pandas as pd
import pytest
from inspection.drift.shops import shops
from sklearn.inspection import partial_dependence, permutation_importance

import woodlot

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("price", np.nan, "is missing in every row"),
        ("price", 100_000, r"lies outside its training range of about \d+ to 1\d\d\. The"),
        ("price", 0.1, "lies outside its training range"),
        ("town", None, "is missing in every row"),
        ("note", None, "has no known word in any row"),
    ],
)
def test_a_broken_column_gets_one_warning_at_the_callers_line(model, rows, name, value, message):
    with pytest.warns(UserWarning, match=f"In this batch, column '{name}' {message}") as caught:
        model.predict(rows.assign(**{name: value}))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("trained", "later"),
    [(range(1976, 1982), [1982]), (range(1976, 1982), [1982, 1983]), (range(1, 9), [9, 10, 11])],
)
def test_a_later_period_is_not_said_to_be_in_another_unit(trained, later):
    periods = np.repeat(trained, 100)
    model = woodlot.DecisionTreeRegressor().fit(periods[:, None], periods)
    with pytest.warns(
        UserWarning, match=r"lies outside its training range of about [\d,. to]+ The"
    ):
        model.predict(np.repeat(later, 50)[:, None])


def test_new_categories_get_only_their_own_warning(model, rows):
    with pytest.warns(UserWarning, match="not seen in training") as caught:
        model.predict(rows.assign(town="Yew"))
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("RandomForestClassifier", "predict"),
        ("AdaBoostClassifier", "decision_function"),
        ("GradientBoostingClassifier", "predict_proba"),
        ("RandomForestRegressor", "predict_interval"),
    ],
)
def test_every_way_to_predict_warns_though_a_few_scaled_values_are_in_range(family, method):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    predict = getattr(getattr(woodlot, family)(n_estimators=5).fit(X, 1 * (X[:, 1] > 0)), method)
    predict(X)
    with pytest.warns(UserWarning, match="column 'x1' lies outside.* in another unit"):
        predict(X * [1, 1000, 1])


def test_ordinary_batches_are_silent(model, rows):
    assert model.feature_importances_[rows.columns.get_loc("rating")] > 0.05
    batches = [
        rows[rows.town == "Oak"],
        rows[rows.rating.isna()],
        rows.nlargest(10, "price"),
        rows.nsmallest(10, "price"),
        rows.assign(day=rows.day + pd.Timedelta(days=2000)),
        rows.assign(noise=np.nan, area=1e9),
        rows.assign(price=np.nan)[:9],
        rows.assign(price=rows.price.where(rows.index == 7)),
        rows[:0],
    ]
    assert [len(model.predict(batch)) for batch in batches] == list(map(len, batches))


def test_inspection_is_silent(model):
    X, y = shops(200, 1)
    X.loc[0, "price"] = np.nan
    assert woodlot.partial_dependence(model, X, "price").at_missing is not None
    assert woodlot.importance(model, X, y, n_repeats=1).values.argmax() == 0
    assert len(partial_dependence(model, X[1:], ["price"], grid_resolution=3).average[0]) == 3
    assert permutation_importance(model, X, y, n_repeats=1).importances_mean.argmax() == 0
