"""Every parameter has an effect, refuses bad values, and is reported as it was resolved."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from estimators.cases import CASES, answers, assert_same, mixed, numbers, of_family
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import woodlot

X, SIGNAL = numbers()
X[:, 2] = np.arange(200) * 7 % 6
SIGNAL = SIGNAL + 2 * (X[:, 2] % 2) - 1 + np.random.default_rng(1).normal(size=200)
NEW_X = np.c_[numbers(seed=1)[0][:, :2], X[:, 2]]

EVERY_PARAMETER = [
    pytest.param(case, name, id=f"{case}-{name}")
    for case in CASES
    for name in case.cls().get_params()
]
CHANGES = {
    "aggregation": ("mean", "median"),
    "alpha": (0.2, 0.8),
    "bootstrap": (True, False),
    "categorical_features": (None, [2]),
    "ccp_alpha": (0, 0.05),
    "class_weight": (None, {0: 5}),
    "criterion": ("gini", "entropy"),
    "interaction_cst": (None, "no_interactions"),
    "l2_regularization": (0, 10),
    "learning_rate": (0.1, 0.2),
    "loss": ("linear", "square"),
    "max_bins": (255, 4),
    "max_depth": (1, 2),
    "max_features": (1, 3),
    "max_leaf_nodes": (2, 3),
    "max_samples": (None, 0.5),
    "min_impurity_decrease": (0, 0.05),
    "min_samples_leaf": (1, 30),
    "min_samples_split": (2, 0.4),
    "min_weight_fraction_leaf": (0, 0.3),
    "monotonic_cst": (None, [-1, 0, 0]),
    "n_estimators": (2, 8),
    "n_folds": (2, 3),
    "n_iter_no_change": (None, 1),
    "power": (1.1, 1.9),
    "preset": ("tuned", "textbook"),
    "quantile": (0.2, 0.8),
    "random_state": (0, 1),
    "sampling": ("reweight", "resample"),
    "split_gain": ("newton", "squared_error"),
    "splitter": ("best", "random"),
    "subsample": (1, 0.5),
    "tol": (0, 0.2),
    "validation_fraction": (0.2, 0.5),
    "voting": ("soft", "hard"),
}
CONDITIONS = {
    "alpha": {"loss": "quantile"},
    "tol": {"n_folds": 1},
    "validation_fraction": {"n_folds": 1},
    "max_leaf_nodes": {"max_depth": None},
    "n_iter_no_change": {"learning_rate": 1.0},
    "power": {"loss": "tweedie"},
    "quantile": {"loss": "quantile"},
    "random_state": {"max_features": 1},
}
TESTED_APART = {"blend", "cv", "n_jobs", "oob_score", "scoring", "verbose", "warm_start"}
TESTED_APART |= {"device", "estimator", "init", "n_interactions", "text_features", "trend"}


def has_one_value(case, name):
    return (name, case.task) == ("criterion", "Regressor") or (
        (name, case.task) == ("loss", "Classifier")
    )


@pytest.mark.parametrize(
    ("case", "name"),
    [p for p in EVERY_PARAMETER if not (p.values[1] in TESTED_APART or has_one_value(*p.values))],
)
def test_a_parameter_has_an_effect(case, name):
    values, others, y = CHANGES[name], CONDITIONS.get(name, {}), case.target(SIGNAL)
    if (case.family, name) == ("GradientBoosting", "sampling"):
        values, others = ("uniform", "gradient"), {"subsample": 0.5}
    if str(case) == "GradientBoostingRegressor":
        y = y - y.min() + 1
        if name == "loss":
            values = "squared_error", "huber"
        if name == "split_gain":
            others = {"loss": "gamma"}
    first, second = (case.small(**{"max_depth": 4} | others | {name: v}).fit(X, y) for v in values)
    assert not np.allclose(answers(first, NEW_X), answers(second, NEW_X))


@pytest.mark.parametrize(("case", "name"), EVERY_PARAMETER)
def test_a_bad_value_gets_one_message_that_names_the_parameter(case, name):
    values = ["nonsense", np.nan, -1.5, object(), [[["x"]]]]
    if name not in ("verbose", "oob_score", "warm_start", "bootstrap", "trend"):
        values.append(True)
    if name in ("l2_regularization", "min_impurity_decrease", "tol", "ccp_alpha"):
        values.append(10**400)
    for value in values:
        with pytest.raises(ValueError, match=name) as caught:
            case.small(**{name: value}).fit(X, case.target(SIGNAL))
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("family", "params", "message"),
    [
        ("RandomForest", {"bootstrap": False, "max_samples": 5}, "max_samples needs bootstrap"),
        ("RandomForest", {"bootstrap": False, "oob_score": True}, "oob_score needs bootstrap"),
        ("GradientBoosting", {"quantile": 0.5}, "quantile has no effect on loss"),
        ("GradientBoosting", {"power": 1.5}, "power has no effect on loss"),
        ("GradientBoosting", {"loss": "quantile"}, "needs the quantile"),
        ("GradientBoosting", {"loss": "poisson"}, "needs a target of zero or more"),
        (
            "GradientBoosting",
            {"cv": [([0, 1], [2, 3])], "warm_start": True},
            "cv cannot go with warm_start",
        ),
    ],
)
def test_parameters_that_do_not_go_together_are_refused(family, params, message):
    with pytest.raises(ValueError, match=message):
        getattr(woodlot, f"{family}Regressor")(**params).fit(X, SIGNAL)


def test_n_jobs_is_heeded_and_checked_after_the_fit_too(case):
    y = case.target(SIGNAL)
    model, expected = case.small(n_jobs=2).fit(X, y), case.small().fit(X, y)
    for n_jobs, n_threads in [(2, 2), (None, 1), (np.int8(3), 3), (-10_000, 1)]:
        assert model.set_params(n_jobs=n_jobs)._predictor.n_threads == n_threads
        assert_same(model, X, expected, X)
    for n_jobs in (0, 1.5, "all", True):
        with pytest.raises(ValueError, match="n_jobs must be"):
            model.set_params(n_jobs=n_jobs).predict(X)


def test_verbose_writes_progress_to_standard_error(case, capsys):
    case.small().fit(X, case.target(SIGNAL))
    assert capsys.readouterr() == ("", "")
    case.small(verbose=1).fit(X, case.target(SIGNAL))
    out, err = capsys.readouterr()
    assert not out
    assert "Training" in err


@pytest.mark.parametrize("case", of_family("DecisionTree", "RandomForest", "AdaBoost"), ids=str)
def test_min_weight_fraction_leaf_is_a_share_of_all_the_weight(case):
    x, weights = np.arange(100.0)[:, None], np.repeat([30.0, 10.0], 50)
    model = case.one_tree(min_weight_fraction_leaf=0.2).fit(x, case.target(x[:, 0] < 9), weights)
    assert np.bincount(model.apply(x).ravel()).tolist() == [14, 86]


def test_class_weight_multiplies_the_rows_weights(classifier):
    y, weights = np.where(SIGNAL > 1, "high", "low"), np.tile([1.0, 2.0], 100)
    totals = np.where(y == "high", weights[y == "high"].sum(), weights[y == "low"].sum())
    for class_weight, factors in [({"high": 4}, 1 + 3 * (y == "high")), ("balanced", 1 / totals)]:
        model = classifier.one_tree(class_weight=class_weight, max_depth=3).fit(X, y, weights)
        expected = classifier.one_tree(max_depth=3).fit(X, y, weights * factors)
        np.testing.assert_allclose(answers(model, X), answers(expected, X), atol=1e-6)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [({2: 1}, "names 2, which is not"), ({0: -1}, "0 has -1"), ({0: 0, 1: 0}, "weight of zero")],
)
def test_a_bad_class_weight_is_refused(classifier, class_weight, message):
    with pytest.raises(ValueError, match=message):
        classifier.small(class_weight=class_weight).fit(X, classifier.target(SIGNAL))


@pytest.mark.parametrize("state", [None, np.random.RandomState(0), np.random.default_rng(0)])
def test_params_refit_the_same_model(case, state):
    frame, signal = mixed(100)
    y, rounds = case.target(signal), {"learning_rate": 0.5} if "Boost" in case.family else {}
    model = case.default(random_state=state, min_samples_leaf=0.025, max_features=0.7, **rounds)
    again = case.cls(**model.fit(frame, y).params_).fit(frame, y)
    assert_same(again, frame, model, frame)
    assert again.params_ == model.params_
    assert model.params_["min_samples_leaf"] == 3
    assert "auto" not in (model.params_ | {"text_features": None}).values()


def test_params_share_nothing_with_the_arguments():
    given = {
        "categorical_features": np.array([2]),
        "class_weight": {0: 2},
        "monotonic_cst": {0: 1},
        "interaction_cst": [[0, 1]],
    }
    model = woodlot.GradientBoostingClassifier(n_estimators=np.int64(2), **given).fit(X, SIGNAL > 0)
    before = copy.deepcopy(model.params_)
    for value in (*given.values(), given["interaction_cst"][0]):
        value[0] = 0
    assert model.params_ == before
    assert type(model.params_["n_estimators"]) is int


def test_categorical_features_may_be_any_collection():
    frame = pd.DataFrame(X, columns=list("abc"))
    expected = woodlot.DecisionTreeRegressor(categorical_features=[2]).fit(X, SIGNAL)
    for choice in [("c",), {2}, range(2, 3), frame.columns[2:], frame.nunique() < 10]:
        model = woodlot.DecisionTreeRegressor(categorical_features=choice).fit(frame, SIGNAL)
        assert_same(model, NEW_X, expected, NEW_X)
    # An iterator would be empty at the next fit.
    with pytest.raises(ValueError, match="categorical_features must be"):
        expected.set_params(categorical_features=iter([2])).fit(X, SIGNAL)


def test_copies_predict_alike_and_a_clone_is_unfitted(case):
    frame, signal = mixed()
    model = case.small().fit(frame, case.target(signal))
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_same(other, frame, model, frame)
        assert other.params_ == model.params_
    with pytest.raises(NotFittedError):
        clone(model).predict(frame)
    assert not [
        name for name in dir(model) if name[-1] == "_" != name[0] and hasattr(clone(model), name)
    ]


def test_a_notebook_shows_the_estimator_and_keeps_names_as_text(case):
    frame, model = pd.DataFrame(X, columns=["<img src=a>", "b", "c"]), case.small()
    assert "Not fitted" in model._repr_html_()
    page = model.fit(frame, case.target(SIGNAL))._repr_html_()
    assert "feature_importances_" in page
    assert "<img" not in page


def test_warnings_point_at_the_users_line(case):
    frame, signal = mixed()
    y, model = pd.Series(case.target(signal)), case.small()
    for call in [
        lambda: model.fit(frame.assign(id=[f"row {i}" for i in y.index]), y),
        lambda: model.fit(frame.assign(size=["lost", *(f"{i}.5" for i in y.index[1:])]), y),
        lambda: model.fit(frame, y, 1 + 1e9 * (y.index == 0)),
        lambda: model.fit(frame, y.to_frame()),
        lambda: model.predict(frame.assign(colour="pink")),
        lambda: model.score(frame.assign(colour="pink"), y),
        lambda: model.fit(np.zeros((4, 1)), [0, 1, 0, 1]).predict(pd.DataFrame({"a": [0]})),
    ]:
        with pytest.warns(UserWarning) as caught:  # noqa: PT030
            call()
        assert {(w.filename, w.lineno) for w in caught} == {
            (__file__, call.__code__.co_firstlineno)
        }
