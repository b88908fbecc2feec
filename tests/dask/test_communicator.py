"""The algorithms on several workers, with threads standing in for workers."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from reference.internals import prepared

import woodlot as w
from woodlot.algorithms.rounds import Progress
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
from woodlot.dataset.dataset import Dataset

EARLY = {"n_estimators": 12, "n_iter_no_change": 2, "learning_rate": 0.9}
TEXTBOOK = {"preset": "textbook", "n_estimators": 4}
CASES = [
    (w.DecisionTreeClassifier(criterion="entropy"), "three"),
    (w.DecisionTreeRegressor(max_leaf_nodes=20), "number"),
    (w.RandomForestClassifier(n_estimators=3, voting="hard"), "three"),
    (w.RandomForestRegressor(n_estimators=3, max_samples=0.7, max_depth=7), "number"),
    (w.AdaBoostClassifier(n_estimators=4), "three"),
    (w.AdaBoostClassifier(n_estimators=4, sampling="resample"), "two"),
    (w.AdaBoostRegressor(n_estimators=4), "number"),
    (w.GradientBoostingClassifier(**TEXTBOOK), "three"),
    (w.GradientBoostingClassifier(**EARLY, n_folds=2), "three"),
    (w.GradientBoostingClassifier(**EARLY, n_folds=1), "two"),
    (w.GradientBoostingRegressor(**EARLY, n_folds=3), "number"),
    (w.GradientBoostingRegressor(n_estimators=4, monotonic_cst={"smooth": 1}), "number"),
    (w.GradientBoostingRegressor(**TEXTBOOK, loss="absolute_error"), "number"),
    (w.GradientBoostingRegressor(n_estimators=4, loss="huber"), "number"),
    (w.GradientBoostingRegressor(n_estimators=4, loss="quantile", quantile=0.8), "number"),
    (w.GradientBoostingRegressor(n_estimators=4, loss="poisson"), "positive"),
]


def copied(value):
    return pickle.loads(pickle.dumps(value))


def on_workers(job, whole, cuts, done=()):
    """Return each worker's rounds and model, when the rows are cut at these positions."""
    size = len(cuts) - 1
    barrier, parts = threading.Barrier(size, timeout=10), [None] * size

    def worker(rank, rows):
        def reduce(operation, values):
            parts[rank] = values
            barrier.wait()
            answer = {"sum": np.sum, "max": np.max}[operation](parts, axis=0)
            barrier.wait()
            return answer

        source = whole.matrix
        matrix = BinMatrix(source.schema, source.features, source.bins, rows.stop - rows.start)
        for j in range(len(matrix.features)):
            matrix.column(j)[:] = source.column(j)[rows]
        communicator = Communicator(cuts[-1], rows.start, rank, size, reduce)
        texts = {j: words.take(np.r_[rows]) for j, words in whole.texts.items()}
        targets, n_threads = whole.targets.take(rows), 1 + rank % 2
        data = Dataset.of(matrix, targets, n_threads, communicator=communicator)
        # A forest's model empties its rounds' trees, so each round is copied when it is reported.
        rounds = []
        progress = Progress(lambda round_: rounds.append(copied(round_)), copied(list(done)))
        return rounds, job.run(replace(data, texts=texts), progress).model

    def guarded(*args):
        try:
            return worker(*args)
        except threading.BrokenBarrierError:
            return None
        except Exception:
            barrier.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(guarded, range(size), (slice(*pair) for pair in pairwise(cuts))))


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize(("estimator", "target"), CASES, ids=lambda case: str(case)[:28])
def test_workers_make_the_lone_model_and_can_resume(
    table, assert_same, estimator, target, weighted
):
    X, targets = table
    job, data = prepared(estimator, X, targets[target], targets.weight if weighted else None)
    check_workers(job, data, assert_same)


def poisson(y, score):
    return np.exp(score) - y, np.exp(score)


def squared(y, score):
    return score - y, np.ones(len(y))


FEW = {"n_estimators": 4, "n_iter_no_change": 2, "learning_rate": 0.9, "max_leaf_nodes": 4}
FOREST = {"n_estimators": 3, "max_depth": 3}
JOBS = {
    "best": (
        w.GradientBoostingClassifier(**FEW | {"n_estimators": "auto"}, preset="best", n_folds=2),
        "two",
        {},
    ),
    "compact": (
        w.GradientBoostingRegressor(**FEW | {"n_estimators": "auto"}, preset="compact", n_folds=2),
        "number",
        {},
    ),
    "refitted leaves": (
        w.GradientBoostingClassifier(**FEW | {"n_estimators": "auto"}, n_folds=2),
        "three",
        {},
    ),
    "extra trees": (w.ExtraTreesRegressor(**FOREST), "number", {}),
    "pruning": (w.RandomForestRegressor(**FOREST, ccp_alpha=0.05), "number", {}),
    "gradient sampling": (
        w.GradientBoostingRegressor(**FEW, sampling="gradient", subsample=0.4),
        "number",
        {},
    ),
    "offset": (w.GradientBoostingRegressor(**FEW, loss="poisson"), "positive", {"offset": "few"}),
    "custom loss": (w.GradientBoostingRegressor(**FEW, loss=squared), "number", {}),
    "log link": (w.GradientBoostingRegressor(**FEW, loss=poisson), "positive", {"offset": "few"}),
    "log link, blend": (
        w.GradientBoostingRegressor(
            **FEW | {"n_estimators": "auto"}, loss=poisson, preset="best", n_folds=2
        ),
        "positive",
        {},
    ),
    "scoring": (w.GradientBoostingClassifier(**FEW, scoring="accuracy"), "three", {}),
    "groups": (w.GradientBoostingClassifier(**FEW), "two", {"groups": "shop"}),
    "time": (w.GradientBoostingRegressor(**FEW), "number", {"time": "sorted"}),
    "forest, groups": (w.RandomForestRegressor(**FOREST), "number", {"groups": "shop"}),
    "forest, time": (w.RandomForestRegressor(**FOREST), "number", {"time": "sorted"}),
    "ranking": (w.GradientBoostingRanker(**FEW), "relevance", {"groups": "query"}),
    "survival": (w.GradientBoostingSurvival(**FEW), ["event", "lasted"], {}),
    "targets": (w.GradientBoostingRegressor(**FEW), ["number", "positive"], {}),
    "labels": (w.GradientBoostingClassifier(**FEW), ["two", "last_rows"], {}),
    "quantiles": (
        w.GradientBoostingRegressor(**FEW, loss="quantile", quantile=[0.2, 0.8]),
        "number",
        {},
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_every_job_with_an_empty_worker_and_after_resuming(frame, assert_same, name):
    estimator, target, columns = JOBS[name]
    X = frame[["smooth", "patchy", "town", "note"]]
    arguments = {argument: frame[column] for argument, column in columns.items()}
    job, data = prepared(estimator, X, frame[target], frame.weight, **arguments)
    assert data.texts
    check_workers(job, data, assert_same)


def check_workers(job, data, assert_same):
    expected = job.run(data, Progress()).model
    answers = on_workers(job, data, [0, 0, 101, 1480, 1500])
    for _, model in answers:
        assert_same(model, expected)
    for done in (answers[0][0][:2], answers[0][0]):
        for _, model in on_workers(job, data, [0, 800, 1500], done):
            assert_same(model, expected)


@pytest.mark.parametrize(
    "estimator",
    [
        w.GradientBoostingRegressor(n_estimators=3),
        w.RandomForestRegressor(n_estimators=1, max_depth=6),
    ],
)
def test_a_table_large_enough_for_quantized_sums(assert_same, estimator):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300_000, 5)).astype(np.float32)
    job, data = prepared(estimator, X, X[:, 0] * X[:, 1] + rng.normal(size=len(X)), None)
    expected = job.run(data, Progress()).model
    for _, model in on_workers(job, data, [0, 1000, 170_001, 300_000]):
        assert_same(model, expected)
