"""Checking that a round that is grown again equals the one that the model holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.rounds import Round
from woodlot.backend.growing import pack
from woodlot.model.ensemble import Model
from woodlot.model.short_arrays import in_32_bits
from woodlot.model.trees import Trees


def check_round(model: Model, index: int, round_: Round | None, share: float = 1.0) -> Round:
    """Return the round if it is as stored. None stands for a training that ended before it."""
    if round_ is None or not _is_as_stored(model, index, round_, round_.weight * share):
        raise ValueError(
            f"Round {index + 1} grows differently now from the one in the model, so its training "
            "cannot be traced. Its settings may have changed between warm starts, or another "
            "version of Woodlot fitted it. Fit it again to trace it."
        )
    return round_


def _is_as_stored(model: Model, index: int, round_: Round, weight: float) -> bool:
    step = model.trees_per_round
    # Any further trees are those of trial models.
    trees = round_.trees[: len(model.fold_models) * step]
    if len(trees) < len(model.fold_models) * step:
        return False
    for position, tree in enumerate(trees):
        fold_model = model.fold_models[position // step]
        is_category = fold_model.is_category
        again = _tree_arrays(pack([tree], [weight], fold_model.features), 0, is_category)
        stored = _tree_arrays(fold_model.trees, index * step + position % step, is_category)
        if len(again) != len(stored) or not all(map(np.array_equal, again, stored)):
            return False
    return True


def _tree_arrays(trees: Trees, tree: int, is_category: NDArray[np.bool_]) -> list[NDArray[Any]]:
    """Return all that decides a tree's answers, wherever among others it is stored."""
    splits = trees.splits_of(tree)
    of_categories = is_category[trees.feature[splits]]
    return [
        *(array[splits] for array in (trees.feature, trees.children, trees.missing_left)),
        trees.threshold[splits][~of_categories],
        # A compact model keeps only this much of a value.
        in_32_bits(trees.values[trees.value_row[trees.leaves_of(tree)]]),
        trees.weight[tree],
        *map(trees.categories_of, (splits.start + np.flatnonzero(of_categories)).tolist()),
    ]
