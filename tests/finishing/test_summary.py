"""The summary of the training rows that a model keeps."""

import pickle

import numpy as np
import pytest
from inspection.drift.shops import shops
from model.samples import pack, unpack
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse

import woodlot
from woodlot.estimators.base import model_of


def summary_of(model):
    fields = "column", "n_rows", "n_missing", "n_unusual", "keys", "counts"
    return [[getattr(part, name) for name in fields] for part in model_of(model).summary]


def boosted(**params):
    return woodlot.GradientBoostingRegressor(**{"n_estimators": 2} | params)


def test_the_counts_are_those_of_the_table():
    X, y = shops(2000, 0)
    model = model_of(boosted().fit(X, y))
    parts = {model.schema.names[part.column]: part for part in model.summary}
    assert list(parts) == list(X)
    for name in ("price", "area", "floors", "bonus", "depth", "rating", "is_open"):
        values, part = X[name].dropna().to_numpy(float), parts[name]
        assert part.n_missing == X[name].isna().sum()
        below = (values <= part.keys[1:-1, None]).sum(axis=1)
        assert_array_equal(part.counts.cumsum()[1:-1], below)
        assert ((values < part.keys[0]) | (values > part.keys[-1])).sum() <= part.n_unusual
    assert_array_equal(parts["town"].counts, X.town.value_counts())
    assert parts["street"].n_unusual == (X.street.value_counts() == 1).sum()


def test_validation_rows_and_rows_of_weight_zero_are_left_out():
    X = np.random.default_rng(0).integers(50, size=(600, 2)).astype(float)
    X[400:] += 1000.5
    expected, y = summary_of(boosted().fit(X[:400], X[:400, 0])), X[:, 0]
    assert_equal(summary_of(boosted().fit(X, y, np.arange(600) < 400)), expected)
    assert_equal(
        summary_of(boosted().fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])), expected
    )


def test_it_is_the_same_for_a_sparse_copy_any_threads_and_after_saving(tmp_path):
    X = sparse.random_array((12_000, 8), density=0.08, rng=np.random.default_rng(0)).tocsr()
    model = boosted(n_jobs=1).fit(X.toarray(), X.sum(axis=1))
    model.save(tmp_path / "m")
    others = boosted(n_jobs=2).fit(X, X.sum(axis=1)), woodlot.load(tmp_path / "m")
    for other in (*others, pickle.loads(pickle.dumps(model))):
        assert_equal(summary_of(other), summary_of(model))


@pytest.mark.parametrize("n_rows", [1, 4, 5, 12, 30])
def test_a_tiny_table_gives_away_none_of_its_values(n_rows):
    salaries = np.random.default_rng(0).integers(20_000, 90_000, (n_rows, 1)) * 10 + 7
    [part] = model_of(woodlot.DecisionTreeRegressor().fit(salaries, np.ones(n_rows))).summary
    assert not np.isin(salaries, part.keys).any()
    assert part.counts[1:].min() >= min(n_rows, 5)
    assert all(np.isinf(end) or end % 10_000 == 0 for end in part.keys[[0, -1]])


@pytest.mark.filterwarnings("error")
def test_after_an_update_it_describes_the_latest_rows_and_the_whole_range():
    rng = np.random.default_rng(0)
    old, new, few = rng.random((500, 1)), 5 + rng.random((500, 1)), 9 + rng.random((20, 1))
    model = boosted(warm_start=True).fit(old, old[:, 0])
    model.set_params(n_estimators=4).fit(new, new[:, 0])
    assert [woodlot.drift(model, X).drifted for X in (old, new)] == [["x0"], []]
    model.set_params(n_estimators=6).fit(few, few[:, 0])
    assert woodlot.drift(model, new).drifted == []
    assert [len(model.predict(X)) for X in (old, new, few)] == [500, 500, 20]


@pytest.mark.parametrize(
    "damage",
    [
        lambda entries, arrays: entries[0].update(column=99),
        lambda entries, arrays: entries[0].update(n_missing=-1),
        lambda entries, arrays: entries[0].update(n_unusual=10**30),
        lambda entries, arrays: entries[0].update(column=7),
        lambda entries, arrays: arrays["summary/keys"].put(3, np.nan),
        lambda entries, arrays: arrays["summary/counts"].put(3, np.nan),
        lambda entries, arrays: arrays["summary/counts"].put(3, 0),
    ],
)
def test_a_damaged_summary_is_refused(damage, tmp_path):
    boosted().fit(*shops(200, 0)).save(tmp_path / "m")
    document, arrays = unpack(tmp_path / "m")
    damage(document["model"]["summary"], arrays)
    with pytest.raises(ValueError, match="summary of its training rows is not valid"):
        woodlot.load(pack(tmp_path / "bad", document, arrays))
