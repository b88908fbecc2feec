"""Dask collections as a list of partitions, each of which is its X, y and weights together."""

from __future__ import annotations

from threading import Lock
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np

PLANNING = Lock()
"""Held while Dask's expressions are built, which only one thread at a time may do.

Its settings belong to the whole process. On Python 3.11 each of its cached properties also has one
lock for all instances, and two threads can take those in opposite orders.
"""


def split(X: Any, y: Any, sample_weight: Any = None) -> list[Any]:
    """A delayed `(X, y, weights)` for each partition."""
    vectors = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    # Tuning joins small files, and differently for each choice of columns.
    with PLANNING, dask.config.set({"optimization.tune.active": False}):
        X = by_rows(X)
        collections = [X, *(_cut_like(X, vector, title) for title, vector in vectors.items())]
        if any(isinstance(collection, da.Array) for collection in collections):
            # Optimised apart, each would read for itself what they have in common.
            pieces = (np.ravel(c.to_delayed(optimize_graph=False)) for c in collections)
            return [dask.delayed(_together)(*own) for own in zip(*pieces, strict=True)]
        together = dd.map_partitions(
            _together,
            *collections,
            meta=(None, object),
            enforce_metadata=False,
            clear_divisions=True,
        )
        return list(together.to_delayed())


def by_rows(X: Any) -> Any:
    """X, with whole rows in each partition."""
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask data frame or array, not {type(X).__name__}. For a table that is "
            "in memory, use the estimator's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _cut_like(X: Any, vector: Any, title: str) -> Any:
    if not isinstance(vector, da.Array | dd.Series | dd.DataFrame):
        raise TypeError(f"{title} must be a Dask series or array, not {type(vector).__name__}.")
    if isinstance(X, da.Array) and isinstance(vector, da.Array):
        n_rows, n_values = X.shape[0], vector.shape[0]
        if n_rows == n_values:
            vector = vector.rechunk((X.chunks[0], *vector.shape[1:]))
        elif not np.isnan(n_rows + n_values):
            raise ValueError(f"X has {n_rows:,} rows but {title} has {n_values:,}.")
    if vector.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions:,} partitions but {title} has {vector.npartitions:,}. Take "
            "both from one Dask collection, so that their rows are divided alike."
        )
    return vector


def _together(X: Any, y: Any, weights: Any = None) -> tuple[Any, Any, Any]:
    return X, y, weights
