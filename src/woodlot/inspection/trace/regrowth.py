"""Whether a round that is grown again is the one that the model holds."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.growing import pack
from woodlot.model.ensemble import Model
from woodlot.model.trees import Trees
from woodlot.training.plan import Round


def check_round(model: Model, index: int, round_: Round | None, share: float = 1.0) -> Round:
    """None stands for a training that ended before this round."""
    if round_ is None or not _is_as_stored(model, index, round_, round_.weight * share):
        raise ValueError(
            f"Round {index + 1} grows differently now from the model's own, so its training "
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
        own = model.fold_models[position // step]
        again = _tree_arrays(pack([tree], [weight], own.features), 0, own.is_category)
        stored = _tree_arrays(own.trees, index * step + position % step, own.is_category)
        if len(again) != len(stored) or not all(map(np.array_equal, again, stored)):
            return False
    return True


def _tree_arrays(trees: Trees, tree: int, is_category: NDArray[np.bool_]) -> list[NDArray[Any]]:
    """All that decides a tree's answers, wherever among others it is stored."""
    splits = trees.splits_of(tree)
    of_categories = is_category[trees.feature[splits]]
    return [
        *(array[splits] for array in (trees.feature, trees.children, trees.missing_left)),
        trees.threshold[splits][~of_categories],
        trees.values[trees.value_row[trees.leaves_of(tree)]],
        trees.weight[tree],
        *map(trees.categories_of, (splits.start + np.flatnonzero(of_categories)).tolist()),
    ]
