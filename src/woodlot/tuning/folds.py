"""Dividing the rows into boosting's folds, and giving each fold model its features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from woodlot.algorithms.boosting import BoostingSettings, Folds
from woodlot.algorithms.rounds import WarmStart
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.encoding.target_encoding import encode_targets
from woodlot.dataset.encoding.word_encoding import encode_words
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import ENCODING_FOLDS, CopyTrials, KFold, Split, Splitter
from woodlot.dataset.splitting.time_features import LeftOut
from woodlot.objectives.objective import Objective
from woodlot.tuning.trend import fit_trends, with_trend_as_offset

_GROUPS_HELD_OUT = 2_000
"""Copy trials are added, up to five, until they hold out this many distinct rows between them."""


@dataclass(frozen=True, kw_only=True)
class FoldSettings:
    splitter: Splitter | None
    """The splitter, or None if there is neither validation nor target encoding."""
    max_bins: int = 255
    encoded: frozenset[int] = frozenset()
    """The columns that also get target encoding."""
    encodes_words: bool = False
    """True if each text column also gets a linear score of its words."""
    checks_copies: bool = False
    starts_at_zero: bool = False
    trend_column: int | None = None
    """The column of the time, if each fold model starts from a straight line in it."""
    keeps_one_model: bool = False
    """True if several fold models are only trials, beside one of all the rows that is kept."""


def make_folds(
    folding: FoldSettings,
    boosting: BoostingSettings,
    data: Dataset,
    earlier: WarmStart | None = None,
    left_out: Sequence[LeftOut] = (LeftOut(),),
) -> Folds:
    """Split and encode the rows.

    Each set of features that is `left_out` gets a fold model, and any trial models take turns.
    """
    objective = boosting.objective
    base = earlier.model.fold_models[0].base if earlier else objective.first_score(data)
    if folding.starts_at_zero and not earlier:
        base = np.zeros_like(base)
    key = key_for(boosting.seed, Purpose.FOLDS)
    splits = folding.splitter.split(data, key) if folding.splitter else []
    if folding.checks_copies and (copies := find_copies(data)):
        n_trials = min(len(splits), math.ceil(5 * _GROUPS_HELD_OUT / copies.n_groups))
        splits += CopyTrials(copies, 5, n_trials).split(data, key)
    if folding.keeps_one_model and sum(not split.is_trial for split in splits) > 1:
        trials = [replace(split, is_trial=True) for split in splits]
        splits = KFold(ENCODING_FOLDS, 0).split(data, key) + trials
    splits = splits[:1] * (len(left_out) - 1) + splits

    trends = []
    if earlier and earlier.model.trend:
        trends = [earlier.model.trend] * max(1, len(splits))
    elif folding.trend_column is not None:
        trends = fit_trends(objective, data, folding.trend_column, base, splits)
    if trends and splits:
        # An encoding is then of what the fold model's own line leaves, and so does not drift.
        matrices = [
            _encode(folding, objective, with_trend_as_offset(data, trend), base, [split])[0]
            for split, trend in zip(splits, trends, strict=True)
        ]
    else:
        matrices = _encode(folding, objective, data, base, splits)
    matrices = [choice.applied_to(matrix) for matrix, choice in zip(matrices, cycle(left_out))]
    return Folds(data, data, base, splits, matrices, earlier, trends=trends)


def _encode(
    folding: FoldSettings, objective: Objective, data: Dataset, base: Floats, splits: list[Split]
) -> list[BinMatrix]:
    """Return each split's matrix, with the encodings that it learns from its training rows."""
    matrices = [data.matrix] * max(1, len(splits))
    if folding.encoded or folding.encodes_words:
        start = objective.first_predictions(data, data.targets.plus_offset(base[None]))
    if folding.encoded:
        matrices = list(encode_targets(data, folding.encoded, splits, folding.max_bins, start))
    if folding.encodes_words:
        matrices = list(encode_words(data, matrices, splits, folding.max_bins, start))
    return matrices
