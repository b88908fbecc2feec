"""Fitting and predicting in processes that others start."""

import multiprocessing
import signal
import threading
from concurrent.futures import ProcessPoolExecutor

import joblib
import pytest
from machines.child import PATIENCE, count_threads, in_child
from machines.models import FAMILIES, answers, estimator, fitted_answers, table
from numpy.testing import assert_array_equal, assert_equal
from sklearn.model_selection import GridSearchCV

X, y = table()


def forked(function, *args):
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, signal.alarm, (PATIENCE,)) as pool:
        return pool.submit(function, *args).result()


def fit_on_new_threads(family):
    before = count_threads()
    found = fitted_answers(family, X, y)
    assert count_threads() > before
    return found


def fit_then_fork(family, generations):
    expected = fit_on_new_threads(family)
    if generations:
        assert_array_equal(forked(fit_then_fork, family, generations - 1), expected)
        assert_array_equal(fitted_answers(family, X, y), expected)
    return expected


@pytest.mark.parametrize("family", ["forest", "boosting"])
def test_a_child_and_a_grandchild_fit_on_threads_of_their_own(family):
    in_child(fit_then_fork, family, 2)


def fork_while_fitting():
    expected, done = fitted_answers("boosting", X, y), threading.Event()

    def keep_fitting():
        while not done.is_set():
            fitted_answers("forest", X, y)

    other = threading.Thread(target=keep_fitting)
    other.start()
    try:
        for _ in range(4):
            assert_array_equal(forked(fit_on_new_threads, "boosting"), expected)
    finally:
        done.set()
        other.join()


def test_a_fork_while_another_thread_is_fitting():
    in_child(fork_while_fitting)


def test_joblib_workers_fit_the_same_models_from_mapped_arrays():
    fits = (joblib.delayed(estimator(family).fit)(X, y) for family in FAMILIES)
    assert X.nbytes > 1 << 20, "joblib maps only larger arrays"
    models = joblib.Parallel(2)(fits)
    assert_equal([answers(m, X) for m in models], [fitted_answers(f, X, y) for f in FAMILIES])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_search_on_two_processes_scores_as_on_one(family):
    def scores(n_jobs):
        grid = {"max_depth": [2, 4]}
        search = GridSearchCV(estimator(family), grid, cv=2, n_jobs=n_jobs, error_score="raise")
        return search.fit(X[:4000], y[:4000]).cv_results_["mean_test_score"]

    assert_array_equal(scores(2), scores(1))
