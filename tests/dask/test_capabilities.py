"""A cluster gives the same model as a local fit, for each task and each argument of `fit`."""

import threading

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold

import woodlot as w
from woodlot.dask import coordinator

CUTS = [0, 0, 37, 600, 1100, 1470, 1500]
EARLY = {"n_estimators": 4, "n_iter_no_change": 2, "learning_rate": 0.9, "n_folds": 2}
EARLY |= {"max_leaf_nodes": 5}
BY_TIME = EARLY | {"n_folds": "auto"}
FEATURES = ["smooth", "patchy", "few", "town", "day"]


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster(3, processes=False, protocol="tcp") as client:
        yield client


@pytest.fixture
def check(client, frame, in_partitions, assert_same):
    """Return a check of both fits. A list of one name stands for that column's values."""

    def both_ways(estimator, target, columns=(), rows=frame, **arguments):
        def given(table):
            others = {
                name: table[value[0]] if name != "callbacks" and isinstance(value, list) else value
                for name, value in arguments.items()
            }
            return {"X": table[[*FEATURES, *columns]], "y": table[target], **others}

        expected = clone(estimator).fit(**given(rows))
        fitted = w.dask.fit(clone(estimator), **given(in_partitions(rows, CUTS)), client=client)
        assert_same(fitted._model, expected._model)
        return fitted

    return both_ways


def regressor(**params):
    return w.GradientBoostingRegressor(**EARLY | params)


def classifier(**params):
    return w.GradientBoostingClassifier(**EARLY | params)


def test_an_offset_by_name_and_by_value(check):
    check(regressor(loss="poisson"), "positive", ["exposure"], offset="exposure")
    check(classifier(), "two", offset=["exposure"], sample_weight=["weight"])


def test_an_offset_for_each_class(client, assert_same):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y, offset = np.repeat([0, 1, 2], 200), X[::-1] / 4
    X[:, 0] += y
    lazy = da.from_array(X, (200, 3)), da.from_array(y, 200)
    fitted = w.dask.fit(classifier(), *lazy, client=client, offset=da.from_array(offset, (250, 2)))
    assert_same(fitted._model, classifier().fit(X, y, offset=offset)._model)


def test_a_custom_loss(check):
    def pseudo_huber(y, score):
        root = np.sqrt(1 + (score - y) ** 2)
        return (score - y) / root, 1 / root

    check(regressor(loss=pseudo_huber), "number", sample_weight=["weight"])


class UnsendableError(Exception):
    def __init__(self):
        super().__init__("holds a lock")
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: KeyError("no such shop"), KeyError, "no such shop"),
        (UnsendableError, RuntimeError, "holds a lock"),
        (SystemExit, RuntimeError, "SystemExit"),
    ],
)
def test_a_loss_that_fails_on_one_worker(client, assert_tidy, make, kind, message):
    def loss(y, score):
        if y.max() == 299:
            raise make()
        return score - y, np.ones(len(y))

    X = da.arange(300.0, chunks=100)
    with pytest.raises(kind, match=message):
        w.dask.fit(regressor(loss=loss), X[:, None], X, client=client)
    assert_tidy(client)


def test_scoring(check):
    fitted = check(classifier(scoring="roc_auc"), "two", sample_weight=["weight"])
    assert 0.5 < fitted.validation_score_.max() <= 1


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (regressor(n_estimators=30, n_iter_no_change=30), "number"),
        (w.AdaBoostClassifier(n_estimators=30), "three"),
        (w.RandomForestRegressor(n_estimators=9, max_depth=3), "number"),
    ],
    ids=["boosting", "adaboost", "forest"],
)
def test_a_callback_hears_the_same_and_ends_the_fit(check, client, assert_tidy, estimator, target):
    heard = []

    def listen(round_):
        heard.append((round_.number, round_.train_loss, round_.validation_score))
        return round_.number == 3

    check(estimator, target, callbacks=[listen])
    assert len(heard) == 6
    np.testing.assert_array_equal(heard[:3], heard[3:])
    assert_tidy(client)


def test_a_blend_whole_and_cut_short_in_a_later_candidate(check):
    """An early end makes the workers go through the rounds again, as a lost worker does."""
    blend, numbers = regressor(n_estimators="auto", n_iter_no_change=1), []
    whole = check(blend, "number", callbacks=[lambda round_: numbers.append(round_.number)])
    cut = check(blend, "number", callbacks=[lambda round_: round_.number == numbers[-1] - 1])
    assert len(whole._model.candidates) >= len(cut._model.candidates) > 2


def test_sampling_by_gradient(check):
    check(classifier(sampling="gradient", subsample=0.4), "two", sample_weight=["weight"])


@pytest.fixture(params=["by trees", "by rows"])
def forest(request, monkeypatch):
    if request.param == "by rows":
        monkeypatch.setattr(coordinator, "_MEMORY_SHARE", 0.0)
    return w.RandomForestRegressor(n_estimators=3, max_depth=3, oob_score=True)


@pytest.mark.usefixtures("forest")
def test_extra_trees(check):
    check(w.ExtraTreesClassifier(n_estimators=3, max_depth=4), "three")


def test_groups(check):
    check(classifier(), "three", ["shop"], groups="shop")


@pytest.mark.usefixtures("short_trials")
def test_time(check):
    check(regressor(**BY_TIME | {"max_leaf_nodes": 2}), "number", time="day")


@pytest.mark.usefixtures("short_trials")
def test_time_and_groups(check):
    check(classifier(**BY_TIME), "two", time=["sorted"], groups=["shop"])


def test_a_trend(check):
    """Some workers have none of a trial model's rows."""
    estimator = regressor(preset="textbook", loss="poisson", trend=True)
    fitted = check(estimator, "positive", ["sorted"], time="sorted", sample_weight=["weight"])
    assert all(w.describe(fitted).trend)


def test_a_trend_within_series(check, frame):
    is_late = frame["sorted"] > frame["sorted"].median()
    is_small = is_late.to_numpy(bool) & (np.arange(len(frame)) % 3 == 0)
    rows = frame.assign(positive=frame["positive"] + 100 * ~is_small, line=is_small.astype(str))
    estimator = regressor(preset="textbook", trend=True)
    check(estimator, "positive", ["sorted", "line"], rows, time="sorted")


def test_a_forest_with_groups_or_time(check, forest):
    check(forest, "number", groups=["shop"])
    check(forest.set_params(oob_score=False), "number", time=["sorted"])


def test_copies_of_a_row_on_different_workers(check, frame, forest):
    rows = pd.concat([frame[:500]] * 3, ignore_index=True)
    check(forest, "number", rows=rows)
    check(regressor(), "number", rows=rows)
    check(classifier(), "two", rows=rows)


def test_near_copies_on_different_workers(check, frame):
    rows, rng = pd.concat([frame[:500]] * 3, ignore_index=True), np.random.default_rng(0)
    rows[["a", "b", "c"]] = np.tile(rng.normal(size=(500, 3)), (3, 1)) + rng.random((1500, 3)) / 100
    fitted = check(regressor(), "number", ["a", "b", "c"], rows=rows)
    assert fitted.validation_loss_[-1] != -fitted.validation_score_[-1]


@pytest.mark.filterwarnings("ignore:y is")
@pytest.mark.usefixtures("short_trials")
def test_outliers_of_which_some_are_limited(check, frame):
    is_peak = frame.index % 150 == 0
    rows = frame.assign(is_peak=is_peak, number=frame.number + 500 * is_peak)
    rows.loc[[700, 1201], "number"] = 1e6
    fitted = check(regressor(), "number", ["is_peak"], rows=rows)
    assert fitted.predict(rows).max() < 1000


@pytest.mark.filterwarnings("ignore:The model leans")
def test_intervals_for_later_rows(check, frame, forest):
    rows = frame.assign(number=frame.number + frame.day.rank() / 100)
    for estimator in (regressor(), forest):
        assert check(estimator, "number", rows=rows)._model.later_intervals


def test_text(check):
    fitted = check(classifier(text_features=["note"]), "two", ["note"])
    assert fitted._model.schema.columns[-1].kind == "text"
    check(w.RandomForestRegressor(n_estimators=2, max_depth=4), "number", ["note"])


@pytest.mark.parametrize("params", [{}, {"subsample": 0.7, "n_folds": 1}])
def test_ranking_with_queries_split_among_workers(check, params):
    ranker = w.GradientBoostingRanker(**EARLY | params)
    check(ranker, "relevance", ["query"], groups="query", sample_weight=["weight"])


def test_survival(check):
    survival = w.GradientBoostingSurvival(**EARLY)
    check(survival, ["event", "lasted"], sample_weight=["weight"], offset=["exposure"])


def test_several_targets(check, forest):
    check(forest, ["number", "positive"])
    check(regressor(), ["number", "positive"])


def test_several_labels_of_which_a_partition_has_one_value(check):
    check(classifier(), ["two", "last_rows"])
    check(w.RandomForestClassifier(n_estimators=2, max_depth=3), ["last_rows", "event"])


def test_several_quantiles(check):
    check(regressor(loss="quantile", quantile=[0.1, 0.5, 0.9]), "number")


def test_arrays_of_several_targets_and_of_survival(client, assert_same):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    outcomes = np.rec.fromarrays([rng.random(400) < 0.6, np.exp(X[:, 0])], names="event,time")
    for estimator, y in [
        (regressor(), X[:, :2] ** 2),
        (w.GradientBoostingSurvival(**EARLY), np.asarray(outcomes)),
    ]:
        lazy = da.from_array(X, (150, 3)), da.from_array(y, (90, 1)[: y.ndim])
        fitted = w.dask.fit(clone(estimator), *lazy, client=client)
        assert_same(fitted._model, estimator.fit(X, y)._model)


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (regressor(cv=KFold(2)), {}, "cv is not available on a cluster"),
        (regressor(), {"checkpoint": "kept"}, "checkpoint is not available on a cluster"),
        (regressor(), {"groups": np.zeros(8)}, "groups must be a Dask series or array"),
        (regressor(), {"time": "day"}, "time is the column 'day', but X has no column names"),
        (w.AdaBoostRegressor(), {"offset": "a"}, "AdaBoostRegressor takes no offset"),
        (w.GradientBoostingRanker(), {}, "Ranking needs groups"),
    ],
)
def test_what_cannot_work_is_refused_by_name(client, estimator, arguments, message):
    X = da.ones((8, 2), chunks=4)
    with pytest.raises((ValueError, TypeError), match=message):
        w.dask.fit(estimator, X, X[:, 0], client=client, **arguments)


def test_an_additive_model(check):
    paired = regressor(preset="additive", n_folds=1, n_iter_no_change=None, n_interactions=2)
    fitted = check(paired, "positive", sample_weight=["weight"])
    assert any(len(term.columns) == 2 for term in w.scorecard(fitted).terms)
