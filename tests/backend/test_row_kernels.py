"""The core's passes over rows outside the trees, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from woodlot.backend.alike_rows import first_rows, nearest_distances
from woodlot.backend.binning import quantile_bins
from woodlot.backend.communicator import Communicator


def test_quantile_edges_do_not_depend_on_the_order_of_a_sample():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=3000)
    samples = [
        normal,
        normal.round(1),
        normal[:100],
        1e15 + rng.integers(10**6, size=3000),
        # The outliers leave the other values with the same leading bits.
        np.append(1 + 1e-9 * normal, [-1e300, np.inf, -np.inf, np.nan, -0.0, 0.0]),
    ]
    found, expected = (quantile_bins(s, 4000, 3) for s in (samples, list(map(np.sort, samples))))
    for sample, bins, of_sorted in zip(samples, found, expected, strict=True):
        assert_array_equal(bins.bounds, of_sorted.bounds)
        assert len(bins.bounds) == len(np.unique(sample[~np.isnan(sample)])) - 1


@pytest.mark.parametrize("n_rows", [0, 1, 5000])
def test_first_rows(n_rows):
    keys = np.random.default_rng(0).integers(2000, size=n_rows).astype(np.uint64) << np.uint64(40)
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    assert_array_equal(first_rows(keys), firsts[places])


@pytest.mark.parametrize("n_points", [3, 1100])
def test_nearest_distances(n_points):
    points, n_probes = np.random.default_rng(0).normal(size=(n_points, 3)), min(n_points, 25)
    padded = np.pad(cdist(points[:n_probes], points), [(0, 0), (0, 8)], constant_values=np.inf)
    expected = np.sort(padded)[:, :8].clip(max=0.5)
    assert_allclose(nearest_distances(points.T, n_probes, 8, 0.5, 3), expected, atol=1e-6)


def test_counts():
    bins = np.random.default_rng(0).integers(7, size=30_000, dtype=np.int32)
    assert_array_equal(Communicator(len(bins)).counts(bins, 9, 3), np.bincount(bins, minlength=9))
