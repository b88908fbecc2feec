"""When memory runs out, at whatever point, the result is a MemoryError."""

import threading

import pytest
from machines.child import count_threads, in_child, spare_memory
from machines.models import FAMILIES, answers, estimator, fitted_answers, table
from numpy.testing import assert_array_equal

import woodlot

MB = 1 << 20


def attempts(function, step):
    """Calls it with more and more memory. Gives its first result, and the failures before that."""
    n_failures = 0
    while True:
        try:
            with spare_memory(n_failures * step):
                return function(), n_failures
        except MemoryError:
            n_failures += 1


def fit_in_little_memory(family, threads_are_started):
    X, y = table(200_000)
    model = estimator(family, n_jobs=3 if threads_are_started else 1)
    earlier = answers(model.fit(X[:30_000], y[:30_000]), X[:9])

    def fit():
        try:
            return model.set_params(n_jobs=3).fit(X, y)
        except MemoryError:
            assert model._model.n_rows == 30_000
            raise

    _, n_failures = attempts(fit, MB)
    assert n_failures > 0
    assert (answers(model, X[:9]) != earlier).any()
    assert_array_equal(answers(model, X), fitted_answers(family, X, y))


@pytest.mark.parametrize("threads_are_started", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_fit_fails_cleanly_until_it_has_enough(family, threads_are_started):
    in_child(fit_in_little_memory, family, threads_are_started)


def fit_without_room_for_threads():
    X, y = table()
    expected, before = fitted_answers("forest", X, y, n_jobs=1), count_threads()
    # A thread's stack alone takes more, unless an ended thread has left one.
    with spare_memory(MB):
        with pytest.raises(RuntimeError, match="can't start new thread"):
            threading.Thread().start()
        model = estimator("forest").fit(X[:2000], y[:2000])
    assert count_threads() == before
    assert_array_equal(answers(model, X[:2000]), fitted_answers("forest", X[:2000], y[:2000]))
    assert_array_equal(fitted_answers("forest", X, y), expected)
    assert count_threads() > before


def test_a_fit_does_without_threads_that_cannot_start():
    in_child(fit_without_room_for_threads)


def load_and_predict_in_little_memory(path, X):
    found, n_failures = attempts(lambda: woodlot.load(path).predict(X), MB // 2)
    assert n_failures > 0
    return found


def test_loading_and_predicting_fail_cleanly_too(tmp_path):
    X, _ = table()
    model = woodlot.RandomForestRegressor(n_estimators=6, min_samples_leaf=1, n_jobs=3)
    model.fit(X, X.sum(axis=1)).save(path := tmp_path / "model.woodlot")
    assert_array_equal(in_child(load_and_predict_in_little_memory, path, X), model.predict(X))
