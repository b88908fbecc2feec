"""The ways to choose the rows that each fold model trains on, validates on, or must not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.keys import draw_below
from woodlot.data.targets.row_arguments import UnusableRole
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.groups import Groups, groups_of

TRAIN, VALIDATE, UNUSED = 0, 1, 2
"""A row's role in one fold model, as the core numbers them."""

ENCODING_FOLDS = 5
"""Target encoding needs folds even where no model is validated on one."""

_MOST_PERIODS = 20
_FEWEST_PERIODS = 3
_STARTS = 0.9, 0.5
"""The starts of the last window and of the first, as shares of the periods."""
_REACH = 0.2
"""A window's length. Errors grow with the distance ahead, so a short one would flatter."""


@dataclass(frozen=True, eq=False)
class Split:
    """The rows fall into parts, which splits may share, and each part has a role."""

    parts: NDArray[np.int32]
    """The part that each row is in, as a position in the flattened `roles`."""
    roles: NDArray[np.uint8]
    """The role of each part, by period of time (earliest first) and by fold."""
    is_trial: bool = False
    """True if the split's model only guides the training, and is dropped. Such splits come last."""
    holds_out_copies: bool = False
    """True for a trial in which no validation row has a copy among the training rows."""

    @cached_property
    def row_roles(self) -> NDArray[np.uint8]:
        return self.roles.take(self.parts)

    def visible_parts(self, part: int) -> NDArray[np.bool_]:
        """Mark the parts whose targets may go into the encoding of this part's rows."""
        (n_periods, n_folds), visible = self.roles.shape, self.roles == TRAIN
        period, fold = divmod(part, n_folds)
        if visible[period, fold]:
            if n_periods > 1:
                visible[period:] = False
            if n_folds > 1:
                visible[:, fold] = False
        return visible.ravel()

    def rows(self, role: int) -> NDArray[np.int64]:
        return np.flatnonzero(self.row_roles == role)


def roles_by_fold(data: Dataset, splits: Sequence[Split]) -> list[NDArray[np.uint8]]:
    """Return each row's role in each fold model. With no splits, one model trains on every row."""
    return [split.row_roles for split in splits] or [np.full(data.matrix.n_rows, TRAIN, np.uint8)]


class TooFewTimes(ValueError):
    """The rows' times do not fall into enough periods for windows."""


class Splitter(Protocol):
    def split(self, data: Dataset, key: int) -> list[Split]:
        """Return a split for each fold model."""


@dataclass(frozen=True)
class KFold:
    """Random folds, which keep a group together and share out each class.

    The first `n_validated` each validate one model. With none, one model trains on them all, and
    is validated on the user's validation set if there is one.
    """

    n_folds: int
    n_validated: int

    def split(self, data: Dataset, key: int) -> list[Split]:
        # A row's target encoding comes from the other training parts, so one would not do.
        n_parts = self.n_folds * (3 if self.n_folds == 2 else 1)
        parts = np.full(data.matrix.n_rows, n_parts, np.int32)
        parts[data.training_rows] = _folds(data, n_parts, key, self.n_validated)
        roles = np.full((max(1, self.n_validated), 1, n_parts + 1), TRAIN, np.uint8)
        roles[:, :, -1] = VALIDATE if data.n_validation else UNUSED
        for fold in range(self.n_validated):
            roles[fold, :, fold : n_parts : self.n_folds] = VALIDATE
        return [Split(parts, fold_roles) for fold_roles in roles]


@dataclass(frozen=True)
class TimeWindows:
    """Windows of later rows, each of which validates a trial model of the rows before it.

    With groups, a window also has only one fold of them, and its model the others.
    """

    n_windows: int
    refits: bool = True
    """True if a model of all the rows is trained too, which is the one that is kept."""

    def split(self, data: Dataset, key: int) -> list[Split]:
        periods, n_periods = periods_of(data)
        n_folds, folds = 1, np.zeros(len(periods), np.int32)
        if data.targets.groups is not None:
            n_folds, folds = ENCODING_FOLDS, _folds(data, ENCODING_FOLDS, key, self.n_windows)
        # The user's validation set is one more period.
        parts = np.full(data.matrix.n_rows, n_periods * n_folds, np.int32)
        parts[data.training_rows] = periods * n_folds + folds
        unused = np.full((n_periods + 1, n_folds), UNUSED, np.uint8)
        whole = unused.copy()
        whole[:-1] = TRAIN
        if data.n_validation and not self.n_windows:
            whole[-1] = VALIDATE

        splits = [Split(parts, whole)]
        counts = data.totals(parts, unused.size).reshape(unused.shape)
        reach = max(1, round(_REACH * n_periods))
        for window, share in enumerate(np.linspace(*_STARTS, self.n_windows)):
            start, fold = min(max(1, round(share * n_periods)), n_periods - 1), window % n_folds
            roles = unused.copy()
            roles[:start] = TRAIN
            if n_folds > 1:
                roles[:, fold] = UNUSED
            roles[start : min(start + reach, n_periods), fold] = VALIDATE
            if counts[roles == TRAIN].any() and counts[roles == VALIDATE].any():
                splits.append(Split(parts, roles, self.refits))
        if self.n_windows and len(splits) == 1:
            raise UnusableRole(
                "There are too few groups to validate on later rows of other groups.", "groups"
            )
        return splits if self.refits else splits[1:]


@dataclass(frozen=True)
class WindowsOrFolds:
    """Windows for a batch that updates a model, or random folds if it is of one or two times."""

    windows: TimeWindows
    folds: KFold

    def split(self, data: Dataset, key: int) -> list[Split]:
        try:
            return self.windows.split(data, key)
        except TooFewTimes:
            return self.folds.split(data, key)


@dataclass(frozen=True, eq=False)
class GivenSplits:
    """The user's own training and validation rows, on one machine.

    If no model would learn from some split's validation rows, as with a series in time, the models
    are trials, and the one that is kept has the rows of all. A lone split is taken as it is.
    """

    splits: Sequence[tuple[NDArray[np.int64], NDArray[np.int64]]]

    def split(self, data: Dataset, key: int) -> list[Split]:
        folds = _folds(data, ENCODING_FOLDS, key, 0)
        trains, validations = (np.concatenate(rows) for rows in zip(*self.splits, strict=True))
        is_learnt = np.bincount(trains, minlength=len(folds)) > 0
        refits = len(self.splits) > 1 and not all(is_learnt[rows].any() for _, rows in self.splits)
        whole = [_split_of(folds, np.union1d(trains, validations), trains[:0])] if refits else []
        return whole + [replace(_split_of(folds, *pair), is_trial=refits) for pair in self.splits]


@dataclass(frozen=True, eq=False)
class CopyTrials:
    """Random folds of trial models, which hold a row out together with its copies."""

    copies: Groups
    n_folds: int
    n_validated: int

    def split(self, data: Dataset, key: int) -> list[Split]:
        n_folds = min(self.n_folds, self.copies.n_groups)
        held = _group_folds(data, self.copies, n_folds, key)[self.copies.codes]
        # Target encoding parts the copies, as it does in the models that these stand for.
        folds = _row_folds(data, ENCODING_FOLDS, key)
        splits = (
            _split_of(folds, np.flatnonzero(held != fold), np.flatnonzero(held == fold))
            for fold in range(min(n_folds, self.n_validated))
        )
        return [replace(split, is_trial=True, holds_out_copies=True) for split in splits]


def _split_of(
    folds: NDArray[np.int32], train: NDArray[np.int64], validation: NDArray[np.int64]
) -> Split:
    """Make a split of these rows, in which the training rows keep their folds for encoding."""
    parts = np.full(len(folds), ENCODING_FOLDS + 1, np.int32)
    parts[train], parts[validation] = folds[train], ENCODING_FOLDS
    return Split(parts, np.array([[TRAIN] * ENCODING_FOLDS + [VALIDATE, UNUSED]], np.uint8))


def periods_of(data: Dataset) -> tuple[NDArray[np.int32], int]:
    """Return each training row's period, and the number of periods. Equal times share a period."""
    assert data.targets.time is not None
    time, communicator = data.targets.time[data.training_rows], data.communicator
    # By the times themselves, so that the order of the rows does not matter.
    shares = np.arange(1, _MOST_PERIODS) / _MOST_PERIODS
    ends = np.unique([communicator.quantile(time, None, s, data.n_threads) for s in shares])
    last = communicator.max(time.max(initial=-np.inf))
    if last == np.inf or communicator.min(time.min(initial=np.inf)) == -np.inf:
        raise UnusableRole(
            "time holds an infinite value. Every row needs a date or a finite number.", "time"
        )
    ends = ends[ends < last]
    if len(ends) + 1 < _FEWEST_PERIODS:
        raise TooFewTimes(
            f"Validating on later rows needs at least {_FEWEST_PERIODS} different times with a "
            f"fair share of the rows, but time has {len(ends) + 1}. Leave it out, or pass cv."
        )
    return ends.searchsorted(time).astype(np.int32), len(ends) + 1


def _folds(data: Dataset, n_folds: int, key: int, n_validated: int) -> NDArray[np.int32]:
    groups = groups_of(data)
    fewest = max(2, n_validated)
    if groups is None:
        return _row_folds(data, n_folds, key)
    if n_validated and groups.n_groups < fewest:
        advice = f" Set n_folds={groups.n_groups}." if groups.n_groups > 1 else ""
        raise UnusableRole(
            f"Validating on other groups needs at least {fewest} of them, but groups has "
            f"{groups.n_groups}.{advice}",
            "groups",
        )
    return _group_folds(data, groups, min(n_folds, groups.n_groups), key)[groups.codes]


def _group_folds(data: Dataset, groups: Groups, n_folds: int, key: int) -> NDArray[np.int32]:
    """Deal the groups into folds like rows, in order of their rarest class and of their size."""
    n_groups, communicator = groups.n_groups, data.communicator
    sizes = communicator.sum(np.bincount(groups.codes, minlength=n_groups))
    rarity = np.zeros(n_groups, np.int64)
    if data.n_classes:
        ranks = np.argsort(np.argsort(-data.prior, kind="stable"))
        np.maximum.at(rarity, groups.codes, ranks[data.targets.y[data.training_rows]])
        rarity = communicator.reduce("max", rarity)
    places = np.arange(n_groups)
    order = np.lexsort([draw_below(key ^ 1, places, 2**62), -sizes, -rarity])
    folds = np.empty(n_groups, np.int32)
    folds[order] = _deal(places, n_folds, key)
    return folds


def _row_folds(data: Dataset, n_folds: int, key: int) -> NDArray[np.int32]:
    """Deal each run of `n_folds` rows of one class round the folds, starting at a random one."""
    y, communicator = data.targets.y[data.training_rows], data.communicator
    labels = y.astype(np.int16) if data.n_classes else np.zeros(len(y), np.int16)
    counts = communicator.stack(np.bincount(labels, minlength=data.n_classes or 1))
    totals, local = counts.sum(axis=0), counts[communicator.rank]
    earlier = np.cumsum(totals) - totals + counts[: communicator.rank].sum(axis=0)
    places = np.arange(len(labels)) + np.repeat(earlier - (np.cumsum(local) - local), local)
    folds = np.empty(len(labels), np.int32)
    folds[np.argsort(labels, kind="stable")] = _deal(places, n_folds, key)
    return folds


def _deal(places: NDArray[np.int64], n_folds: int, key: int) -> NDArray[np.int64]:
    return (places + draw_below(key, places // n_folds, n_folds)) % n_folds
