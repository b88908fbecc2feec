"""One tree of an ensemble, cut out as a model by itself."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.model.ensemble import FoldModel, Model
from woodlot.model.trees import Trees
from woodlot.tasks import MULTIOUTPUT, REGRESSION
from woodlot.tasks.target_values import NO_CLASSES


def model_of_tree(model: Model, number: int) -> Model:
    whole = model.fold_models[0]
    tree = _one_tree(whole.trees, number, whole.is_category)
    width, changes = tree.values.shape[1], dict[str, Any]()
    if model.family == "boosting":
        task = REGRESSION if width == 1 else MULTIOUTPUT
        changes = {"task": task, "classes": NO_CLASSES, "prior": np.zeros(width)}
        changes |= {"target_name": None, "target_columns": ()}
    elif model.family == "forest" and model.classes.size:
        # As in scikit-learn, a forest's trees know the classes only by their positions.
        changes = {"classes": np.arange(len(model.classes), dtype=np.float64)}
    elif ("tree", "mean", "identity") not in model.task.forms and not model.classes.size:
        changes = {"task": REGRESSION, "treatments": ()}
    return replace(
        model,
        family="tree",
        fold_models=(FoldModel(whole.features, tree, np.zeros(width)),),
        combine="mean",
        link="identity",
        trees_per_round=1,
        trend=None,
        calibration=None,
        row_arguments={k: column for k, column in model.row_arguments.items() if k != "offset"},
        fingerprint=None,
        measures={},
        intervals=(),
        updated_at=(),
        **changes,
    )


def _one_tree(trees: Trees, number: int, is_category: NDArray[np.bool_]) -> Trees:
    """Return one tree with a weight of 1, without the other trees' values and category sets."""
    tree = trees.between(number, number + 1)
    lowest, highest = tree.value_row.min(), tree.value_row.max()
    on_sets = is_category[tree.feature]
    first_set = int(tree.threshold[on_sets][0]) if on_sets.any() else 0
    starts = tree.set_start[first_set : first_set + on_sets.sum() + 1]
    return replace(
        tree,
        output=np.zeros(1, np.int32),
        weight=np.ones(1),
        threshold=tree.threshold - first_set * on_sets if first_set else tree.threshold,
        value_row=tree.value_row - lowest,
        deviation=tree.deviation[:0],
        values=tree.values[lowest : highest + 1],
        set_start=starts - starts[0],
        set_categories=tree.set_categories[starts[0] : starts[-1]],
    )
