"""The check that a card passes before any fit uses it: a few small trees, grown on both sides."""

from dataclasses import dataclass, replace

import numpy as np

from woodlot import _core
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
from woodlot.backend.growing import TreeSettings
from woodlot.data.column import Column
from woodlot.data.features import Feature, are_categories
from woodlot.data.schema import Schema
from woodlot.model.bins import Bins

_TREE = TreeSettings(
    criterion="newton",
    max_leaves=6,
    min_rows_leaf=3,
    l2=1.0,
    max_features=2,
    cautious_sets=True,
    pool_rare_categories=True,
)
_N_CATEGORIES = 40
_N_ROUNDS = 2


@dataclass(frozen=True)
class _Trial:
    title: str
    loss: str
    parameters: tuple[float, ...] = ()
    n_rows: int = 2_500
    n_classes: int = 0
    tree: TreeSettings = _TREE
    gradient_sampling: bool = False


_TRIALS = (
    _Trial("quantized sums", "binary_log_loss", (), 20_000, 2, gradient_sampling=True),
    _Trial("exact sums of several classes", "multiclass_log_loss", n_classes=5),
    _Trial(
        "random thresholds or quantiles",
        "huber",
        (0.9, 1.0),
        tree=replace(_TREE, random_thresholds=True),
    ),
)


def find_difference(device: _core.Device) -> str | None:
    """Return what the first trial is about in which the device and the CPU differ, if any does."""
    return next((t.title for t in _TRIALS if _boost(t, device) != _boost(t, None)), None)


def _boost(trial: _Trial, device: _core.Device | None) -> list[bytes]:
    """Return the bytes of the trial's trees, losses and scores."""
    rng, n_rows = np.random.default_rng(0), trial.n_rows
    matrix = _random_matrix(rng, n_rows)
    y = np.sin(matrix.column(0) / 9) + matrix.column(1) / 300 + matrix.column(2) % 3
    y += rng.normal(size=n_rows)
    labels = np.clip(y, 0, trial.n_classes - 1).astype(np.int32) if trial.n_classes else None
    weights, roles = rng.uniform(0.5, 1.5, n_rows), (rng.random(n_rows) < 0.2).astype(np.uint8)
    data = _core.Dataset(labels, y, trial.n_classes, weights, Communicator(n_rows).core, 1)
    backend = _core.boosting_backend(
        data,
        trial.tree.core(matrix.features),
        _core.Objective(trial.loss, trial.parameters),
        newton_gain=True,
        vector_leaves=True,
        subsample=0.7,
        max_step=10.0,
        custom_gradients=False,
        gradient_sampling=trial.gradient_sampling,
        device=device,
    )
    backend.add_fold(matrix.arranged(1), roles, 0)
    backend.set_scores([(1.0, [np.zeros(trial.n_classes if trial.n_classes > 2 else 1)])])
    for number in range(_N_ROUNDS):
        backend.grow(number)
        backend.add_trees(0.5)
    backend.run()
    trees = [tree for _ in range(_N_ROUNDS) for tree in backend.take_round()]
    arrays = _core.pack(trees, are_categories(matrix.features).tolist(), False, 1)
    losses = np.array([backend.training_losses(), backend.validation_losses()])
    return [array.tobytes() for array in (*arrays.values(), losses, backend.scores(0))]


def _random_matrix(rng: np.random.Generator, n_rows: int) -> BinMatrix:
    """Return bins of 8 bits, bins of 16 bits and categories, each with missing values."""
    categories = Column("c", "category", categories=tuple(range(_N_CATEGORIES)))
    schema = Schema((Column("a", "number"), Column("b", "number"), categories), named=False)
    features = [Feature(0, "number"), Feature(1, "number"), Feature(2, "category")]
    bins = [Bins(np.arange(float(n)), True) for n in (60, 300, 0)]
    matrix = BinMatrix(schema, features, bins, n_rows)
    for j in range(len(features)):
        matrix.column(j)[:] = rng.integers(matrix.count_bins(j), size=n_rows)
    return matrix
