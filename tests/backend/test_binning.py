"""Bins: exact where values are few, even where they are many, and true to the thresholds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.internals import dataset_of
from scipy import sparse

import woodlot

RNG = np.random.default_rng(0)
COLUMNS = {
    "normal": RNG.normal(size=9000),
    "heavy tails": RNG.standard_cauchy(9000) ** 3,
    "mostly zero": RNG.normal(size=9000) * (RNG.random(9000) < 0.1),
    "neighbouring floats": 1 + RNG.integers(500, size=9000) * 2.0**-52,
    "nanoseconds": 1.7e18 + RNG.integers(10**9, size=9000),
    "subnormal": RNG.integers(-400, 400, 9000) * 5e-324,
    "vast": RNG.uniform(-1, 1, 9000) * 1.7e308,
    "infinities and gaps": np.append(RNG.normal(size=8700), [np.inf, -np.inf, np.nan] * 100),
}


def binned(X, max_bins):
    model = woodlot.DecisionTreeRegressor(max_bins=max_bins)
    return dataset_of(model, X, np.zeros(X.shape[0]), None).matrix


@pytest.mark.parametrize("max_bins", [2, 16, 255, 256, 400])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_bin_is_one_more_than_the_count_of_edges_below(name, max_bins):
    x = COLUMNS[name]
    table = binned(x[:, None], max_bins)
    edges = table.bins[0].bounds
    assert max_bins * 0.9 - 1 < len(edges) < max_bins
    assert_array_equal(table.column(0), np.where(np.isnan(x), 0, edges.searchsorted(x) + 1))
    assert np.bincount(table.column(0))[1:].min() > 0


def test_bins_share_the_rows_evenly_and_a_common_value_has_its_own():
    counts = np.bincount(binned(COLUMNS["normal"][:, None], 50).column(0))[1:]
    assert np.ptp(counts) <= 1
    x = COLUMNS["mostly zero"]
    bins = binned(x[:, None], 50).column(0)
    assert set(bins[x == 0]).isdisjoint(bins[x != 0])
    assert np.bincount(bins[x != 0]).max() < 1.5 * np.count_nonzero(x) / 49


@pytest.mark.parametrize("n_common", [10, 30, 45, 60, 90])
@pytest.mark.parametrize("odd_share", [0.02, 0.2, 0.5])
def test_values_heaped_on_round_numbers_do_not_use_up_the_bins(n_common, odd_share):
    rng = np.random.default_rng(n_common)
    x = 10.0 * rng.integers(n_common, size=6000) + rng.integers(10, size=6000) * (
        rng.random(6000) < odd_share
    )
    bins = binned(x[:, None], 50).column(0)
    for values in (x[bins == b] for b in np.unique(bins)):
        commonest = np.unique(values, return_counts=True)[1].max()
        assert len(values) - commonest < 2.5 * 6000 / 50


@pytest.mark.parametrize("name", COLUMNS)
def test_a_full_tree_tells_all_values_apart_if_the_bins_hold_them(name):
    x = COLUMNS[name][-700:]
    distinct, y = np.unique(x, return_inverse=True)
    tree = woodlot.DecisionTreeRegressor(max_bins=int(np.sum(~np.isnan(distinct))))
    assert_array_equal(tree.fit(x[:, None], y).predict(x[:, None]), y)


def test_a_value_that_occurs_once_in_a_long_column_is_found():
    x = (np.arange(200_000) % 3).astype(float)
    x[123_457] = 1.5
    tree = woodlot.DecisionTreeClassifier().fit(x[:, None], x == 1.5)
    assert sorted(tree.tree_.threshold[tree.tree_.feature == 0]) == [1.25, 1.75]


@pytest.mark.parametrize(
    "convert",
    [sparse.csr_array, sparse.csc_array, np.asfortranarray, lambda X: X.astype(np.float32)],
    ids=["csr", "csc", "by column", "float32"],
)
def test_the_layout_of_the_input_does_not_matter(convert):
    rng = np.random.default_rng(1)
    X = rng.integers(-900, 900, (5001, 40)) * (rng.random((5001, 40)) < np.linspace(0, 1, 40)) / 4
    X[::7, 3] = np.nan
    plain, other = binned(X, 300), binned(convert(X), 300)
    for j in range(40):
        assert_array_equal(other.column(j), plain.column(j))
