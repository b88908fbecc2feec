"""A sparse matrix has kernels of its own, which must give the same model as its dense copy."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.compare import arrays_of
from reference.internals import dataset_of
from scipy import sparse
from sklearn.base import clone

import woodlot
from woodlot.data.column import Column
from woodlot.dataset.splitting.copies import find_copies


def sparse_table(n_rows, n_columns, n_classes, missing=True):
    """Make columns from full to nearly empty, of signed numbers, counts and missing values."""
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1::3] = rng.integers(1, 20, size=X[:, 1::3].shape)
    X[:, 2::6] = 1
    X *= rng.random(X.shape) < 1.5 / (1 + np.arange(n_columns))
    signal = np.tanh(X) @ rng.normal(size=n_columns) + rng.normal(size=n_rows) / 2
    X[:, 3::10][rng.random(X[:, 3::10].shape) < 0.01 * missing] = np.nan
    cuts = np.quantile(signal, np.arange(1, n_classes) / n_classes)
    return X, cuts.searchsorted(signal) if n_classes else signal + 5


def assert_same_as_dense(model, X, y, **arguments):
    stored = sparse.csr_array(X)
    dense, model = clone(model).fit(X, y, **arguments), model.fit(stored, y, **arguments)
    for name, array in arrays_of(dense).items():
        assert_array_equal(arrays_of(model)[name], array, name)
    for rows in (slice(1), slice(20), slice(None)):
        assert_array_equal(model.apply(stored[rows]), dense.apply(X[rows]))


def booster(n_classes, **params):
    kind = woodlot.GradientBoostingClassifier if n_classes else woodlot.GradientBoostingRegressor
    return kind(n_estimators=4, **params)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {"max_features": 1.0, "min_samples_leaf": 20, "n_jobs": 1},
        {"preset": "textbook", "max_depth": 6, "n_jobs": 3},
        {"max_features": 0.3, "n_folds": 2, "categorical_features": [1, 4]},
        {"max_features": 2, "subsample": 0.4, "sampling": "gradient"},
    ],
    ids=str,
)
def test_boosting(params, n_classes):
    X, y = sparse_table(1500, 150, n_classes)
    assert_same_as_dense(booster(n_classes, **params), X, y, sample_weight=1 + np.arange(1500) % 3)


def test_the_table_of_these_tests_is_kept_sparse():
    X, y = sparse_table(1500, 150, 0)
    assert dataset_of(booster(0), sparse.csr_array(X), y).matrix.n_sparse == 150


def test_quantized_sums_with_a_validation_set_and_constraints():
    X, y = sparse_table(22_000, 120, 2)
    model = booster(2, max_features=1.0, monotonic_cst=[1, -1, 0] * 40)
    assert_same_as_dense(model, X[500:], y[500:], X_val=X[:500], y_val=y[:500])


def test_rows_of_no_weight_and_interactions():
    X, y = sparse_table(1500, 150, 0)
    model = booster(0, max_features=0.5, interaction_cst=[range(70), range(60, 150)])
    assert_same_as_dense(model, X, y, sample_weight=np.arange(1500) % 3)


@pytest.mark.parametrize("n_columns", [150, 1100])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (woodlot.RandomForestRegressor(n_estimators=2, max_features=1.0, oob_score=True), 0),
        (woodlot.RandomForestClassifier(n_estimators=2), 2),
        (woodlot.RandomForestClassifier(n_estimators=2, criterion="entropy"), 4),
        (woodlot.ExtraTreesRegressor(n_estimators=2), 0),
        (woodlot.DecisionTreeClassifier(n_jobs=3), 2),
        (woodlot.AdaBoostRegressor(n_estimators=3), 0),
    ],
    ids=str,
)
def test_the_other_families(model, n_classes, n_columns):
    assert_same_as_dense(clone(model), *sparse_table(700, n_columns, n_classes))


def test_copies_are_found_as_in_the_dense_table():
    X, y = sparse_table(400, 150, 0, missing=False)
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)
    tables = X, sparse.csr_array(X)
    dense, stored = (dataset_of(booster(0), table, y) for table in tables)
    assert_array_equal(find_copies(stored).codes, find_copies(dense).codes)
    assert find_copies(stored).n_groups < 450


def test_a_very_wide_matrix_is_described_as_its_dense_copy_is(tmp_path):
    X, y = sparse_table(1400, 3000, 2)
    model = booster(2, max_features=0.5, categorical_features=[4])
    assert_same_as_dense(model, X, y)
    columns = model._model.schema.columns
    assert columns[-1] == Column("x2999", "number")
    assert [j for j, column in enumerate(columns) if column.kind != "number"] == [4]
    model.save(tmp_path / "model")
    for copy in (woodlot.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy._model.schema == model._model.schema
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_a_fit_keeps_no_object_for_each_plain_column():
    X = sparse.random_array((2000, 50_000), density=1e-3, rng=np.random.default_rng(0))
    tracemalloc.start()
    model = booster(2).fit(X, np.arange(2000) % 2)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 60 * model.n_features_in_


def test_a_table_of_ten_billion_cells_is_fitted_and_predicted_by_its_entries():
    n_rows, n_columns, rng = 500_000, 20_000, np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_columns), density=2e-5, rng=rng, format="csc")
    y = (X[:, :3].sum(axis=1) > 0).astype(float)
    tracemalloc.start()
    tree = woodlot.DecisionTreeRegressor().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert_array_equal(tree.predict(X), y)
