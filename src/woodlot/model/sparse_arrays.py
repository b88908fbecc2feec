"""A table that is mostly zeros, as the leaves of many classes are, stored as its other cells."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SPARSITY = 1024
"""The most cells that a table may have for each that is stored."""
NONZERO = ".nonzero"
_SHAPE, _POSITIONS = ".shape", ".positions"
_LEAST_SPARSITY = 16

Arrays = dict[str, NDArray[Any]]


def with_sparse_tables(arrays: Arrays) -> Arrays:
    stored: Arrays = {}
    for name, array in arrays.items():
        if array.ndim == 2 and array.dtype == np.float64:
            bits = array.reshape(-1).view(np.int64)  # so that -0.0 keeps its sign
            n_kept = np.count_nonzero(bits)
            if 0 < _LEAST_SPARSITY * n_kept <= array.size <= MAX_SPARSITY * n_kept:
                positions = np.flatnonzero(bits)
                stored[name + _SHAPE] = np.array(array.shape, np.int64)
                stored[name + _POSITIONS] = positions
                stored[name + NONZERO] = array.take(positions)
                continue
        stored[name] = array
    return stored


def with_dense_tables(stored: Arrays, most_bytes: int) -> Arrays:
    """Unpack the sparse tables. Raise ValueError if one is invalid or they exceed `most_bytes`."""
    arrays = dict(stored)
    for name in [key.removesuffix(NONZERO) for key in stored if key.endswith(NONZERO)]:
        shape, positions, nonzero = (
            arrays.pop(name + part, np.empty((0, 0))) for part in (_SHAPE, _POSITIONS, NONZERO)
        )
        if not (
            shape.dtype == positions.dtype == np.int64
            and nonzero.dtype == np.float64
            and (shape.shape, positions.shape) == ((2,), nonzero.shape)
            and shape.min() > 0
            and 0
            <= positions.min(initial=0)
            <= positions.max(initial=0)
            < math.prod(shape.tolist())
        ):
            raise ValueError(f"the sparse array {name!r:.80} is not valid")
        most_bytes -= 8 * math.prod(shape.tolist())
        if most_bytes < 0:
            raise ValueError(f"the sparse array {name!r:.80} is too large for a file of this size")
        arrays[name] = np.zeros(shape.tolist())
        arrays[name].put(positions, nonzero)
        arrays[name].flags.writeable = False
    return arrays
