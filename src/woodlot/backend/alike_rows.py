"""Finding the rows that are equal, or near each other."""

import numpy as np

from woodlot import _core
from woodlot._core import first_rows
from woodlot.arrays import Floats

__all__ = ["first_rows"]


def nearest_distances(
    points: Floats, n_probes: int, n_nearest: int, farthest: float, n_threads: int
) -> Floats:
    """Return a row for each of the first points, of the distances to its nearest points.

    `points` has a row for each dimension. A point's nearest is itself, and no distance is more
    than `farthest`.
    """
    narrow = np.ascontiguousarray(points, np.float32)
    distances = _core.nearest_distances(narrow, n_probes, n_nearest, farthest, n_threads)
    return distances.reshape(n_probes, n_nearest)
