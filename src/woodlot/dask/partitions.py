"""Dask collections as a list of partitions, each of which is `fit`'s arguments for its rows."""

from functools import partial
from threading import Lock
from typing import Any, get_args

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np

from woodlot.dataset.arguments import FitArguments
from woodlot.model.ensemble import RowArgument

PLANNING = Lock()
"""A lock for building Dask's expressions, which only one thread at a time may do.

Its settings belong to the whole process. On Python 3.11 each of its cached properties also has one
lock for all instances, and two threads can take those in opposite orders.
"""


def split(X: Any, y: Any, **others: Any) -> list[Any]:
    """Return a delayed `FitArguments` for each partition. Row arguments may be column names."""
    given = {title: value for title, value in ({"y": y} | others).items() if value is not None}
    names = {t: v for t, v in given.items() if isinstance(v, str) and t in get_args(RowArgument)}
    vectors = {title: value for title, value in given.items() if title not in names}
    arguments = partial(_together, names, tuple(vectors))
    # Tuning joins small files, and differently for each choice of columns.
    with PLANNING, dask.config.set({"optimization.tune.active": False}):
        X = by_rows(X)
        collections = [X, *(cut_like(X, vector, title) for title, vector in vectors.items())]
        if any(isinstance(collection, da.Array) for collection in collections):
            # Optimised apart, each would read for itself what they have in common.
            pieces = (np.ravel(c.to_delayed(optimize_graph=False)) for c in collections)
            return [dask.delayed(arguments)(*parts) for parts in zip(*pieces, strict=True)]
        together = dd.map_partitions(
            arguments,
            *collections,
            meta=(None, object),
            enforce_metadata=False,
            clear_divisions=True,
        )
        return list(together.to_delayed())


def by_rows(X: Any) -> Any:
    """Return X with whole rows in each partition."""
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


def cut_like(X: Any, vector: Any, title: str) -> Any:
    if not isinstance(vector, da.Array | dd.Series | dd.DataFrame):
        raise TypeError(f"{title} must be a Dask series or array, not {type(vector).__name__}.")
    if isinstance(vector, da.Array) and vector.ndim == 2:
        vector = by_rows(vector)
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


def _together(names: dict[str, str], titles: tuple[str, ...], X: Any, *parts: Any) -> FitArguments:
    vectors = dict(zip(titles, parts, strict=True))
    return FitArguments(X, vectors.pop("y", None), **names, **vectors)
