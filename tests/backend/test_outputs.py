"""The core with several targets or quantiles, keyed subsamples, heavy rows and words."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.grower import Grower, Limits
from scipy.special import expit

from woodlot import _core
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
from woodlot.backend.growing import TreeSettings, pack
from woodlot.data.column import Column
from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.dataset.splitting.splitters import TRAIN, UNUSED, VALIDATE
from woodlot.model.bins import Bins

N_ROWS = 1500
RNG = np.random.default_rng(0)
X = RNG.integers(20, size=(N_ROWS, 3)).astype(float)
Y = np.sin(X / 3) + X[:, :1] / 20 + RNG.normal(size=X.shape) / 4
FEATURES = [Feature(j, "number") for j in range(3)]


def matrix():
    schema = Schema(tuple(Column(f"x{j}", "number") for j in range(3)), named=False)
    bins = BinMatrix(schema, FEATURES, [Bins(np.arange(20.0), True)] * 3, N_ROWS)
    bins.fill(Table(X, N_ROWS), 0, 1)
    return bins.arranged(1)


def dataset(y, weights=None):
    return _core.Dataset(None, y, 0, weights, Communicator(len(y)).core, 1)


def boosting(y, name, parameters, n_outputs, subsample=1.0, **options):
    tree = TreeSettings(criterion="newton", max_leaves=6).core(FEATURES)
    objective, is_custom = _core.Objective(name, parameters), name == "none"
    state = _core.boosting_backend(
        dataset(y), tree, objective, True, True, subsample, np.inf, is_custom, **options
    )
    state.add_fold(matrix(), None, 0)
    state.set_scores([(1.0, [np.zeros(n_outputs)])])
    return state


def reference_leaves(values, criterion):
    limits = Limits(max_leaf_nodes=6)
    grower = Grower(X.T, np.zeros(3, bool), values, np.ones(N_ROWS), criterion, limits)
    return [node.rows for node in grower.grow(np.arange(N_ROWS)).preorder() if not node.children]


def test_a_tree_of_several_targets_has_each_mean_whatever_their_units():
    y = Y * [1, 3, 1e-14]
    data, tree = dataset(y), TreeSettings(criterion="squared_error", max_leaves=6).core(FEATURES)
    state = _core.ForestState(matrix(), data, tree, False, True, 0)
    trees = pack(state.grow([_core.Bootstrap(data, 0, 0).sample(0)]), [1.0], FEATURES)
    means = [y[rows].mean(axis=0) for rows in reference_leaves(y, "squared_error")]
    assert_allclose(trees.values, means, rtol=1e-9)


def one_round(backend, rate):
    backend.grow(0)
    backend.add_trees(rate)
    backend.run()
    return backend.take_round()


def test_boosting_searches_several_targets_in_their_scales_and_steps_in_their_units():
    scales = [1.0, 1e6, 1e-3]
    state = boosting(Y * scales, "multi_squared_error", scales, 3)
    assert state.training_losses()[0] == pytest.approx((Y**2).mean(axis=1).sum())
    means = [Y[rows].mean(axis=0) * scales for rows in reference_leaves(Y, "newton")]
    assert_allclose(pack(one_round(state, 0.0), [1.0], FEATURES).values, means, rtol=1e-5)


def test_a_refitted_tree_keeps_its_splits_and_has_the_means_of_all_the_rows():
    state = boosting(Y, "multi_squared_error", [1.0] * 3, 3, subsample=0.3)
    grown = one_round(state, 0.0)
    leaves = state.leaves(0)
    state.refit(grown)
    state.run()
    before, after = (pack(trees, [1.0], FEATURES) for trees in (grown, state.take_round()))
    assert_array_equal(after.threshold, before.threshold)
    assert_allclose(after.values, [Y[leaves == leaf].mean(axis=0) for leaf in range(6)], rtol=1e-5)
    assert_array_equal(after.cover, np.bincount(leaves))
    assert before.cover.sum() < N_ROWS / 2


def test_several_labels_are_independent_logistic_outputs():
    y = (Y > 0.5).astype(float)
    state = boosting(y, "multi_label_log_loss", [], 3)
    one_round(state, 0.5)
    scores, p = state.scores(0).reshape(y.shape), np.empty(y.shape)
    _core.link(_core.Link.sigmoid, 1.0, scores, 1, p)
    assert_allclose(p, expit(scores))
    assert_allclose(state.residuals(0).reshape(y.shape), y - p, atol=1e-6)
    assert state.training_losses()[0] == pytest.approx(-np.log(abs(1 - y - p)).sum() / 3)


def test_each_quantile_of_a_leaf_is_that_of_its_errors():
    y, alphas = Y[:, 0].copy(), [0.1, 0.5, 0.8]
    state = boosting(y, "multi_quantile", alphas, 3)
    for leaf, values in enumerate(pack(one_round(state, 0.0), [1.0], FEATURES).values):
        errors = y[state.leaves(0) == leaf]
        assert_array_equal(values, np.quantile(errors, alphas, method="inverted_cdf"))


def test_an_objective_of_one_target_refuses_several():
    with pytest.raises(ValueError, match="number of targets"):
        boosting(Y, "squared_error", [], 1)


def test_rows_of_one_key_are_subsampled_together():
    keys = np.arange(N_ROWS, dtype=np.uint32) // 5
    state = boosting(Y[:, 0].copy(), "none", [], 1, 0.5, sample_keys=keys)
    sampled = state.sampled(0, 0).reshape(-1, 5)
    assert (sampled == sampled[:, :1]).all()
    assert sampled.mean() == pytest.approx(0.5, abs=0.1)
    state.set_gradients(0, -Y[:, 0], np.ones(N_ROWS))
    one_round(state, 1.0)
    assert np.corrcoef(state.scores(0), Y[:, 0])[0, 1] > 0.8
    assert state.training_losses()[0] == 0


@pytest.mark.parametrize("subsample", [0.5, 1.0])
def test_the_stopping_and_left_out_losses_are_those_of_their_rows(subsample):
    rng = np.random.default_rng(1)
    weights, stopping_weights = rng.uniform(0.5, 1.5, (2, N_ROWS))
    roles = rng.choice(np.array([TRAIN, VALIDATE, UNUSED], np.uint8), N_ROWS)
    tree = TreeSettings(criterion="newton", max_leaves=6).core(FEATURES)
    objective = _core.Objective("multi_squared_error", [1.0] * 3)
    backend = _core.boosting_backend(
        dataset(Y, weights), tree, objective, True, True, subsample, np.inf, False
    )
    backend.add_fold(matrix(), roles, 0)
    backend.set_scores([(1.0, [np.zeros(3)])])
    with pytest.raises(ValueError, match="No stopping weights"):
        backend.stopping_loss(0)
    backend.set_stopping_weights(stopping_weights)
    one_round(backend, 0.5)

    losses = ((Y - backend.scores(0).reshape(Y.shape)) ** 2).mean(axis=1)
    assert_allclose(backend.stopping_loss(0), (losses * stopping_weights)[roles == VALIDATE].sum())
    left_out = (roles == TRAIN) & (backend.sampled(0, 1) == 0)
    mean = np.average(losses[left_out], weights=weights[left_out]) if subsample < 1 else np.nan
    assert_allclose(backend.left_out_loss(0, 1), mean)


@pytest.mark.parametrize("share", [0.01, 0.3])
def test_heavy_rows_are_out_of_bag_in_an_eighth_of_the_trees(share):
    is_heavy = np.arange(N_ROWS) < share * N_ROWS
    weights = np.where(is_heavy, 1000.0, 1.0)
    bootstrap = _core.Bootstrap(dataset(Y, weights / weights.mean()), N_ROWS, 0)
    counts = np.array([bootstrap.sample(tree).counts() for tree in range(200)])
    assert (counts[:, is_heavy] == 0).mean() == pytest.approx(np.exp(-2), abs=0.02)


def test_words_are_read_as_indicators_and_as_a_sum():
    text = np.array([0, 2, 2, 5]), np.array([1, 3, 0, 1, 7], np.int32)
    features = [
        _core.Feature(0, _core.Reading.word, 3, None),
        _core.Feature(0, _core.Reading.word_sum, 0, np.array([0.5, 1, 10, 100, 1000])),
    ]
    values = np.empty((2, 3))
    _core.Source.of_columns((text,), None).read(
        _core.Features(2, dict(enumerate(features))), 1, values
    )
    assert_array_equal(values, [[1, 0, 0], [1010.5, 0.5, 11.5]])
