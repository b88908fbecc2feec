"""`tree_` and `estimators_` against scikit-learn's own, and against the ensemble's predictions."""

import numpy as np
import pytest
from estimators.cases import answers, mixed, of_family
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree
from sklearn.base import clone

import woodlot

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(30, size=(600, 4)).astype(float)
SIGNAL = X[:, 0] / 9 + np.sin(X[:, 1] / 3) + X[:, 2] * X[:, 3] / 400 + RANDOM.normal(size=600) / 2
WEIGHTS = RANDOM.uniform(0.5, 1.5, 600)
WEIGHTS /= WEIGHTS.mean()
TREES = {
    "two classes": ("Classifier", "gini", SIGNAL > 2),
    "three classes": ("Classifier", "gini", np.digitize(SIGNAL, [1, 3])),
    "entropy": ("Classifier", "log_loss", np.digitize(SIGNAL, [1, 3])),
    "labels": (
        "Classifier",
        "gini",
        np.c_[SIGNAL > 2, RANDOM.random(600) < 0.3 + X[:, 3] / 70].astype(int),
    ),
    "number": ("Regressor", "squared_error", SIGNAL),
    "numbers": ("Regressor", "squared_error", np.c_[SIGNAL, X[:, 3] / 9 - SIGNAL]),
}


def both(kind, **params):
    task, criterion, y = TREES[kind]
    params = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 15} | params
    return [
        getattr(library, f"DecisionTree{task}")(**params).fit(X, y, WEIGHTS)
        for library in (woodlot, tree)
    ]


def axes():
    return FigureCanvasAgg(Figure()).figure.subplots()


@pytest.mark.parametrize("kind", TREES)
def test_every_array_is_scikit_learns(kind):
    ours, theirs = both(kind)
    names = """node_count n_leaves max_depth n_features n_outputs n_classes max_n_classes
        children_left children_right feature threshold n_node_samples weighted_n_node_samples
        value impurity"""
    for name in names.split():
        found, expected = getattr(ours.tree_, name), getattr(theirs.tree_, name)
        assert np.shape(found) == np.shape(expected), name
        assert_allclose(found, expected, rtol=1e-5, atol=1e-6, err_msg=name)
    assert_array_equal(ours.tree_.apply(X), theirs.apply(X))
    assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())
    assert_allclose(*(m.tree_.predict(X.astype(np.float32)) for m in (ours, theirs)), atol=1e-6)
    assert_allclose(*(m.tree_.compute_feature_importances(False) for m in (ours, theirs)), 1e-5)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert (ours.n_outputs_, ours.max_features_) == (theirs.n_outputs_, theirs.max_features_)


@pytest.mark.parametrize("kind", ["three classes", "number"])
def test_scikit_learn_draws_the_tree_as_it_draws_its_own(kind):
    ours, theirs = both(kind, max_depth=2)
    assert tree.export_graphviz(ours, precision=2) == tree.export_graphviz(theirs, precision=2)
    ours = ours if kind == "three classes" else ours.estimators_[0]
    assert tree.export_text(ours) == tree.export_text(theirs)
    drawn = [tree.plot_tree(model, precision=2, ax=axes(), fontsize=9) for model in (ours, theirs)]
    assert [box.get_text() for box in drawn[0]] == [box.get_text() for box in drawn[1]]


@pytest.mark.parametrize("kind", TREES)
def test_pruning_is_scikit_learns(kind):
    ours, theirs = both(kind)
    found, path = (
        model.cost_complexity_pruning_path(X, TREES[kind][2], WEIGHTS) for model in (ours, theirs)
    )
    assert_allclose(found.ccp_alphas, path.ccp_alphas, rtol=1e-5, atol=1e-9)
    assert_allclose(found.impurities, path.impurities, rtol=1e-5)
    for alpha in path.ccp_alphas[2::3] * 1.001:
        ours, theirs = both(kind, ccp_alpha=alpha)
        assert_allclose(ours.tree_.value, theirs.tree_.value, atol=1e-6)


def test_a_lone_leaf_is_a_tree():
    nodes = woodlot.DecisionTreeRegressor().fit(X, np.full(600, 3.0)).tree_
    assert (nodes.node_count, nodes.max_depth, nodes.value.item()) == (1, 0, 3)
    assert nodes.decision_path(X[:2]).toarray().tolist() == [[1], [1]]


def test_a_split_names_the_users_column_when_one_before_it_is_ignored():
    frame = mixed(600)[0][[]].assign(id=[f"row {i}" for i in range(600)], x=X[:, 0])
    with pytest.warns(UserWarning, match="id"):
        model = woodlot.DecisionTreeRegressor(max_depth=1).fit(frame, SIGNAL)
    assert model.tree_.feature.tolist() == [1, -2, -2]


@pytest.mark.parametrize("case", of_family("RandomForest", "ExtraTrees"), ids=str)
def test_a_forest_is_the_mean_of_its_trees_on_any_columns(case):
    frame, signal = mixed()
    forest = case.small().fit(frame, case.target(signal))
    assert len(forest) == 15
    assert forest[3] is forest.estimators_[3]
    assert_allclose(
        np.mean([answers(each_tree, frame) for each_tree in forest], axis=0), answers(forest, frame)
    )
    paths, starts = forest.decision_path(frame)
    assert np.diff(starts).tolist() == [each_tree.tree_.node_count for each_tree in forest]
    for start, each_tree in zip(starts, forest, strict=False):
        assert paths[np.arange(200), start + each_tree.apply(frame)].all()
    with pytest.raises(ValueError, match="the categories of 'colour'"):
        tree.export_text(forest[0])


def test_a_forests_trees_know_the_classes_by_position():
    forest = woodlot.RandomForestClassifier(1).fit(X, np.where(SIGNAL > 2, "yes", "no"))
    assert_array_equal(forest.classes_[forest[0].predict(X).astype(int)], forest.predict(X))


def test_the_samples_are_the_rows_that_each_tree_learnt_from():
    weights = np.arange(600) % 3 > 0
    forest = woodlot.RandomForestRegressor(3, max_depth=2, max_samples=0.5).fit(X, SIGNAL, weights)
    for rows, each_tree in zip(forest.estimators_samples_, forest, strict=True):
        assert len(rows) == 200
        assert weights[rows].all()
        assert each_tree.tree_.n_node_samples[0] == len(set(rows))
        assert each_tree.tree_.value[0].item() == pytest.approx(SIGNAL[rows].mean())
        assert each_tree.tree_.impurity[0] == pytest.approx(SIGNAL[rows].var(), rel=1e-5)


def test_boosted_trees_add_up_to_the_raw_scores():
    model = woodlot.GradientBoostingClassifier(preset="textbook", n_estimators=4)
    first, *_, last = model.fit(X, TREES["three classes"][2]).staged_decision_function(X)
    assert model.estimators_.shape == (4, 3)
    steps = np.array([[each_tree.predict(X) for each_tree in row] for row in model.estimators_[1:]])
    assert_allclose(first + 0.1 * steps.sum(axis=0).T, last)


def test_adaboosts_trees_have_their_say():
    y = np.where(SIGNAL > 2, "yes", "no")
    model = woodlot.AdaBoostClassifier(n_estimators=5).fit(X, y)
    votes = np.array([np.where(each_tree.predict(X) == "yes", 1, -1) for each_tree in model])
    assert_array_equal(model.estimator_weights_ @ votes > 0, model.predict(X) == "yes")
    assert list(model.staged_score(X, y))[-1] == model.score(X, y)


@pytest.mark.parametrize(
    "model",
    [
        woodlot.AdaBoostClassifier(n_estimators=1),
        woodlot.GradientBoostingClassifier(preset="textbook", n_estimators=1, max_depth=1),
        woodlot.RandomForestClassifier(1, voting="hard", max_depth=1),
        woodlot.RandomForestClassifier(1, monotonic_cst=[1, 0, 0, 0], max_depth=1),
        woodlot.RandomForestRegressor(1, criterion="poisson", max_depth=1),
    ],
    ids=repr,
)
def test_an_impurity_that_the_model_does_not_hold_is_not_made_up(model):
    trees = model.fit(X, (SIGNAL > 2) * 1).estimators_
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        root = tree.plot_tree(np.ravel(trees)[0], ax=axes(), fontsize=9)[0]
    assert "= nan" in root.get_text()
    assert any("impurity is NaN" in str(warning.message) for warning in caught)


def test_leaf_numbers_are_not_silently_taken_for_nodes():
    forest = woodlot.RandomForestRegressor(2).fit(X, SIGNAL)
    leaves = forest.apply(X)
    with pytest.warns(UserWarning, match="no index into tree_"):
        forest[0].tree_.value[leaves[:, 0]]
    assert_array_equal(forest[1].tree_.value[forest[1].apply(X)].ravel(), forest[1].predict(X))


def test_what_would_not_change_the_model_is_refused(tmp_path):
    member = woodlot.RandomForestRegressor(2, max_depth=2).fit(X, SIGNAL)[0]
    with pytest.raises(ValueError, match="read-only"):
        member.tree_.threshold[0] = 1
    with pytest.raises(TypeError, match="cannot be changed"):
        member.fit(X, SIGNAL)
    with pytest.raises(TypeError, match="Save the ensemble"):
        member.save(tmp_path / "tree.woodlot")
    assert clone(member).fit(X, SIGNAL).get_depth() == 2
    with pytest.raises(AttributeError, match="n_folds=1"):
        woodlot.GradientBoostingRegressor(n_estimators=2, n_folds=2).fit(X, SIGNAL).estimators_  # noqa: B018


def test_after_a_warm_start_each_tree_has_the_limits_it_grew_with():
    forest = woodlot.RandomForestRegressor(1, max_depth=1, warm_start=True).fit(X, SIGNAL)
    forest.set_params(n_estimators=3, max_depth=2).fit(X, SIGNAL)
    assert [(each_tree.max_depth, each_tree.get_depth()) for each_tree in forest] == [
        (1, 1),
        (2, 2),
        (2, 2),
    ]
