import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inspection.task_models import QUERIES, rows
from reference.internals import dataset_of

import woodlot
from woodlot.dataset.splitting.splitters import KFold
from woodlot.estimators.families import task_of
from woodlot.inspection.evaluate.cross_validation import folds_of


def validation_rows(estimator, y, n_folds):
    data = dataset_of(estimator, np.arange(len(y))[:, None], y)
    return [validation for _, validation in folds_of(data, KFold(n_folds, n_folds), 0)]


def test_the_figures_are_those_of_fitting_each_fold_by_hand():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    y = 3 * X[:, 0] + rng.normal(size=120)
    result = woodlot.compare(X, y, n_folds=2, best=False, n_jobs=1)
    standings = {standing.name: standing for standing in result.standings}

    errors = {"tree": [], "forest": [], "constant": []}
    for held in validation_rows(woodlot.DecisionTreeRegressor(), y, 2):
        rest = np.delete(X, held, axis=0), np.delete(y, held)
        guesses = {
            "tree": woodlot.DecisionTreeRegressor().fit(*rest).predict(X[held]),
            "forest": woodlot.RandomForestRegressor(n_jobs=1).fit(*rest).predict(X[held]),
            "constant": rest[1].mean(),
        }
        for name, guess in guesses.items():
            errors[name].append(np.sqrt(np.mean((y[held] - guess) ** 2)))
    for name, by_fold in errors.items():
        assert standings[name].metrics["rmse"] == pytest.approx(np.mean(by_fold))
        assert standings[name].spreads["rmse"] == pytest.approx(np.std(by_fold, ddof=1))
    assert standings.keys() == {"boosting", "forest", "extra trees", "adaboost", "tree", "constant"}
    losses = [standing.metrics["rmse"] for standing in result.standings]
    assert losses == sorted(losses)


def test_noise_shows_no_skill_even_with_a_class_of_one_row():
    rng = np.random.default_rng(1)
    y = np.array(["rare", *rng.choice(["a", "b"], 199)])
    result = woodlot.compare(rng.normal(size=(200, 4)), y, n_folds=2, best=False, n_jobs=1)
    assert (result.task, result.loss) == ("classification", "log_loss")
    assert max(standing.metrics["accuracy"] for standing in result.standings) < 0.65
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["n_rows"] == 200


@pytest.mark.parametrize(
    ("target", "given", "task"),
    [
        ("grades", {"task": "ranking", "groups": QUERIES[:120] % 12}, "ranking"),
        ("times", {"task": "survival"}, "survival"),
        ("numbers", {"best": False}, "multioutput"),
        ("labels", {"best": False}, "multilabel"),
    ],
)
def test_every_task_is_ranked_among_the_families_that_take_it(target, given, task):
    X, targets = rows()
    result = woodlot.compare(X[["size"]][:120], targets[target][:120], n_folds=2, n_jobs=1, **given)
    names = [standing.name for standing in result.standings]
    assert (result.task, "adaboost" in names, "forest" in names) == (task, False, "best" in given)
    assert ("boosting (best)" in names) != ("best" in given)
    assert names.index("boosting") < names.index("constant")


@pytest.mark.filterwarnings("ignore:AdaBoost's first tree")
@pytest.mark.parametrize("how", ["groups", "time", "cv"])
def test_groups_time_and_cv_take_away_what_random_folds_flatter(how):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(20), 6)
    X, y = person[:, None] + rng.random((120, 1)) / 9, person % 2 + 0.5
    halves = [(person % 4 < 2, person % 4 >= 2), (person % 4 >= 2, person % 4 < 2)]
    given = {"cv": halves} if how == "cv" else {how: person}
    result = woodlot.compare(X, y, n_folds=2, best=False, n_jobs=1, **given)
    assert max(standing.metrics["r2"] for standing in result.standings) < 0.1
    held = rng.random(120) < 0.5
    assert woodlot.DecisionTreeRegressor().fit(X[~held], y[~held]).score(X[held], y[held]) > 0.5


def test_two_columns_that_may_be_an_event_and_a_time_need_a_task():
    X, targets = rows()
    with pytest.raises(ValueError, match="task='survival'"):
        woodlot.compare(X, targets["times"])


def test_folds_share_out_every_class():
    labels = np.repeat([0, 1, 2], [50, 10, 5])
    folds = validation_rows(woodlot.DecisionTreeClassifier(), labels, 5)
    assert sorted(np.concatenate(folds)) == list(range(65))
    assert {tuple(np.bincount(labels[fold])) for fold in folds} == {(10, 2, 1)}


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([True, False], "classification"),
        ([0, 1, 1], "classification"),
        (np.arange(100) % 10 * 1.0, "classification"),
        (pd.Series(np.arange(100) % 20, dtype="category"), "classification"),
        (np.arange(100) % 11, "regression"),
        ([0.5, 1.5] * 20, "regression"),
        (pl.Series([125, 100, 70, 120, 95, 60]), "regression"),
    ],
)
def test_the_task_follows_from_the_target(y, task):
    assert task_of(y, len(y)).name == task


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"n_folds": 1}, "n_folds must"),
        ({"n_folds": 9}, "as many rows"),
        ({"task": "x"}, "task must"),
        ({"best": "yes"}, "best must"),
        ({"task": "ranking"}, "Ranking needs groups"),
    ],
)
def test_bad_arguments_are_named(given, words):
    with pytest.raises(ValueError, match=words):
        woodlot.compare(np.eye(4), [0, 1, 0, 1], **given)
