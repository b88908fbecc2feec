"""The user's `cv`, as the rows of each split."""

import warnings
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Mask, Rows
from woodlot.data.reading.source import count_rows
from woodlot.data.targets.row_arguments import column_or_array, read_groups, read_time
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.splitting.splitters import GivenSplits

MAX_FOLDS = 100


def given_splits(cv: Any, given: FitArguments, kept: Rows | None) -> GivenSplits:
    """Check `cv` and list its rows. `kept` has the rows of positive weight, if any were dropped."""
    n_rows, pairs = count_rows(given.X), cv
    if hasattr(cv, "split"):
        groups = None if given.groups is None else column_or_array(given.X, given.groups, "groups")
        with warnings.catch_warnings():
            # The splits are checked against the groups below.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            arrays = (None if part is None else np.asarray(part) for part in (given.y, groups))
            pairs = list(islice(cv.split(given.X, *arrays), MAX_FOLDS + 1))
    if not 1 <= len(pairs) <= MAX_FOLDS:
        advice = "" if len(pairs) else " A generator serves only one fit, so pass a list."
        raise ValueError(f"cv must give from 1 to {MAX_FOLDS} splits.{advice}")

    keys = None if given.groups is None else read_groups(given.X, given.groups)
    time = None if given.time is None else read_time(given.X, given.time)
    splits = []
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(
                f"Split {number} of cv is not a pair of (train, validation) positions."
            )
        train, validation = (_marked(rows, n_rows, number) for rows in pair)
        if (both := train & validation).any():
            raise ValueError(
                f"Split {number} of cv both trains and validates on row {both.argmax()}."
            )
        if keys is not None:
            _check_groups(keys, train, validation, number)
        if time is not None:
            _check_time(time, train, validation, number)
        if kept is not None:
            train, validation = train[kept], validation[kept]
        if not (train.any() and validation.any()):
            raise ValueError(
                f"Split {number} of cv has no rows to {'validate' if train.any() else 'train'} on."
            )
        splits.append((np.flatnonzero(train), np.flatnonzero(validation)))
    return GivenSplits(splits)


def _check_groups(keys: NDArray[np.int64], train: Mask, validation: Mask, number: int) -> None:
    if (shared := validation & np.isin(keys, keys[train])).any():
        raise ValueError(
            f"Split {number} of cv validates on row {shared.argmax()}, and trains on other rows of "
            "its group. Use a splitter that keeps groups whole, such as GroupKFold, or leave out "
            "cv or groups."
        )


def _check_time(time: Floats, train: Mask, validation: Mask, number: int) -> None:
    """Refuse a split that trains on later rows. Rows of the same time may lie on both sides."""
    if (earlier := validation & (time < time.max(initial=-np.inf, where=train))).any():
        raise ValueError(
            f"Split {number} of cv validates on row {earlier.argmax()}, and trains on rows of a "
            "later time. Sort the table by time for a splitter such as TimeSeriesSplit, or leave "
            "out cv or time."
        )


def _marked(positions: Any, n_rows: int, number: int) -> Mask:
    rows = np.asarray(positions)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return rows
    if rows.ndim != 1 or (
        rows.size and not (rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < n_rows)
    ):
        raise ValueError(
            f"Split {number} of cv must hold positions of rows, from 0 to {n_rows - 1:,}."
        )
    return np.bincount(rows.astype(np.int64), minlength=n_rows) > 0
