"""Finding rows that may be copies of others, as a bad join or oversampling makes them.

A table cannot say whether such rows will recur. So a model learns from them as from any other rows,
and only trial models hold them out together. docs/validation.md has the rule and its reasons.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.alike_rows import first_rows
from woodlot.data.schema import TINY_TABLE
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.groups import Groups
from woodlot.dataset.splitting.near_copies import with_near_copies_merged

Hashes = NDArray[np.uint64]

_MOST_EXPECTED = 0.5
"""A row that chance alone would give more twins than this is sure to recur, and is no copy."""
_AGREEMENT = 0.7, 0.9
"""The range of Cohen's kappa of the twins' targets through which more twins count as copies."""
_LEAST_SHARE = 0.03
"""The least share of the rows, or of a class's, at which surplus copies move a score."""
_LEAST_SHARE_WITHOUT_LABEL = 0.2
_KINDS_OF_LABEL = "datetime", "category"
_LABELS_AT_AN_END = 3
"""The number of date or category columns that are tried at each end of a wide table."""
_FEWEST = 10
_TARGET_STEP = 0.15
"""Numbers agree if they round to the same multiple of this many standard deviations."""
_SAMPLE = 30_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find_copies(data: Dataset) -> Groups | None:
    """Group the training rows that may be copies, or return None if there are too few to matter.

    Twins are rows with the same features, or nearly. They are always grouped by their features
    alone. Their targets only decide whether the table's twins look like copies at all.
    """
    matrix, rows = data.matrix, data.training_rows
    features = [
        j
        for j, feature in enumerate(matrix.features)
        if not (feature.is_derived or matrix.schema.columns[feature.column].is_identifier)
    ]
    if data.n_training <= TINY_TABLE or data.targets.groups is not None or not features:
        return None
    hashes = matrix.row_hashes(features, data.n_threads)[rows]
    merged = with_near_copies_merged(data, features, hashes)
    if copies := _copies_among(data, features, merged, _LEAST_SHARE):
        return copies
    # A table that was loaded twice may say when, or from which file.
    columns = matrix.schema.columns
    labels = [j for j in features if columns[matrix.features[j].column].kind in _KINDS_OF_LABEL]
    if len(labels) > 2 * _LABELS_AT_AN_END:
        labels = labels[:_LABELS_AT_AN_END] + labels[-_LABELS_AT_AN_END:]
    for label in labels:
        others = [j for j in features if j != label]
        without = hashes - matrix.row_hashes([label], data.n_threads)[rows]
        if copies := _copies_among(data, others, without, _LEAST_SHARE_WITHOUT_LABEL):
            return copies
    return None


def _copies_among(
    data: Dataset, features: list[int], hashes: Hashes, least_share: float
) -> Groups | None:
    """Group the rows by their hashes of these features, where those look like copies."""
    # Rows are sampled by their hash, so that each comes with all of its twins.
    most = np.uint64((2**64 - 1) // math.ceil(data.n_training / _SAMPLE))
    sample, gathered = np.flatnonzero(hashes <= most), data.communicator.concatenate
    sampled_hashes, targets = gathered(hashes[sample]), data.gather_targets(sample)
    labels = targets.y if data.n_classes else np.zeros(len(targets), np.int32)
    if not _has_many_repeats(sampled_hashes, labels, least_share):
        return None

    n_expected = np.exp(_log_chances(data, features)) * data.n_training
    sampled_expected = gathered(n_expected[sample])
    is_rare = sampled_expected < _MOST_EXPECTED
    share = _share_of_copies(sampled_hashes[is_rare], targets.y[is_rare], sampled_expected[is_rare])
    places = data.communicator.first_row + np.arange(len(hashes), dtype=np.uint64)
    is_copy = (n_expected < _MOST_EXPECTED) & (_mixed(hashes) / 2.0**64 < share)
    keys = np.where(is_copy, hashes, _mixed(places))
    if not _has_many_repeats(gathered(keys[sample]), labels, least_share):
        return None
    return Groups.of_keys(keys.view(np.int64), data)


def _has_many_repeats(keys: Hashes, labels: NDArray[np.int32], least_share: float) -> bool:
    """Tell whether enough rows of some class repeat the key of an earlier row."""
    is_repeat = first_rows(keys) < np.arange(len(keys))
    fewest = np.maximum(_FEWEST, least_share * np.bincount(labels))
    return bool(np.any(np.bincount(labels, is_repeat) >= fewest))


def _share_of_copies(hashes: Hashes, y: NDArray[Any], n_expected: Floats) -> float:
    """Estimate what share of these rows' twins are copies.

    Copies are more common than chance explains, and they share their target.
    """
    _, twins, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    has_twins = sizes > 1
    if not has_twins.any():
        return 0.0
    beyond_chance = 1 + np.expm1(-n_expected).sum() / sizes[has_twins].sum()

    if y.dtype.kind == "f":
        y = np.round(y / (_TARGET_STEP * np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1.0)))
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    cells, counts = np.unique(twins * len(y) + values, return_counts=True)
    agreeing_pairs = np.bincount(cells // len(y), counts * (counts - 1))[has_twins]
    disagreement = 1 - np.mean(agreeing_pairs / (sizes * (sizes - 1))[has_twins])
    by_chance = 1 - np.sum((np.bincount(values) / len(y)) ** 2)
    kappa = 1 - disagreement / by_chance if by_chance else 0.0
    return float(beyond_chance * np.interp(kappa, _AGREEMENT, (0, 1)))


def _log_chances(data: Dataset, features: list[int]) -> Floats:
    """Return the log probability of each row's bins, if the features were independent."""
    total = _log_chances_of_entries(data)
    for j in features:
        if j >= data.matrix.n_sparse:
            bins = data.matrix.column(j)[data.training_rows]
            size = int(data.communicator.max(bins.max(initial=0))) + 1
            counts = data.communicator.sum(np.bincount(bins, minlength=size))
            total += np.log(np.maximum(counts, 1) / data.n_training)[bins]
    return total


def _log_chances_of_entries(data: Dataset) -> Floats:
    """Return the part of that probability that comes from the sparse columns."""
    n_rows, n_features = data.training_rows.stop, data.matrix.n_sparse
    if not n_features:
        return np.zeros(n_rows)
    starts, rows, bins, _ = data.matrix.entries(range(n_features))
    trains = rows < n_rows
    features = np.repeat(np.arange(n_features), np.diff(starts))[trains]
    _, cells, counts = np.unique(features << 16 | bins[trains], False, True, True)
    in_default = np.maximum(n_rows - np.bincount(features, minlength=n_features), 1)
    changes = np.log(counts[cells] / in_default[features])
    total: Floats = np.log(in_default / n_rows).sum() + np.zeros(n_rows)
    return total + np.bincount(rows[trains], changes, n_rows)


def _mixed(hashes: Hashes) -> Hashes:
    mixed = (hashes + _MIXER) * _MIXER
    mixed ^= mixed >> np.uint64(32)
    return mixed * _MIXER
