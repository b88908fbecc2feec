"""A model as a Treelite checkpoint, and its self-check in Treelite's own predictor."""

from typing import Any

import numpy as np
import treelite
from numpy.typing import NDArray
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.column import Column
from woodlot.io.exporting.check_values import UNSEEN, goes_right, read
from woodlot.io.exporting.memory import require_memory
from woodlot.io.exporting.portable_types import beyond_ties, plain_labels
from woodlot.io.exporting.self_check import SelfCheck
from woodlot.model.ensemble import FoldModel, Model

_LEAF, _ON_NUMBER, _ON_SET = 0, 1, 2
_AT_MOST = 3
_LARGEST_CATEGORY = 2**31 - 1
_COPIES = 4
"""The number of copies of the model that are in memory while it is serialised."""
_SOFTMAX_ROUNDING = 1e-6
"""The tolerance for Treelite's softmax, which it computes in float32."""
_POSTPROCESSORS = {
    "identity": "identity",
    "exp": "exponential",
    "logistic": "sigmoid",
    "sigmoid": "sigmoid",
    "softmax": "softmax",
    "softmax_of_twice": "softmax",
}


def checked_bytes(predictor: Predictor) -> bytes:
    if reason := _obstacle(predictor.model):
        raise ValueError(f"Treelite cannot express this model: {reason}. Export it as .onnx.")
    require_memory(_COPIES * estimated_bytes(predictor.model))
    contents: bytes = build(predictor.model).serialize_bytes()
    check(contents, predictor)
    return contents


def estimated_bytes(model: Model) -> int:
    """Estimate the file's size, without its sets of categories."""
    trees = [fold_model.trees for fold_model in model.fold_models]
    return sum(len(group.cover) * (140 + 8 * group.values.shape[1]) for group in trees)


def _obstacle(model: Model) -> str | None:
    if model.link == "sorted":
        return "it cannot sort its outputs, which is what keeps several quantiles from crossing"
    if model.calibration_of_shares:
        return "it cannot take the logarithm of a mean, as a calibrated forest or tree does"
    if model.trend:
        return "it holds only trees, and the model has a trend"
    if model.has_offset:
        return "it has no input for an offset, and the model was fitted with one"
    if model.combine not in ("sum", "mean"):
        combine = model.combine.replace("_", " ")
        return f"it only adds or averages trees, and the model takes their {combine}"
    for fold_model in model.fold_models:
        for k in np.unique(fold_model.trees.feature):
            feature = fold_model.features[k]
            column = model.schema.columns[feature.column]
            if feature.reading not in ("number", "category", "lookup"):
                return f"it has no calendar, and the trees split on {feature.name(model.schema)!r}"
            for category in column.categories:
                if not _is_treelite_category(category):
                    return (
                        f"its categories are whole numbers from 0 to {_LARGEST_CATEGORY:,}, and "
                        f"column {column.name!r} has the category {category!r:.60}"
                    )
    return None


def _is_treelite_category(category: object) -> bool:
    return isinstance(category, int) and 0 <= category <= _LARGEST_CATEGORY


def build(model: Model) -> treelite.Model:
    """Convert a model. Treelite's builder is slow, so it makes bare trees that are then filled."""
    built = _bare_model(model)
    factor = _score_factor(model) / len(model.fold_models)
    for m, fold_model in enumerate(model.fold_models):
        trees, sets = fold_model.trees, _Sets(fold_model, model)
        column_of = np.array([feature.column for feature in fold_model.features], np.int32)
        for tree in range(len(trees)):
            rows = trees.value_row[trees.leaves_of(tree)]
            values = trees.weight[tree] * trees.values[rows] * factor
            fields = _split_fields(fold_model, tree, column_of, sets) | _leaf_fields(values)
            accessor = built.get_tree_accessor(m * len(trees) + tree)
            for name, field in fields.items():
                accessor.set_field(name, field)
    return built


def _score_factor(model: Model) -> float:
    return 2.0 if model.link == "softmax_of_twice" else 1.0


def _bare_model(model: Model) -> treelite.Model:
    width = model.fold_models[0].trees.values.shape[1]
    outputs = np.concatenate([fold_model.trees.output for fold_model in model.fold_models]).tolist()
    base = np.mean([fold_model.base for fold_model in model.fold_models], axis=0) * _score_factor(
        model
    )
    attributes: dict[str, Any] = {"columns": model.schema.names}
    task = "kLearningToRank" if model.task.has_queries else "kRegressor"
    if model.n_classes:
        task = "kBinaryClf" if model.n_outputs == 1 else "kMultiClf"
    if model.classes.size:
        attributes["classes"] = plain_labels(model.classes).tolist()
    if (threshold := model.anomaly_threshold) is not None:
        attributes["threshold"] = beyond_ties(threshold)
    if model.treatments:
        attributes["treatments"] = model.treatments
    # Treelite's outputs are by target and class. A tree adds to one of them, or to all (-1).
    by_tree, zeros = outputs if width == 1 else [-1] * len(outputs), [0] * len(outputs)
    n_classes, leaf_shape, destinations = [model.n_outputs], (1, width), (zeros, by_tree)
    if model.has_several_outputs:
        n_classes, leaf_shape, destinations = [1] * model.n_outputs, (width, 1), (by_tree, zeros)
        attributes["targets"] = model.output_names
    is_shares = task == "kMultiClf" and model.link == "identity"
    builder: Any = ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=Metadata(
            num_feature=len(model.schema.columns),
            task_type=task,
            average_tree_output=model.combine == "mean",
            num_target=len(n_classes),
            num_class=n_classes,
            leaf_vector_shape=leaf_shape,
        ),
        tree_annotation=TreeAnnotation(len(outputs), *destinations),
        postprocessor=PostProcessorFunc(
            "identity_multiclass" if is_shares else _POSTPROCESSORS[model.link]
        ),
        base_scores=base.tolist(),
        attributes=attributes,
    )
    for _ in outputs:
        builder.start_tree()
        builder.start_node(0)
        builder.leaf(0.0 if width == 1 else [0.0] * width)
        builder.end_node()
        builder.end_tree()
    return builder.commit()


class _Sets:
    """The categorical splits of a fold model. Each lists the categories that unseen ones avoid."""

    def __init__(self, fold_model: FoldModel, model: Model) -> None:
        self._fold_model = fold_model
        self._categories: dict[int, tuple[NDArray[np.uint32], Floats]] = {}
        self.is_needed = np.array([feature.reading != "number" for feature in fold_model.features])
        for k in np.intersect1d(fold_model.trees.feature, np.flatnonzero(self.is_needed)).tolist():
            feature = fold_model.features[k]
            column = model.schema.columns[feature.column]
            readings = read(feature, column, np.arange(UNSEEN, len(column.categories), dtype=float))
            self._categories[k] = np.array(column.categories, np.uint32), readings

    def of(self, split: int) -> tuple[NDArray[np.uint32], bool, bool]:
        """Return a split's categories, whether they go right, and whether missing goes left."""
        categories, readings = self._categories[int(self._fold_model.trees.feature[split])]
        is_right = goes_right(self._fold_model, split, readings)
        return np.sort(categories[is_right[2:] != is_right[0]]), not is_right[0], not is_right[1]


def _split_fields(
    fold_model: FoldModel, tree: int, column_of: NDArray[np.int32], sets: _Sets
) -> dict[str, NDArray[Any]]:
    """Return one tree's arrays for Treelite. Its nodes are the splits and then the leaves."""
    trees, splits = fold_model.trees, fold_model.trees.splits_of(tree)
    n_splits, is_set = splits.stop - splits.start, sets.is_needed[trees.feature[splits]]
    children = trees.children.reshape(-1, 2)[splits]
    children = np.where(children < 0, n_splits + ~children, children)

    def by_node(by_split: Any, for_leaves: int, dtype: type) -> NDArray[Any]:
        return np.concatenate([by_split, np.full(n_splits + 1, for_leaves)]).astype(dtype)

    missing_left, sizes = trees.missing_left[splits].copy(), np.zeros(2 * n_splits + 1, np.uint64)
    listed, listed_right = [np.empty(0, np.uint32)], np.zeros(n_splits, bool)
    for split in np.flatnonzero(is_set):
        categories, listed_right[split], missing_left[split] = sets.of(splits.start + split)
        sizes[split] = len(categories)
        listed.append(categories)
    return {
        "num_nodes": np.array([2 * n_splits + 1], np.int32),
        "has_categorical_split": np.array([is_set.any()], np.uint8),
        "node_type": by_node(np.where(is_set, _ON_SET, _ON_NUMBER), _LEAF, np.int8),
        "cleft": by_node(children[:, 0], -1, np.int32),
        "cright": by_node(children[:, 1], -1, np.int32),
        "split_index": by_node(column_of[trees.feature[splits]], -1, np.int32),
        "default_left": by_node(missing_left, 0, np.uint8),
        "threshold": by_node(np.where(is_set, 0.0, trees.threshold[splits]), 0, np.float64),
        "cmp": by_node(np.where(is_set, 0, _AT_MOST), 0, np.int8),
        "category_list_right_child": by_node(listed_right, 0, np.uint8),
        "category_list": np.concatenate(listed),
        "category_list_begin": np.cumsum(sizes) - sizes,
        "category_list_end": np.cumsum(sizes),
    }


def _leaf_fields(values: Floats) -> dict[str, NDArray[Any]]:
    n_leaves, width = values.shape
    numbers, sizes = np.zeros(2 * n_leaves - 1), np.zeros(2 * n_leaves - 1, np.uint64)
    if width == 1:
        numbers[-n_leaves:] = values[:, 0]
    else:
        sizes[-n_leaves:] = width
    return {
        "leaf_value": numbers,
        "leaf_vector": values.reshape(-1) if width > 1 else np.empty(0),
        "leaf_vector_begin": np.cumsum(sizes) - sizes,
        "leaf_vector_end": np.cumsum(sizes),
    }


def check(contents: bytes, predictor: Predictor) -> None:
    model, loaded = predictor.model, treelite.Model.deserialize_bytes(contents)
    self_check = SelfCheck(f"Treelite {treelite.__version__}", predictor)
    categories = [_as_numbers(column) for column in model.schema.columns]
    scores: list[Floats] = []
    predictions: list[Floats] = []
    for rows, _ in self_check.batches():
        pairs = zip(categories, rows, strict=True)
        matrix = np.column_stack(
            [x if codes is None else codes[x.astype(np.intp)] for codes, x in pairs]
        )
        for answers, is_raw in ((scores, True), (predictions, False)):
            found = treelite.gtil.predict(loaded, matrix, nthread=1, pred_margin=is_raw)
            answers.append(found.reshape(len(matrix), -1))
    self_check.require_close(np.concatenate(scores), self_check.scores * _score_factor(model))
    ours = self_check.predictions[:, 1:] if model.link == "logistic" else self_check.predictions
    self_check.require_close(np.concatenate(predictions), ours, _SOFTMAX_ROUNDING)


def _as_numbers(column: Column) -> Floats | None:
    """Return the number of each check value: the categories, an unseen one and a missing value."""
    if column.kind != "category":
        return None
    categories = [
        int(category) if _is_treelite_category(category) else -1 for category in column.categories
    ]
    return np.array([*categories, max(categories, default=0) + 1, np.nan])
