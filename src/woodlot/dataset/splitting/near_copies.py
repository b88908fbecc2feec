"""Finding copies of a row that have had a little noise added to their numbers.

Such copies are told from ordinary neighbours by a gap: they lie several times nearer to each other
than to any other row.
"""

import math

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.alike_rows import first_rows, nearest_distances
from woodlot.dataset.dataset import Dataset

Hashes = NDArray[np.uint64]

_MOST_ROWS = 200_000
_FEWEST_BINS = 32
"""A feature with fewer bins has had no noise added, so copies must agree on it."""
_FEWEST_FEATURES, _MOST_FEATURES = 3, 12
_MOST_COPIES = 40
_GAP = 4.0
_NEAREST, _FARTHEST = 0.03, 0.5
"""The distances that are told apart, in standard deviations for each feature."""
_FAR = 100.0
_PROBES = 300
_FEWEST_FOUND = 6
"""The other rows are searched only if this many of the probes have a near copy."""


def with_near_copies_merged(data: Dataset, features: list[int], hashes: Hashes) -> Hashes:
    """Return the training rows' hashes of these features, with one hash for all near copies."""
    matrix = data.matrix
    noisy = [j for j in features if len(matrix.bins[j].bounds) >= _FEWEST_BINS]
    if len(noisy) < _FEWEST_FEATURES or data.n_training > _MOST_ROWS:
        return hashes

    def hashes_of(some: list[int]) -> Hashes:
        local = matrix.row_hashes(some, data.n_threads)[data.training_rows]
        return data.communicator.concatenate(local)[first]

    all_hashes = data.communicator.concatenate(hashes)
    first = np.flatnonzero(first_rows(all_hashes) == np.arange(len(all_hashes)))
    first = first[all_hashes[first].argsort()]
    chosen = sorted(noisy, key=lambda j: -len(matrix.bins[j].bounds))[:_MOST_FEATURES]
    kinds = hashes_of(sorted(set(features) - set(noisy)))
    # Many rows at one point, as where most cells are zero, are no copies and are slow to search.
    places = first_rows(kinds + hashes_of(chosen))
    searched = np.flatnonzero(np.bincount(places)[places] <= _MOST_COPIES)
    values = [_standardised(data, j, first[searched]) for j in chosen]
    # Rows that differ in a feature without noise lie too far apart to be neighbours.
    if not _probes_find_copies(
        np.stack([*values, _FAR * first_rows(kinds[searched])]), data.n_threads
    ):
        return hashes
    apart = _FAR * np.unique(kinds, return_inverse=True)[1][searched]
    rows, others = (searched[ends] for ends in _near_pairs(np.column_stack([*values, apart])))
    distinct = all_hashes[first]
    return distinct[_leaders(rows, others, len(first))[distinct.searchsorted(hashes)]]


def _standardised(data: Dataset, feature: int, rows: Rows) -> Floats:
    """Return a feature's values in these of all workers' rows. A missing value lies far off."""
    bounds = data.matrix.bins[feature].bounds
    bounds = np.where(np.isfinite(bounds), bounds, 0.0)
    bounds = bounds / np.abs(bounds).max()
    values = (bounds - bounds.mean()) / bounds.std()
    bins = data.communicator.concatenate(data.matrix.column(feature)[data.training_rows])
    return np.concatenate([[-_FAR], values, values[-1:]]).take(bins.take(rows))


def _probes_find_copies(points: Floats, n_threads: int) -> bool:
    """Tell whether enough of the first points have a near copy. Each column is a point.

    The points are in the order of their hashes, so the first ones are a random sample.
    """
    (nearest, farthest), n_probes = _limits(len(points)), min(_PROBES, points.shape[1])
    distances = nearest_distances(points, n_probes, _MOST_COPIES + 1, farthest, n_threads)
    return int(np.count_nonzero(_count_near(distances.clip(nearest)))) >= _FEWEST_FOUND


def _near_pairs(points: Floats) -> tuple[Rows, Rows]:
    """Pair each point with the neighbours that a gap parts from all other points."""
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    nearest, farthest = _limits(points.shape[1])
    distances, others = tree.query(points, _MOST_COPIES + 1, 1.0, 2, farthest)
    n_near = _count_near(distances.clip(nearest, farthest))
    rows, rank = np.nonzero(np.arange(_MOST_COPIES) < n_near[:, None])
    return rows, others[rows, rank + 1]


def _limits(n_dimensions: int) -> tuple[float, float]:
    """Return the least and the greatest distance that are told apart. One dimension is the kind."""
    return _NEAREST * math.sqrt(n_dimensions - 1), _FARTHEST * math.sqrt(n_dimensions - 1)


def _count_near(distances: Floats) -> NDArray[np.int64]:
    """Count each point's neighbours before the first gap. Its first distance is to itself."""
    return (distances[:, 1:] >= _GAP * distances[:, :-1]).argmax(axis=1)


def _leaders(rows: Rows, others: Rows, n_points: int) -> Rows:
    """Return, for each point, the first one that a chain of these pairs links it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(rows)), (rows, others)), (n_points, n_points))
    components = connected_components(links, directed=False)[1]
    return first_rows(components.astype(np.uint64))
