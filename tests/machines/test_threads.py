"""Callers on several threads of one process."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from machines.child import PATIENCE, count_threads, in_child
from machines.models import FAMILIES, answers, estimator, fitted_answers, table
from numpy.testing import assert_array_equal, assert_equal

X, y = table()


def at_once(function, jobs):
    start = threading.Barrier(len(jobs), timeout=PATIENCE)

    def run(job):
        start.wait()
        return function(job)

    with ThreadPoolExecutor(len(jobs)) as callers:
        return list(callers.map(run, jobs))


@pytest.mark.parametrize("family", FAMILIES)
def test_many_threads_predict_on_one_model(family):
    rows = X.round(1)
    fitted = estimator(family, categorical_features=[1]).fit(rows, y)
    expected = answers(fitted, rows)
    # The copy has yet to derive its tables, so the callers race to do that too.
    model = pickle.loads(pickle.dumps(fitted))

    def predict(n_rows):
        for start in range(10):
            batch = slice(start, start + n_rows)
            assert_array_equal(answers(model, rows[batch]), expected[batch])

    at_once(predict, [1, 7, 300, 10_000] * 3)


def test_fits_at_once_do_not_disturb_each_other():
    families = [*FAMILIES] * 2
    found = at_once(lambda family: fitted_answers(family, X, y), families)
    assert_equal(found, [fitted_answers(family, X, y, n_jobs=1) for family in families])


def fit_on_passing_threads():
    def fit(family):
        fitted_answers(family, X, y)
        assert count_threads() > before + 1

    before = count_threads()
    at_once(fit, FAMILIES)
    # A thread's workers end just after Python has seen it end.
    while count_threads() > before:
        time.sleep(0.01)


def test_a_caller_that_ends_leaves_no_threads_behind():
    in_child(fit_on_passing_threads)
