"""Finding copies of a row that have had a little noise added to their numbers.

Such copies are told from ordinary neighbours by a gap: they lie several times nearer to each other
than to any other row.
"""

import math

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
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
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    def hashes_of(some: list[int]) -> Hashes:
        return data.communicator.concatenate(matrix.row_hashes(some)[data.training_rows])

    distinct, first = np.unique(data.communicator.concatenate(hashes), return_index=True)
    chosen = sorted(noisy, key=lambda j: -len(matrix.bins[j].bounds))[:_MOST_FEATURES]
    kinds = hashes_of(sorted(set(features) - set(noisy)))[first]
    # Many rows at one point, as where most cells are zero, are no copies and are slow to search.
    _, places, sizes = np.unique(kinds + hashes_of(chosen)[first], False, True, True)
    searched = np.flatnonzero(sizes[places] <= _MOST_COPIES)
    if not len(searched):
        return hashes
    # Rows that differ in a feature without noise lie too far apart to be neighbours.
    apart = _FAR * np.unique(kinds, return_inverse=True)[1]
    points = np.column_stack([*(_standardised(data, j)[first] for j in chosen), apart])
    rows, others = (searched[ends] for ends in _near_pairs(points[searched]))
    if not len(rows):
        return hashes
    links = coo_array((np.ones(len(rows)), (rows, others)), (len(first), len(first)))
    components = connected_components(links, directed=False)[1]
    leaders = np.unique(components, return_index=True)[1]
    return distinct[leaders[components[distinct.searchsorted(hashes)]]]


def _standardised(data: Dataset, feature: int) -> Floats:
    """Return a feature's values in all workers' rows. A missing value lies far from the rest."""
    bounds = np.nan_to_num(data.matrix.bins[feature].bounds, posinf=0.0, neginf=0.0)
    bounds = bounds / np.abs(bounds).max()
    values = (bounds - bounds.mean()) / bounds.std()
    bins = data.matrix.column(feature)[data.training_rows].astype(np.int64)
    return np.concatenate([[-_FAR], values, values[-1:]])[data.communicator.concatenate(bins)]


def _near_pairs(points: Floats) -> tuple[Rows, Rows]:
    """Pair each point with the neighbours that a gap parts from all other points."""
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    nearest, farthest = (limit * math.sqrt(points.shape[1] - 1) for limit in (_NEAREST, _FARTHEST))

    def pairs_of(rows: Rows) -> tuple[Rows, Rows]:
        # A point's first neighbour is itself.
        distances, others = tree.query(points[rows], _MOST_COPIES + 1, 1.0, 2, farthest)
        distances = distances.clip(nearest, farthest)
        n_near = (distances[:, 1:] >= _GAP * distances[:, :-1]).argmax(axis=1)
        at, rank = np.nonzero(np.arange(_MOST_COPIES) < n_near[:, None])
        return rows[at], others[at, rank + 1]

    # The points are in the order of their hashes, so the first ones are a random sample.
    found = pairs_of(np.arange(min(_PROBES, len(points))))[0]
    if len(np.unique(found)) < _FEWEST_FOUND:
        return found[:0], found[:0]
    return pairs_of(np.arange(len(points)))
