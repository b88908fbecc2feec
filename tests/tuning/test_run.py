"""Rounds that are grown ahead of Python, and candidates that share the threads."""

import numpy as np
import pytest
from numpy.testing import assert_equal
from reference.compare import arrays_of
from reference.internals import fit_result, started
from reference.tables import random_table
from tuning.samples import daily, noisy

from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor
from woodlot.algorithms.boosting import Booster
from woodlot.algorithms.rounds import Progress
from woodlot.tuning.run import CHECK_EVERY, Runner, run, run_together

QUICK = {"learning_rate": 0.3, "n_iter_no_change": 7}


def with_copies():
    X, y = noisy(300)
    return np.tile(X, (4, 1)), np.tile(y > 0, 4)


def with_classes():
    table = random_table(0, 5000)
    return table.X, table.target(3)


CASES = {
    "a blend": (Regressor, {"n_iter_no_change": 30, "n_folds": 3}, lambda: noisy(600)),
    "the best preset": (Regressor, QUICK | {"preset": "best", "n_folds": 2}, lambda: noisy(600)),
    "a limit on memorising": (Classifier, QUICK | {"blend": None}, with_copies),
    "a tree for each class": (
        Classifier,
        QUICK | {"preset": "textbook", "n_folds": 2},
        with_classes,
    ),
    "trials by time": (Regressor, QUICK | {"blend": None}, lambda: daily(1500)),
}


@pytest.mark.filterwarnings("ignore:The model leans on the date")
@pytest.mark.parametrize("name", CASES)
def test_running_ahead_on_any_threads_gives_the_model_of_one_round_at_a_time(name):
    kind, params, table = CASES[name]
    X, y = table()
    in_step = kind(**params, n_jobs=1).fit(X, y, callbacks=[lambda result: False])
    for n_jobs in (1, 2, 7):
        ahead = kind(**params, n_jobs=n_jobs).fit(X, y)
        assert_equal(arrays_of(ahead), arrays_of(in_step))
        assert ahead._model.candidates == in_step._model.candidates


@pytest.fixture
def batches(monkeypatch):
    """The number of rounds in each batch that a booster queues."""
    sizes, queue_rounds = [], Booster.queue_rounds

    def noting(booster, *arguments):
        queue_rounds(booster, *arguments)
        sizes.append(len(booster._queued_rates))

    monkeypatch.setattr(Booster, "queue_rounds", noting)
    return sizes


def test_rounds_are_queued_up_to_the_patience_and_none_is_grown_in_vain(batches):
    result = run(started(Regressor(**QUICK), *noisy(600)))
    assert max(batches) == len(result.surplus) == QUICK["n_iter_no_change"]
    assert sum(batches) == len(result.rounds) + len(result.surplus)


def test_a_callback_sees_each_round_before_the_next_is_grown(batches):
    seen = []
    model = Classifier(**QUICK, blend=None)
    X, y = noisy(600)
    model.fit(X, y > 0, callbacks=[lambda result: seen.append(sum(batches))])
    assert seen == list(range(1, len(seen) + 1))


def test_a_run_that_worked_ahead_is_abandoned_where_it_would_have_been():
    slow = Regressor(n_estimators=200, learning_rate=0.01, n_folds=2)
    first, second = (Runner(started(slow, *noisy(300))) for _ in range(2))
    first.run(Progress(), others=[second])
    reported = []
    result = second.run(Progress(reported.append), is_hopeless=lambda rounds: len(rounds) > 30)
    assert result.was_abandoned
    assert len(result.rounds) == len(reported) == 2 * CHECK_EVERY


def test_boosters_of_different_tables_run_together_as_they_do_alone():
    tables = [noisy(n_rows, seed) for seed, n_rows in enumerate([200, 9000, 700])]
    model = Regressor(**QUICK, n_folds=2, blend=None, n_jobs=5)
    together = run_together([started(model, *table) for table in tables])
    for result, table in zip(together, tables, strict=True):
        alone = fit_result(model, *table).trained.run
        losses = ([round_.validation_loss for round_ in r.rounds] for r in (result, alone))
        assert_equal(*losses)
