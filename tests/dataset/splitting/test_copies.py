"""Rows that repeat are learnt as if they will recur, and scored as if they will not."""

import lightgbm
import numpy as np
import polars as pl
import pytest
from dataset.splitting.splits import dataset_of
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from tuning.samples import coverage, noisy, rmse

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor
from woodlot.dataset.splitting.copies import find_copies
from woodlot.tuning import folds

(X, Y), NEW = noisy(500, noise=2), noisy(3000, 1, noise=2)
TWICE = np.tile(np.arange(500), 2)
QUICK = {"learning_rate": 0.2, "n_iter_no_change": 10, "blend": None}


def n_distinct(X, y):
    """Return the number of groups of copies, or None if no copies are found."""
    copies = find_copies(dataset_of(X, y))
    return copies and copies.n_groups


def catalogue(seed=0):
    """Order lines for training and for testing, which are of the same 300 products."""
    rng = np.random.default_rng(seed)
    products, (old, new) = rng.normal(size=(300, 4)), rng.integers(300, size=(2, 2000))
    return rng, products, old, new


@pytest.mark.parametrize(
    "rows",
    [TWICE, np.random.default_rng(0).integers(500, size=1000), np.arange(550) % 500],
    ids=["loaded twice", "resampled", "a tenth twice"],
)
@pytest.mark.parametrize("y", [Y, Y > 0], ids=["numbers", "classes"])
def test_copies_are_found(rows, y):
    assert n_distinct(X[rows], y[rows]) == pytest.approx(len(set(rows)), abs=2)


def test_the_copies_of_an_oversampled_rare_class_are_found():
    rows = np.r_[np.arange(500), np.repeat(np.flatnonzero(Y > 8), 2)]
    assert len(rows) < 540
    assert n_distinct(X[rows], Y[rows] > 8) == 500


def test_copies_are_found_despite_a_row_number():
    numbers = np.random.default_rng(0).permutation(1000)
    assert n_distinct(np.column_stack([X[TWICE], numbers]), Y[TWICE]) == pytest.approx(500, abs=2)


@pytest.mark.parametrize("labels", [["a.csv", "b.csv"], np.array([19_000, 19_001], "M8[D]")])
def test_copies_are_found_despite_a_column_that_says_where_they_came_from(labels):
    table = pl.DataFrame(X[TWICE]).with_columns(source=np.repeat(labels, 500))
    assert n_distinct(table, Y[TWICE]) == pytest.approx(500, abs=2)


@pytest.mark.parametrize("noise", [1e-4, 0.01, 0.03])
def test_copies_with_added_noise_are_found(noise):
    rng = np.random.default_rng(1)
    wide = np.column_stack([X, rng.normal(size=(500, 4))])[TWICE]
    assert 500 <= n_distinct(wide + noise * rng.normal(size=wide.shape), Y[TWICE] > 0) < 530


@pytest.mark.parametrize("n_columns", [1, 2, 3, 8])
def test_ordinary_neighbours_are_no_copies_even_where_classes_are_easy(n_columns):
    X = np.random.default_rng(0).normal(size=(3000, n_columns))
    assert n_distinct(X, X[:, 0] > 0) is None


@pytest.mark.parametrize("n_rows", [300, 1500, 20_000])
def test_rows_that_are_equal_by_chance_are_no_copies(n_rows):
    rng = np.random.default_rng(0)
    X, answers = rng.integers(10, size=(n_rows, 3)), rng.normal(size=(10, 10, 10))
    assert n_distinct(X, answers[*X.T]) is None


@pytest.mark.parametrize(
    "kind", [Classifier, woodlot.RandomForestClassifier], ids=["boosting", "forest"]
)
def test_repeated_rows_whose_labels_mostly_agree_are_learnt(kind):
    rng, products, old, new = catalogue()
    is_fragile = rng.random(300) < 0.3
    y = is_fragile[old] ^ (rng.random(2000) < 0.1)
    assert n_distinct(products[old], y) is None
    assert kind().fit(products[old], y).score(products[new], is_fragile[new]) > 0.95


def test_a_regressor_is_the_one_of_plain_random_folds(monkeypatch):
    rng, products, old, new = catalogue()
    price = rng.lognormal(size=300)
    model = Regressor(**QUICK).fit(products[old], price[old])
    assert model.score(products[new], price[new]) > 0.98
    monkeypatch.setattr(folds, "find_copies", lambda data: None)
    plain = Regressor(**QUICK).fit(products[old], price[old])
    assert_array_equal(model.predict(products), plain.predict(products))
    assert_array_equal(model.validation_score_, -plain.validation_loss_)


def test_a_classifier_learns_labels_that_only_the_row_decides():
    rng, products, old, new = catalogue()
    label = rng.random(300) < 0.5
    assert Classifier().fit(products[old], label[old]).score(products[new], label[new]) > 0.99


def test_a_classifier_of_copies_is_no_surer_of_new_rows_than_lightgbm():
    X, y = noisy(1500, noise=3)
    rows, (X_new, y_new) = np.tile(np.arange(1500), 3), noisy(4000, 1, noise=3)
    ours, theirs = (
        log_loss(y_new > 0, model.fit(X[rows], y[rows] > 0).predict_proba(X_new))
        for model in (Classifier(), lightgbm.LGBMClassifier(verbose=-1, n_jobs=1))
    )
    assert ours < theirs


def test_boostings_loss_and_intervals_are_for_new_rows():
    model = Regressor(**QUICK).fit(X[TWICE], Y[TWICE])
    assert np.sqrt(model.validation_loss_[-1]) == pytest.approx(rmse(model, *NEW), rel=0.1)
    assert 0.86 < coverage(model, *NEW) < 0.94


def test_a_forests_score_and_intervals_are_for_new_rows():
    model = woodlot.RandomForestRegressor(n_estimators=40, oob_score=True).fit(X[TWICE], Y[TWICE])
    assert model.oob_score_ == pytest.approx(model.score(*NEW), abs=0.06)
    assert 0.86 < coverage(model, *NEW) < 0.94


def test_compare_holds_copies_out_together_unless_it_is_given_folds():
    def error_of_a_tree(comparison):
        return next(each for each in comparison.standings if each.name == "tree").metrics["rmse"]

    rows = np.tile(np.arange(150), 3)
    comparison = woodlot.compare(X[rows], Y[rows], n_folds=2, best=False)
    assert "look like copies" in str(comparison)
    assert error_of_a_tree(comparison) > 2.5
    shuffled = KFold(2, shuffle=True, random_state=0)
    assert error_of_a_tree(woodlot.compare(X[rows], Y[rows], cv=shuffled, best=False)) < 2.5
