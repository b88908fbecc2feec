"""A fit that goes on from a checkpoint ends with the model of a fit that was never stopped."""

import threading

import numpy as np
import pytest
from checkpoints.fits import FITS, fitted, interrupt, plain, saved
from tuning.samples import noisy

import woodlot
from woodlot.algorithms.boosting import Booster
from woodlot.backend.growing import BoostingBackend, ForestState
from woodlot.checkpoints.checkpoint import Checkpoint
from woodlot.fit import OneMachine

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.checkpoint"


def spy(monkeypatch, cls, name):
    """Return a list that gets the arguments of each call of a method."""
    calls, method = [], getattr(cls, name)
    monkeypatch.setattr(cls, name, lambda *given: calls.append(given[1:]) or method(*given))
    return calls


@pytest.mark.parametrize("name", FITS)
def test_the_same_model_after_two_interruptions(name, path, tmp_path, monkeypatch):
    expected, rounds = saved(fitted(name), tmp_path), spy(monkeypatch, Checkpoint, "keep")
    assert saved(fitted(name, tmp_path / "whole"), tmp_path) == expected
    for n_rounds in len(rounds) // 3, 3 * len(rounds) // 4:
        interrupt(n_rounds, fitted, name, path)
    assert saved(fitted(name, path, n_jobs=2, verbose=True), tmp_path) == expected


@pytest.mark.parametrize(("name", "has_trials"), [("blend", False), ("outliers", True)])
def test_no_kept_round_is_grown_again(name, has_trials, path, monkeypatch):
    grown = spy(monkeypatch, BoostingBackend, "grow")
    fitted(name)
    n_whole = len(grown)
    kept = interrupt(30, fitted, name, path)
    assert any("trial" in round_.candidate for round_ in kept) == has_trials
    grown.clear()
    fitted(name, path)
    assert len(grown) == n_whole - 30


def test_kept_rounds_get_their_leaves_refitted(path, monkeypatch):
    refitted = spy(monkeypatch, BoostingBackend, "refit")
    fitted("refit", path)
    n_first, grown = len(refitted), spy(monkeypatch, BoostingBackend, "grow")
    fitted("refit", path)
    assert len(refitted) == 2 * n_first > 0
    assert not grown


def test_a_forest_grows_only_the_missing_trees(path, monkeypatch):
    interrupt(6, fitted, "extra trees", path)
    batches = spy(monkeypatch, ForestState, "grow")
    fitted("extra trees", path)
    assert sum(len(samples) for (samples,) in batches) == 3


def test_candidates_that_run_ahead_together(path, tmp_path, monkeypatch):
    best = {"preset": "best"}
    expected = saved(fitted("by gradient", **best), tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("woodlot.fit.count_threads", lambda n_jobs: 6)
        patch.setattr(OneMachine, "count_threads", staticmethod(lambda n_jobs: 6))
        calls = spy(patch, Checkpoint, "keep")
        fitted("by gradient", tmp_path / "whole", **best)
        names = [round_.candidate for (round_,) in calls]
        # Here a candidate goes on, after a later one has had its turn.
        turn = next(i for i in range(1, len(names)) if names[i - 1] != names[i] in names[:i])
        interrupt(turn + 1, fitted, "by gradient", path, **best)
        (tmp_path / "copy").write_bytes(path.read_bytes())
        assert saved(fitted("by gradient", path, **best), tmp_path) == expected
    assert saved(fitted("by gradient", tmp_path / "copy", **best), tmp_path) == expected


def test_a_checkpoint_leaves_rounds_in_their_batches(path, monkeypatch):
    calls = spy(monkeypatch, Booster, "queue_rounds")
    fitted("blend")
    without = [n_rounds for n_rounds, _ in calls]
    calls.clear()
    fitted("blend", path)
    assert [n_rounds for n_rounds, _ in calls] == without
    assert max(without) > 1


@pytest.mark.parametrize("name", ["blend", "forest"])
def test_a_finished_fit_is_made_again_from_its_file(name, path, tmp_path):
    first, written = saved(fitted(name, path), tmp_path), path.read_bytes()
    assert saved(fitted(name, path), tmp_path) == first
    assert path.read_bytes() == written


def test_a_fit_without_a_seed_takes_that_of_its_checkpoint(path):
    interrupt(4, fitted, "extra trees", path, random_state=None)
    resumed, X = fitted("extra trees", path, random_state=None), FITS["extra trees"][2]["X"]
    whole = fitted("extra trees", random_state=resumed.params_["random_state"])
    assert resumed.random_state is None
    assert np.array_equal(resumed.apply(X), whole.apply(X))


@pytest.mark.parametrize("name", ["blend", "forest"])
def test_callbacks_see_every_round_again(name, path, tmp_path):
    whole, resumed = [], []
    expected = saved(fitted(name, None, {"callbacks": [whole.append]}), tmp_path)
    short = saved(fitted(name, None, {"callbacks": [lambda r: r.number == 6]}), tmp_path)
    assert saved(fitted(name, path, {"callbacks": [lambda r: r.number == 6]}), tmp_path) == short
    assert saved(fitted(name, path, {"callbacks": [resumed.append]}), tmp_path) == expected
    assert repr(resumed) == repr(whole)
    assert saved(fitted(name, path, {"callbacks": [lambda r: r.number == 6]}), tmp_path) == short


@pytest.mark.parametrize("cls", [woodlot.GradientBoostingRegressor, woodlot.RandomForestRegressor])
def test_a_warm_start(cls, path, tmp_path):
    def started(n_estimators=5):
        model = cls(n_estimators=n_estimators, warm_start=True, random_state=0).fit(**plain())
        return model.set_params(n_estimators=12)

    model = started()
    interrupt(2, model.fit, **plain(), checkpoint=path)
    with pytest.raises(ValueError, match="difference in the model that warm_start adds to"):
        started(4).fit(**plain(), checkpoint=path)
    expected = saved(started().fit(**plain()), tmp_path)
    assert saved(model.fit(**plain(), checkpoint=path), tmp_path) == expected


def test_updating_a_blend_with_other_rows(path, tmp_path):
    def update(checkpoint):
        model, (X, y) = fitted("by gradient").set_params(warm_start=True), noisy(300, seed=1)
        return model.fit(X, y + X[:, 2], checkpoint=checkpoint)

    interrupt(3, update, path)
    assert saved(update(path), tmp_path) == saved(update(None), tmp_path)


def test_a_system_that_allows_no_more_threads(path, tmp_path, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    sizes = []
    monkeypatch.setattr(threading.Thread, "start", refuse)
    fitted("textbook", path, {"callbacks": [lambda _: sizes.append(path.stat().st_size)]})
    assert (np.diff(sizes) > 0).all()
    assert saved(fitted("textbook", path), tmp_path) == saved(fitted("textbook"), tmp_path)
