"""Validation on groups that a model has not seen."""

import numpy as np
import polars as pl
import pytest
import sklearn
from dataset.splitting.splits import splits_of
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, cross_validate
from tuning.samples import coverage, customers, rmse

import woodlot
from woodlot import GradientBoostingRegressor as Boosting
from woodlot import RandomForestRegressor as Forest
from woodlot.dataset.splitting.splitters import KFold

(X, Y), NEW = customers(300), customers(1000, seed=1)
WHO = X["customer"].to_numpy()


def test_a_group_is_validated_once_and_whole():
    folds = splits_of(KFold(5, 5), X, Y, groups="customer")
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(Y)))
    for train, held in folds:
        assert set(WHO[train]).isdisjoint(WHO[held])
        assert (len(train), len(held)) == (1440, 360)


def test_the_groups_of_a_rare_class_are_shared_out():
    is_rare = np.isin(WHO, np.unique(WHO)[:5])
    folds = splits_of(KFold(5, 5), X, is_rare, groups="customer")
    assert [is_rare[held].sum() for _, held in folds] == [6] * 5


def test_boostings_validation_and_intervals_hold_for_new_groups():
    model = Boosting().fit(X, Y, groups="customer")
    assert np.sqrt(model.validation_loss_[-1]) == pytest.approx(rmse(model, *NEW), rel=0.1)
    assert 0.85 < coverage(model, *NEW) < 0.94


def test_without_groups_the_same_rows_flatter_the_model():
    blind = Boosting(n_estimators=60, n_folds=3, learning_rate=0.5).fit(X.drop("customer"), Y)
    assert np.sqrt(blind.validation_loss_[-1]) < 0.8 * rmse(blind, *NEW)


def test_a_forests_out_of_bag_score_and_intervals_hold_for_new_groups():
    settings = {"n_estimators": 40, "oob_score": "neg_root_mean_squared_error"}
    model = Forest(**settings).fit(X, Y, groups="customer")
    assert -model.oob_score_ == pytest.approx(rmse(model, *NEW), rel=0.1)
    assert 0.85 < coverage(model, *NEW) < 0.95


def test_a_tree_draws_all_of_a_group_or_none():
    model = Forest(n_estimators=1, oob_score=True).fit(X, Y, groups="customer")
    is_out = ~np.isnan(model.oob_prediction_)
    assert set(WHO[is_out]).isdisjoint(WHO[~is_out])
    assert is_out.mean() == pytest.approx(1 / np.e, abs=0.08)


@pytest.mark.filterwarnings("ignore:.*not seen in training")
def test_target_encoding_does_not_read_a_groups_own_targets():
    """A household is one customer, so on new customers the column says nothing."""
    train, new = (table.with_columns(household="customer").drop("age") for table in (X, NEW[0]))
    model = Boosting(n_estimators=40).fit(train, Y, groups="customer")
    assert rmse(model, new, NEW[1]) < 1.1 * np.hypot(2, 0.3)


@pytest.mark.parametrize("kind", [Boosting, Forest])
def test_a_column_is_like_an_array_and_may_be_absent_later(kind):
    named = kind(n_estimators=3).fit(X, Y, groups="customer")
    given = kind(n_estimators=3).fit(X.drop("customer"), Y, groups=list(WHO))
    assert list(named.feature_names_in_) == ["age", "size"]
    assert_array_equal(named.predict(X.drop("customer")), given.predict(X))


def test_groups_are_routed_to_the_fit():
    features, settings = X.drop("customer").to_numpy(), {"n_estimators": 3, "n_folds": 2}
    with sklearn.config_context(enable_metadata_routing=True):
        model = Boosting(**settings).set_fit_request(groups=True)
        found = cross_validate(
            model, features, Y, cv=GroupKFold(2), params={"groups": WHO}, return_estimator=True
        )
    train, _ = next(GroupKFold(2).split(features, groups=WHO))
    expected = Boosting(**settings).fit(features[train], Y[train], groups=WHO[train])
    assert_array_equal(found["estimator"][0].predict(features), expected.predict(features))


def test_compare_scores_every_family_on_new_groups():
    standings = woodlot.compare(*customers(60), n_folds=2, groups="customer", best=False).standings
    assert min(standing.metrics["rmse"] for standing in standings) > 1.5


@pytest.mark.parametrize(
    ("kind", "groups", "message"),
    [
        (Boosting, np.arange(len(Y)) % 3, r"at least 5 of them, but groups has 3\. Set n_folds=3"),
        (Forest, np.zeros(len(Y)), "at least 2 of them, but groups has 1"),
        (Boosting, pl.Series([None, *WHO[1:]]), "groups.* missing"),
        (Forest, WHO[1:], "1,799"),
        (Boosting, "client", "'client', which X does not have"),
    ],
)
def test_groups_that_cannot_serve_are_refused(kind, groups, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X.drop("customer"), Y, groups=groups)
