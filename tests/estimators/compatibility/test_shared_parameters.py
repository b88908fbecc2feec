"""Parameters and attributes that scikit-learn has too, against its own results."""

import numpy as np
import pytest
from estimators.cases import answers, assert_same, of_family
from numpy.testing import assert_allclose
from sklearn import datasets, ensemble, tree
from sklearn.linear_model import LogisticRegression

import woodlot

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(30, size=(600, 4)).astype(float)
SIGNAL = X[:, 0] / 9 + np.sin(X[:, 1] / 3) + X[:, 2] * X[:, 3] / 400 + RANDOM.normal(size=600) / 2


def test_the_poisson_criterion():
    y, params = RANDOM.poisson(np.exp(SIGNAL / 2)), {"criterion": "poisson", "min_samples_leaf": 30}
    ours, theirs = (
        library.DecisionTreeRegressor(**params).fit(X, y) for library in (woodlot, tree)
    )
    assert_allclose(ours.predict(X), theirs.predict(X))
    for wrong, message in [(y - 1, "y has -1"), (y * 0, "not always zero")]:
        with pytest.raises(ValueError, match=message):
            ours.fit(X, wrong)


@pytest.mark.parametrize(
    "params",
    [
        {"min_samples_split": 150},
        {"min_samples_split": 0.3},
        {"min_impurity_decrease": 0.02},
        {"loss": "huber", "alpha": 0.7, "max_depth": 2},
    ],
    ids=str,
)
def test_boostings_limits(params):
    ours = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=8, **params)
    theirs = ensemble.GradientBoostingRegressor(n_estimators=8, **params)
    tolerance = 0.05 if "loss" in params else 1e-6
    assert_allclose(*(model.fit(X, SIGNAL).predict(X) for model in (ours, theirs)), atol=tolerance)


def test_alpha_is_the_quantile_or_is_said_to_do_nothing():
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=1, loss="quantile")
    assert model.fit(X, SIGNAL).params_["quantile"] == 0.9
    assert model.set_params(alpha=0.3).fit(X, SIGNAL).params_["quantile"] == 0.3
    with pytest.raises(ValueError, match="Give only one"):
        model.set_params(quantile=0.4).fit(X, SIGNAL)
    with pytest.warns(UserWarning, match="alpha has no effect"):
        model.set_params(loss="squared_error", quantile=None).fit(X, SIGNAL)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.33, 0.8])
def test_validation_fraction_is_the_share_that_is_held_out(share):
    model = woodlot.GradientBoostingRegressor(
        preset="textbook", n_estimators=1, n_iter_no_change=1, validation_fraction=share
    )
    trained = model.fit(X, SIGNAL).estimators_[0, 0].tree_.weighted_n_node_samples[0]
    assert 1 - trained / 600 == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_train_score_and_the_loss_on_left_out_rows(task):
    y, name = SIGNAL > 2 if task == "Classifier" else SIGNAL, f"GradientBoosting{task}"
    ours = getattr(woodlot, name)(preset="textbook", n_estimators=3).fit(X, y)
    assert_allclose(
        ours.train_score_, getattr(ensemble, name)(n_estimators=3).fit(X, y).train_score_, 1e-5
    )
    assert not hasattr(ours, "oob_scores_")

    ours.set_params(subsample=0.5).fit(X, y)
    stages = ours.staged_predict_proba(X) if task == "Classifier" else ours.staged_predict(X)
    rounds = woodlot.trace(ours, X, y, rows="all").rounds
    for score, stage, traced in zip(ours.oob_scores_, stages, rounds, strict=True):
        losses = -2 * np.log(stage[np.arange(600), y * 1]) if y.dtype == bool else (stage - y) ** 2
        left_out = np.asarray(traced.to_frame()["role"]) == "not drawn"
        assert score == pytest.approx(losses[left_out].mean(), rel=1e-5)
    assert_allclose(ours.oob_improvement_[1:], -np.diff(ours.oob_scores_))


@pytest.mark.parametrize("library", [woodlot, tree], ids=["woodlot", "scikit-learn"])
def test_adaboost_takes_a_tree_for_its_limits(library, tmp_path):
    limits = {"max_depth": 3, "criterion": "entropy", "min_samples_split": 200}
    y = SIGNAL > 2
    model = woodlot.AdaBoostClassifier(library.DecisionTreeClassifier(**limits), n_estimators=6)
    theirs = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(**limits), n_estimators=6)
    assert_allclose(model.fit(X, y).estimator_errors_, theirs.fit(X, y).estimator_errors_, 1e-6)
    model.save(tmp_path / "model.woodlot")
    assert_same(woodlot.load(tmp_path / "model.woodlot").fit(X, y), X, model, X)
    assert model.set_params(estimator__max_depth=1).fit(X, y)[0].get_depth() == 1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"estimator": LogisticRegression()}, "not LogisticRegression"),
        ({"estimator": tree.DecisionTreeRegressor()}, "not DecisionTreeRegressor"),
        ({"estimator": tree.DecisionTreeClassifier(ccp_alpha=0.1)}, "estimator's ccp_alpha"),
        ({"estimator": tree.DecisionTreeClassifier(max_depth=0)}, "max_depth must be"),
        ({"estimator": tree.DecisionTreeClassifier(), "max_depth": 2}, "the estimator has None"),
    ],
)
def test_adaboost_refuses_what_it_would_not_heed(params, message):
    with pytest.raises(ValueError, match=message):
        woodlot.AdaBoostClassifier(**params).fit(X, SIGNAL > 2)


@pytest.mark.parametrize("weights", [None, RANDOM.uniform(0.1, 3, 600)], ids=["even", "weighted"])
def test_balanced_subsample_evens_out_each_trees_own_draws(weights):
    y = np.digitize(SIGNAL, [3, 4])
    forest = woodlot.RandomForestClassifier(
        12, max_depth=2, class_weight="balanced_subsample", oob_score=True
    ).fit(X, y, weights)
    for rows, each_tree in zip(forest.estimators_samples_, forest, strict=True):
        assert_allclose(each_tree.tree_.value[0, 0], 1 / 3, rtol=1e-5)
        assert np.mean(y[rows] == 0) > 0.6
        by_class = np.bincount(y[rows], None if weights is None else weights[rows])
        each = (1 if weights is None else weights[rows]) / by_class[y[rows]]
        leaves = each_tree.apply(X[rows])
        shares = np.bincount(y[rows], each * (leaves == leaves[0]), 3)
        assert_allclose(each_tree.tree_.value[leaves[0], 0], shares / shares.sum(), atol=1e-6)
    assert len(woodlot.trace(forest, X, y, weights, rounds=2).rounds) == 2


@pytest.mark.parametrize("case", of_family("DecisionTree", "RandomForest", "ExtraTrees"), ids=str)
def test_a_forest_keeps_a_monotone_constraint(case):
    grid = np.repeat(X[:40], 30, axis=0)
    grid[:, 1] = np.tile(np.arange(30), 40)
    for direction in (0, 1, -1):
        model = case.small(monotonic_cst={1: direction}).fit(X, case.target(SIGNAL - 2))
        rises = np.diff(answers(model, grid).reshape(40, 30, -1)[:, :, -1])
        assert (rises.min() < -1e-12, rises.max() > 1e-12) == (direction < 1, direction > -1)


@pytest.mark.parametrize("case", of_family("DecisionTree", "RandomForest", "ExtraTrees"), ids=str)
@pytest.mark.parametrize("n_targets", [1, 3])
def test_shapes_and_accuracy_are_scikit_learns(case, n_targets):
    X, y = datasets.make_regression(1400, 6, n_informative=4, n_targets=n_targets, random_state=0)
    y, is_tree = case.target(y), case.family == "DecisionTree"
    params = {"random_state": 0} | ({} if is_tree else {"n_estimators": 20})
    ours = case.default(**params).fit(X[:500], y[:500])
    theirs = getattr(tree if is_tree else ensemble, str(case))(**params).fit(X[:500], y[:500])
    for name in ("predict", "predict_proba", "predict_log_proba", "apply"):
        if hasattr(theirs, name):
            with np.errstate(divide="ignore"):
                assert np.shape(getattr(ours, name)(X)) == np.shape(getattr(theirs, name)(X))
    for name in ("classes_", "n_classes_", "n_outputs_"):
        np.testing.assert_array_equal(getattr(ours, name, None), getattr(theirs, name, None))
    assert ours.score(X[500:], y[500:]) == pytest.approx(theirs.score(X[500:], y[500:]), abs=0.03)
    shared = theirs.get_params(deep=False).keys() & ours.get_params().keys() - {"n_jobs"}
    assert {k: ours.get_params()[k] for k in shared} == {k: theirs.get_params()[k] for k in shared}
