"""Fits on real worker processes, against the estimators' own."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from reference.internals import fit_result
from sklearn.base import clone

import woodlot as w
from woodlot.dask import coordinator
from woodlot.dask.fitting import fit_partitions
from woodlot.dask.partitions import split
from woodlot.dataset.arguments import FitArguments

CUTS = [0, 0, 37, 600, 600, 1100, 1470, 1500]
EARLY = {"n_estimators": 8, "n_iter_no_change": 2, "learning_rate": 0.9}
FAMILIES = [
    (w.GradientBoostingClassifier(**EARLY, n_folds=2), "three"),
    (w.GradientBoostingRegressor(preset="textbook", n_estimators=4), "number"),
    (w.AdaBoostClassifier(n_estimators=4), "three"),
    (w.RandomForestRegressor(n_estimators=5, max_depth=6, oob_score=True), "number"),
]


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster(3) as client:
        yield client


@pytest.fixture
def prepare(client, table, in_partitions, assert_same):
    """Make the Dask frames, and return a job that fits both ways and compares everything."""

    def job_for(estimator, target, weights=None):
        X, targets = table
        frame = X.assign(y=targets[target], weight=weights)
        lazy = in_partitions(frame, CUTS)
        collections = lazy[list(X)], lazy.y, None if weights is None else lazy.weight

        def both_ways():
            expected = clone(estimator).fit(X, frame.y, weights)
            fitted = w.dask.fit(clone(estimator), *collections, client)
            assert_same(fitted._model, expected._model)
            assert fitted.params_ == expected.params_
            return fitted

        return both_ways

    return job_for


@pytest.fixture
def check(prepare):
    return lambda *case: prepare(*case)()


@pytest.fixture
def by_rows(monkeypatch):
    monkeypatch.setattr(coordinator, "_MEMORY_SHARE", 0.0)


@pytest.mark.parametrize(("estimator", "target"), FAMILIES, ids=lambda case: str(case)[:24])
def test_three_workers_give_the_local_model(check, client, assert_tidy, estimator, target):
    check(estimator, target)
    assert_tidy(client)


@pytest.mark.usefixtures("by_rows")
def test_a_forest_too_large_for_a_worker(check):
    check(w.RandomForestClassifier(n_estimators=3, max_depth=6, oob_score="f1_macro"), "three")


def test_weights_with_whole_partitions_of_zeros(check, table):
    weights = table[1].weight.where((table[1].index >= 37) & (table[1].index % 7 > 0), 0.0)
    forest = w.RandomForestClassifier(
        n_estimators=4, max_depth=5, oob_score=True, class_weight="balanced"
    )
    assert np.isnan(check(forest, "three", weights).oob_decision_function_[:37]).all()
    booster = check(w.GradientBoostingRegressor(**EARLY, n_folds=1), "number", weights)
    assert booster.predict_interval(table[0]).shape == (1500, 2)


def test_a_class_of_no_weight_is_dropped_before_the_schema_is_learnt(check):
    check(w.AdaBoostClassifier(n_estimators=2, class_weight={"rare": 0, "low": 3}), "three")


def test_arrays_cut_unlike_each_other(client, assert_same):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(40_000, 4)).astype(np.float32)
    X[:, 3] = np.arange(len(X))
    y = (X[:, 0] > X[:, 1]).astype(np.int8)
    estimator = w.GradientBoostingClassifier(n_estimators=2)
    lazy = da.from_array(X, (15_000, 3)), da.from_array(y, 7_000)
    fitted = w.dask.fit(clone(estimator), *lazy, client=client)
    assert_same(fitted._model, estimator.fit(X, y)._model)


@pytest.mark.parametrize("how", ["one reading", "two readings", "array", "persisted", "sorted"])
def test_parquet_files(client, table, tmp_path, assert_same, how):
    X, targets = table
    whole = X.assign(y=targets.number)
    for i in range(6):
        whole.iloc[250 * i : 250 * (i + 1)].to_parquet(tmp_path / f"part.{i}.parquet")
    frame, columns = dd.read_parquet(tmp_path), ["smooth", "town", "patchy"]
    if how == "persisted":
        frame = client.persist(frame)
    with client.as_current(), dask.config.set(scheduler=client):
        if how == "sorted":
            frame, whole = frame.sort_values("smooth"), whole.sort_values("smooth")
        y = frame.y
        if how == "two readings":
            frame, columns = dd.read_parquet(tmp_path), list(whole)
            y = dd.read_parquet(tmp_path, columns=["y"]).y
        elif how == "array":
            y = da.from_array(whole.y.to_numpy(), 250)
        fitted = w.dask.fit(w.DecisionTreeRegressor(max_depth=4), frame[columns], y)
    expected = clone(fitted).fit(whole[columns], whole.y.to_numpy() if how == "array" else whole.y)
    assert_same(fitted._model, expected._model)


def test_only_bins_move_between_workers(client, tmp_path):
    def received(dask_worker):
        return sum(entry["total"] for entry in dask_worker.transfer_incoming_log)

    X = da.random.default_rng(0).normal(size=(400_000, 10), chunks=(25_000, 10))
    before = sum(client.run(received).values())
    w.dask.fit(w.AdaBoostClassifier(n_estimators=1, max_bins=255), X, X[:, 0] > 0, client=client)
    # A row of eighty bytes becomes ten bins and a label of four bytes. The scheduler decides which
    # partitions move, so the bound allows for all of them, and for the bin edges' whole sample.
    bins, sample = 400_000 * 15, 32_640 * 81
    assert 0 < sum(client.run(received).values()) - before < bins + sample


def test_a_sample_of_validation_rows(client, table, in_partitions):
    X, targets = table
    lazy = in_partitions(X.assign(y=targets.number), CUTS)
    estimator = w.GradientBoostingRegressor(**EARLY, n_folds=2)
    unseen = fit_partitions(estimator, split(lazy[list(X)], lazy.y), client, 200).out_of_sample
    expected = fit_result(estimator, X, targets.number, n_out_of_sample=200).out_of_sample
    assert len(unseen.rows) == 200
    np.testing.assert_array_equal(unseen.rows, expected.rows)
    np.testing.assert_array_equal(unseen.scores, expected.scores)
    np.testing.assert_array_equal(unseen.targets.y, targets.number[expected.rows])


def test_two_fits_at_once(prepare):
    # Dask can hang if one thread selects columns while another plans, so the frames come first.
    jobs = [prepare(*case) for case in FAMILIES[1:3]]
    with ThreadPoolExecutor(2) as pool:
        fits = pool.map(lambda job: job(), jobs)
        assert [fitted.n_estimators_ for fitted in fits] == [4, 4]


def test_threads_take_turns_at_planning(monkeypatch):
    frame = pd.DataFrame({"x": [0.0, 1.0, 2.0, 3.0], "y": [0.0, 1.0, 2.0, 3.0]})
    model, lazy = w.DecisionTreeRegressor().fit(frame[["x"]], frame.y), dd.from_pandas(frame, 2)
    X, y, settings = lazy[["x"]], lazy.y, copy.deepcopy(dask.config.config)
    planning, counts = [], []

    def slowly(plan):
        def slow(*args, **options):
            planning.append(plan)
            time.sleep(0.02)
            counts.append(len(planning))
            planning.pop()
            return plan(*args, **options)

        return slow

    monkeypatch.setattr(dd, "map_partitions", slowly(dd.map_partitions))
    monkeypatch.setattr(dd.DataFrame, "map_partitions", slowly(dd.DataFrame.map_partitions))
    with ThreadPoolExecutor(4) as pool:
        calls = [(split, X, y), (w.dask.predict, model, X)] * 4
        list(pool.map(lambda call: call[0](*call[1:]), calls))
    assert counts == [1] * 8
    assert dask.config.config == settings


def test_progress_and_warnings_reach_the_client(client, capsys):
    frame = pd.DataFrame({"flat": 1.0, "id": [f"row {i}" for i in range(40)], "y": [0, 1] * 20})
    lazy = dd.from_pandas(frame, npartitions=2)
    y = dd.from_pandas(frame.y.set_axis(frame.index + 1), npartitions=2).clear_divisions()
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        w.dask.fit(w.AdaBoostClassifier(verbose=True), lazy[["flat", "id"]], y, client=client)
    messages = " ".join(str(warning.message) for warning in caught)
    for expected in ("'id' is ignored", "no better than chance"):
        assert messages.count(expected) == 1
    assert "1/1" in capsys.readouterr().err


def test_an_index_that_is_a_reordering_across_partitions_is_refused(client):
    frame = pd.DataFrame({"x": np.arange(40) / 3, "y": np.arange(40) % 7})
    X, y = (
        dd.from_pandas(table, npartitions=2, sort=False).clear_divisions()
        for table in (frame[["x"]], frame.y[::-1])
    )
    with pytest.raises(ValueError, match="X and y have the same index labels"):
        w.dask.fit(w.DecisionTreeRegressor(), X, y, client=client)


def test_text_and_row_numbers_are_read_as_on_one_machine(client):
    rows = np.random.default_rng(0).permutation(200)
    days = (np.datetime64("2024-01-01") + rows * 7 % 90).astype(str)
    frame = pd.DataFrame({"id": rows, "day": days, "fee": [f"${i * 37 % 101}" for i in rows]})
    frame["y"] = np.where(rows < 90, "no", "yes")
    lazy = dd.from_pandas(frame, npartitions=3)
    model, X = w.DecisionTreeClassifier(), lazy.drop(columns="y")
    with pytest.warns(UserWarning, match="'id' gives the target away"):
        model = w.dask.fit(model, X, lazy.y, client=client)
    assert [c.kind for c in w.describe(model).columns] == ["number", "datetime", "number"]
    with pytest.raises(ValueError, match="'id' holds 500, far outside the row numbers 0 to 199"):
        model.predict(frame.assign(id=500))


def lazily(values, chunks=4):
    return da.from_array(np.asarray(values), chunks)


X8, Y8 = lazily(np.arange(16.0).reshape(8, 2)), lazily(np.arange(8.0))
FRAME = dd.from_pandas(pd.DataFrame({"a": np.arange(8.0)}), npartitions=2)


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"warm_start": True}, (X8, Y8), "warm_start is not available"),
        ({"n_estimators": -1}, (X8, Y8), "n_estimators"),
        ({}, (np.zeros((8, 2)), Y8), "must be a Dask data frame or array"),
        ({}, (X8, np.zeros(8)), "y must be a Dask series or array"),
        ({}, (Y8, Y8), "must have rows and columns"),
        ({}, (X8, Y8[:7]), "8 rows but y has 7"),
        ({}, (X8[:0], Y8[:0]), "no rows"),
        ({}, (FRAME, lazily(np.arange(8.0), 2)), "2 partitions but y has 4"),
        ({}, (FRAME, lazily(np.arange(8.0), 5)), "In partition .: X has 4 rows but y has"),
        ({}, (X8, lazily([1, 2, 3, 4, 5, np.nan, 7, 8])), "In partition 1: y has a missing value"),
        ({}, (X8, Y8 * 1e31), "the limit is"),
        ({}, (X8, Y8, Y8 - 1), "must not be negative"),
        ({}, (X8, Y8, Y8 * 0), "Every weight"),
        ({"loss": "gamma"}, (X8, Y8), "needs a target above zero"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(client, assert_tidy, params, arguments, message):
    estimator = w.GradientBoostingRegressor(**params)
    with pytest.raises((ValueError, TypeError), match=message):
        w.dask.fit(estimator, *arguments, client=client)
    assert not hasattr(estimator, "params_")
    assert_tidy(client)


def test_labels_must_repeat_in_the_table_but_not_in_a_partition(client):
    X, tree = lazily(np.zeros((300, 1)), 150), w.DecisionTreeClassifier()
    with pytest.raises(ValueError, match="300 different labels in 300 rows"):
        w.dask.fit(tree, X, lazily(np.arange(300)), client=client)
    assert len(w.dask.fit(tree, X, lazily(np.arange(300) % 160), client=client).classes_) == 160


def test_no_client():
    with pytest.raises(ValueError, match="no Dask client"):
        w.dask.fit(w.DecisionTreeRegressor(), X8, Y8)


def test_a_partition_that_changes_is_refused(client, tmp_path):
    def growing():
        with open(tmp_path / "readings", "ab") as readings:
            readings.write(b".")
            n_rows = 5 + readings.tell()
        return FitArguments(np.arange(n_rows)[:, None], np.arange(n_rows))

    with pytest.raises(ValueError, match="had 6 rows when first read, and now has 7"):
        fit_partitions(w.DecisionTreeRegressor(), [dask.delayed(growing)()], client)


def test_ctrl_c_leaves_nothing(client, assert_tidy):
    def interrupt(round_):
        raise KeyboardInterrupt

    estimator = w.GradientBoostingRegressor(n_estimators=1_000_000)
    with pytest.raises(KeyboardInterrupt) as kept_with_its_frames:
        w.dask.fit(estimator, X8, Y8, client=client, callbacks=[interrupt])
    assert_tidy(client)
    assert kept_with_its_frames.traceback
    assert not hasattr(estimator, "params_")
