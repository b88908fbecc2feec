"""Ctrl-C stops a fit, and loses nothing."""

import signal
from contextlib import contextmanager

import pytest
from machines.child import in_child
from machines.models import answers, estimator, fitted_answers, table
from numpy.testing import assert_array_equal

X, y = table(3000)


@contextmanager
def interrupted(is_time):
    """Expect the block to end in Ctrl-C, sent when `is_time` first holds for the running frame.

    `is_time` is asked between Python's steps, and wherever the core looks for signals.
    """

    def tick(_, frame):
        if is_time(frame):
            signal.signal(signal.SIGPROF, signal.SIG_IGN)
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGPROF, tick)
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def first_time_in(function):
    return lambda frame: frame.f_code.co_name == function


def third_time_in(function):
    """Wait for the third stop in one call into the core. Python alone would stop only once."""
    stops = []

    def is_time(frame):
        if frame.f_code.co_name != function:
            return False
        stops.append((frame, frame.f_lasti))
        return stops.count(stops[-1]) == 3

    return is_time


def stop_and_start_again(family, n_jobs, large, function, params):
    model = estimator(family, n_jobs=n_jobs).fit(X, y)
    given, resolved, expected = model.get_params(), model.params_, answers(model, X)
    X_large, y_large = table(*large)
    with interrupted((third_time_in if function == "grow" else first_time_in)(function)):
        model.set_params(**params).fit(X_large, y_large)
    assert model.params_ == resolved
    assert model.n_features_in_ == X.shape[1]
    assert_array_equal(answers(model, X), expected)
    assert_array_equal(answers(model.set_params(**given).fit(X, y), X), expected)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("family", ["forest", "adaboost", "boosting"])
def test_among_endless_rounds(family, n_jobs):
    function = {"forest": "grow", "adaboost": "rounds", "boosting": "_advance"}[family]
    slow = (
        {"max_depth": None, "max_features": 1.0} if family == "forest" else {"learning_rate": 1e-6}
    )
    endless = {"n_estimators": 1_000_000} | slow
    # One call into the core grows a batch of a forest's trees, and must last for three stops.
    shape = (1_000_000, 20) if family == "forest" else (30_000, 6)
    in_child(stop_and_start_again, family, n_jobs, shape, function, endless)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_inside_one_huge_tree(n_jobs):
    in_child(stop_and_start_again, "tree", n_jobs, (1_000_000, 20), "grow", {"max_depth": None})


def stop_a_warm_start():
    model = estimator("forest", warm_start=True).fit(X, y)
    with interrupted(first_time_in("grow")):
        model.set_params(n_estimators=1_000_000).fit(X, y)
    found = answers(model.set_params(n_estimators=6).fit(X, y), X)
    assert_array_equal(found, fitted_answers("forest", X, y, n_estimators=6))


def test_a_warm_start_goes_on_from_where_it_was():
    in_child(stop_a_warm_start)
