"""When memory runs out, at whatever point, the result is a MemoryError."""

import resource
import threading
from contextlib import suppress

import pytest
from machines.child import count_threads, in_child, spare_memory
from machines.models import FAMILIES, answers, estimator, fitted_answers, table
from numpy.testing import assert_array_equal

import woodlot

MB = 1 << 20


def attempts(function, step, kind=resource.RLIMIT_DATA):
    """Call the function with ever more memory. Return its result, and the failures before that."""
    n_failures = 0
    while True:
        try:
            with spare_memory(n_failures * step, kind):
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


@pytest.mark.parametrize(
    ("family", "threads_are_started"), [("tree", False), *((family, True) for family in FAMILIES)]
)
def test_a_fit_fails_cleanly_until_it_has_enough(family, threads_are_started):
    in_child(fit_in_little_memory, family, threads_are_started)


def deep_in_the_stack(function, depth=100):
    """Call the function below many calls, each of which takes room on the system's stack."""
    return next(map(deep_in_the_stack, [function], [depth - 1])) if depth else function()


def start_threads_without_addresses():
    X, y = table()
    # The system ends any program whose stack cannot grow, so the stack is grown beforehand.
    expected = deep_in_the_stack(lambda: fitted_answers("forest", X, y, n_jobs=1))
    found, _ = attempts(lambda: fitted_answers("forest", X, y), MB, resource.RLIMIT_AS)
    assert_array_equal(found, expected)


def test_a_new_thread_does_not_abort_for_want_of_its_local_data():
    in_child(start_threads_without_addresses)


def fit_without_room_for_threads():
    X, y = table()
    expected, never = fitted_answers("forest", X, y, n_jobs=1), threading.Event()
    # A new stack takes more than is spare. These use up any that ended threads have left.
    with spare_memory(MB), suppress(RuntimeError):
        while True:
            threading.Thread(target=never.wait, daemon=True).start()
    before = count_threads()
    with spare_memory(3 * MB):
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
