"""A model's trees as ONNX operators, from the features to the raw scores."""

from collections.abc import Mapping
from functools import reduce
from itertools import pairwise, starmap
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.numpy_helper import from_array

from woodlot.arrays import Floats
from woodlot.data.features import Feature
from woodlot.io.exporting.onnx_graph import Graph, Value
from woodlot.io.exporting.onnx_inputs import FIRST_CODE, Input
from woodlot.model.ensemble import Dispersion, FoldModel, Model
from woodlot.model.preorder import preorder
from woodlot.model.trees import Trees, in_groups

_AT_MOST, _IS_IN_SET = 0, 6
_TREES_AT_ONCE = 16
_LEAVES_AN_OPERATOR = 1 << 18
"""The leaves in one operator. To open one, onnxruntime needs far more memory than it keeps."""


def raw_scores(graph: Graph, inputs: Mapping[int, Input], model: Model) -> Value:
    """Add the trees to the graph, and return the raw scores, by row and output."""
    first = model.fold_models[0]
    n_trees = len(first.trees)
    if model.combine in ("median", "weighted_median"):
        values = first.trees.values[first.trees.value_row, 0]
        by_tree = _ensemble(graph, inputs, first, values, np.arange(n_trees), n_trees)
        if model.combine == "median":
            return _median(by_tree, n_trees)
        return _weighted_median(by_tree, first.trees.weight)
    sum_of = _sum_of_numbers if first.trees.values.shape[1] == 1 else _sum_of_vectors
    total = reduce(add, (sum_of(graph, inputs, fold_model) for fold_model in model.fold_models))
    scores = total / float(len(model.fold_models))
    if trend := model.trend:
        elapsed = inputs[trend.column].feature(Feature(trend.column, "number")) - trend.origin
        is_finite = graph.op("Less", graph.op("Abs", elapsed), np.inf)
        scores += graph.op("Where", is_finite, elapsed, 0.0) * trend.slopes + trend.levels
    return scores / float(n_trees) if model.combine == "mean" else scores


def dispersions(
    graph: Graph, inputs: Mapping[int, Input], dispersion: Dispersion, mean_scores: Value
) -> Value:
    """Add a dispersion's curve and trees to the graph, and return a column of the dispersions."""
    # The product with 0 gives a curve of one knot a value for each row.
    scores = mean_scores * 0.0 + float(dispersion.values[0])
    for (low, high), slope in zip(
        pairwise(dispersion.knots.tolist()), dispersion.slopes.tolist(), strict=True
    ):
        scores += (graph.op("Clip", mean_scores, low, high) - low) * slope
    for fold_model in dispersion.fold_models:
        scores += _sum_of_numbers(graph, inputs, fold_model) / float(len(dispersion.fold_models))
    return graph.op("Exp", scores) + float(dispersion.least)


def _sum_of_numbers(graph: Graph, inputs: Mapping[int, Input], fold_model: FoldModel) -> Value:
    trees = fold_model.trees
    steps = trees.weight[trees.tree_of_leaf] * trees.values[trees.value_row, 0]
    return (
        _ensemble(graph, inputs, fold_model, steps, trees.output, len(fold_model.base))
        + fold_model.base
    )


def _sum_of_vectors(graph: Graph, inputs: Mapping[int, Input], fold_model: FoldModel) -> Value:
    """Sum leaves that hold vectors. An ONNX leaf holds one number, so it names a row of a table.

    The rows are added in the core's own order, so that a tied vote stays tied. That is done for a
    few trees at a time, so that memory does not grow as rows × trees × classes.
    """
    trees, width = fold_model.trees, len(fold_model.base)
    weights, weight_of_tree = np.unique(trees.weight, return_inverse=True)
    pairs = weight_of_tree[trees.tree_of_leaf] * len(trees.values) + trees.value_row
    pairs, row_of_leaf = np.unique(pairs, return_inverse=True)
    weight, row = np.divmod(pairs, len(trees.values))
    # The last group is filled up with outputs that no tree adds to. They name row 0, of zeros.
    table = graph.constant(np.r_[np.zeros((1, width)), weights[weight, None] * trees.values[row]])
    size = min(_TREES_AT_ONCE, len(trees))
    n_groups = -(-len(trees) // size)
    targets = np.arange(len(trees))
    rows = _ensemble(graph, inputs, fold_model, row_of_leaf + 1.0, targets, n_groups * size)
    groups = graph.op("Reshape", rows.cast(np.int32), [0, n_groups, size])

    body = graph.inner()
    so_far, group = body.input(np.float64, ["rows", 1, width]), body.input(np.int32, ["rows", size])
    terms = body.op("Concat", so_far, body.op("Gather", table, group), axis=1)
    body.output(body.op("CumSum", terms, 1).take([size], axis=1), np.float64, ["rows", 1, width])

    shape = graph.op("Concat", graph.op("Shape", rows, end=1), [1, width], axis=0)
    start = graph.op("Expand", fold_model.base, shape)
    # ONNX's reference evaluator scans only the first axis.
    groups = graph.op("Transpose", groups, perm=[1, 0, 2])
    total = graph.op("Scan", start, groups, body=body.proto, num_scan_inputs=1)
    return graph.op("Squeeze", total, [1])


def _median(values: Value, n_trees: int) -> Value:
    ordered, _ = values.sorted(n_trees)
    if n_trees % 2:
        return ordered.take([n_trees // 2], axis=1)
    return (ordered.take([n_trees // 2 - 1], axis=1) + ordered.take([n_trees // 2], axis=1)) / 2.0


def _weighted_median(values: Value, weights: Floats) -> Value:
    graph = values.graph
    ordered, order = values.sorted(len(weights))
    so_far = graph.op("CumSum", graph.constant(weights).take(order), 1)
    is_past_half = graph.op("GreaterOrEqual", so_far, so_far.take([-1], axis=1) / 2.0)
    middle = graph.op("ArgMax", is_past_half.cast(np.int32), axis=1)
    return graph.op("GatherElements", ordered, middle, axis=1)


def _ensemble(
    graph: Graph,
    inputs: Mapping[int, Input],
    fold_model: FoldModel,
    leaf_weights: NDArray[Any],
    tree_targets: NDArray[Any],
    n_targets: int,
) -> Value:
    """Add `TreeEnsemble` operators, in which each tree adds its leaf's weight to its target."""
    trees, used = fold_model.trees, np.unique(fold_model.trees.feature)
    features = [fold_model.features[k] for k in used.tolist() or [0]]
    matrix = graph.op("Concat", *(inputs[f.column].feature(f) for f in features), axis=1)

    def part(first: int, end: int) -> Value:
        group = trees.between(first, end)
        return graph.op(
            "TreeEnsemble",
            matrix,
            n_targets=n_targets,
            **_attributes(
                group,
                np.searchsorted(used, group.feature),
                fold_model.is_category[group.feature],
                leaf_weights[trees.leaves_between(first, end)],
                tree_targets[first:end],
            ),
        )

    return reduce(add, starmap(part, in_groups(trees.first_leaf, _LEAVES_AN_OPERATOR)))


def _attributes(
    trees: Trees,
    feature_ids: NDArray[np.intp],
    is_set: NDArray[np.bool_],
    leaf_weights: NDArray[Any],
    tree_targets: NDArray[Any],
) -> dict[str, Any]:
    """Return the attributes of a `TreeEnsemble` that holds these trees."""
    n_splits = np.diff(trees.split_start)
    tree = np.repeat(np.arange(len(trees)), n_splits)[:, None]
    children = trees.children.reshape(-1, 2)
    # The true branch comes first. For a set, it is the one that missing values do not take.
    children = np.where((is_set & (trees.missing_left != 0))[:, None], children[:, ::-1], children)
    is_leaf = children < 0
    ids = np.where(is_leaf, ~children + trees.first_leaf[tree], children + trees.split_start[tree])

    # onnxruntime takes the sets in the order of the nodes, and ONNX's reference evaluator as it
    # descends, the true branch first. So the nodes are put in that order.
    roots = trees.split_start[:-1].copy()
    order = preorder(np.where(is_leaf, -1, ids), roots[n_splits > 0])
    ids[~is_leaf] = np.argsort(order)[ids[~is_leaf]]
    ids, is_leaf = ids[order], is_leaf[order]

    # A tree without a split gets one, after all the others, with its leaf on both sides.
    bare = np.flatnonzero(n_splits == 0)
    roots[bare] = len(children) + np.arange(len(bare))
    ids = np.r_[ids, np.c_[trees.first_leaf[bare], trees.first_leaf[bare]]]
    is_leaf = np.r_[is_leaf, np.ones((len(bare), 2), bool)]

    # onnxruntime reads the wrong leaf if a root's children have one number; 1.21 does so even if
    # one of them is a split. Such a root's leaf is replaced by a copy, which has a higher number.
    alike = roots[ids[roots, 0] == ids[roots, 1]]
    leaves = np.r_[np.arange(len(leaf_weights)), ids[alike, 0]]
    ids[alike, is_leaf[alike, 1].astype(int)] = len(leaf_weights) + np.arange(len(alike))

    def padded(by_split: NDArray[Any]) -> NDArray[Any]:
        return np.pad(by_split[order], (0, len(bare)))

    sets = (
        {"membership_values": from_array(_sets(trees, order[is_set[order]]))}
        if is_set.any()
        else {}
    )
    return dict(
        tree_roots=roots,
        nodes_featureids=padded(feature_ids),
        nodes_modes=from_array(np.where(padded(is_set), _IS_IN_SET, _AT_MOST).astype(np.uint8)),
        nodes_splits=from_array(padded(np.where(is_set, 0.0, trees.threshold))),
        nodes_missing_value_tracks_true=padded(np.where(is_set, 0, trees.missing_left)),
        nodes_truenodeids=ids[:, 0],
        nodes_trueleafs=is_leaf[:, 0],
        nodes_falsenodeids=ids[:, 1],
        nodes_falseleafs=is_leaf[:, 1],
        leaf_weights=from_array(leaf_weights[leaves]),
        leaf_targetids=tree_targets[trees.tree_of_leaf[leaves]],
        **sets,
    )


def _sets(trees: Trees, splits: NDArray[np.int64]) -> Floats:
    """Return the splits' sets of categories one after another, each followed by NaN."""
    numbers = trees.threshold[splits].astype(np.int64)
    starts, sizes = trees.set_start[numbers], np.diff(trees.set_start)[numbers]
    # An empty set does not load, so it holds a code that no row has.
    room = np.maximum(sizes, 1) + 1
    ends = np.cumsum(room)
    values = np.full(ends[-1], FIRST_CODE - 2)
    values[ends - 1] = np.nan
    within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    codes = trees.set_categories[np.repeat(starts, sizes) + within]
    values[np.repeat(ends - room, sizes) + within] = codes + FIRST_CODE
    return values
