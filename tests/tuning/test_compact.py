"""The compact preset, which keeps one small model."""

import numpy as np
import pytest
from inspection.task_models import MODELS, QUERIES, answers, rows
from model.samples import unpack
from numpy.testing import assert_allclose, assert_array_equal
from reference.internals import fit_result
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from tuning.samples import coverage, daily, noisy, rmse

import woodlot
from woodlot import GradientBoostingRegressor as Regressor
from woodlot.estimators.base import model_of


@pytest.fixture(scope="module")
def compact():
    return Regressor(preset="compact").fit(*noisy(1500))


def test_one_model_of_few_leaves_is_nearly_as_accurate_as_the_default(compact):
    default, new_rows = Regressor().fit(*noisy(1500)), noisy(5000, seed=1)
    assert woodlot.describe(compact).n_fold_models == 1
    assert woodlot.describe(compact).n_leaves < woodlot.describe(default).n_leaves / 8
    assert rmse(compact, *new_rows) < 1.03 * rmse(default, *new_rows)


def test_its_score_and_its_intervals_are_for_new_rows(compact):
    new_rows = noisy(5000, seed=1)
    assert compact.validation_loss_[-1] == pytest.approx(rmse(compact, *new_rows) ** 2, rel=0.12)
    assert coverage(compact, *new_rows) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("params", [{}, {"cv": KFold(3)}], ids=["own folds", "cv"])
def test_the_model_learns_from_every_row_and_every_row_is_scored_without_it(params):
    model = Regressor(preset="compact", subsample=1.0, **params)
    result = fit_result(model, *noisy(300), n_out_of_sample=None)
    [fold_model] = result.model.fold_models
    assert_array_equal(np.add.reduceat(fold_model.trees.cover, fold_model.trees.first_leaf), 300)
    assert_array_equal(result.out_of_sample.rows, np.arange(300))


def test_its_trace_ends_at_its_predictions(compact):
    X, y = noisy(1500)
    kept = [candidate for candidate in model_of(compact).candidates if candidate.n_rounds]
    ends = np.cumsum([candidate.n_rounds for candidate in kept]).tolist()
    scores = [r.columns["new_score"] for r in woodlot.trace(compact, X, y, rounds=ends).rounds]
    mean = np.average(scores, axis=0, weights=[candidate.weight for candidate in kept])
    assert_allclose(mean, compact.predict(X[:20]), atol=1e-6)


def test_it_warns_of_a_date_and_is_one_model_with_time():
    X, y = daily(120)
    with pytest.warns(UserWarning, match="leans on the date"):
        Regressor(preset="compact").fit(X, y)
    assert len(model_of(Regressor(preset="compact").fit(X, y, time="day")).fold_models) == 1


@pytest.mark.parametrize("unit", [1e-28, 1e28])
def test_rounding_the_leaves_suits_a_target_in_any_unit(unit, tmp_path):
    (X, y), (X_new, y_new) = noisy(300), noisy(1000, seed=1)
    model = Regressor(preset="compact").fit(X, y * unit)
    model.save(tmp_path / "m.woodlot")
    assert_array_equal(woodlot.load(tmp_path / "m.woodlot").predict(X), model.predict(X))
    assert rmse(model, X_new, y_new * unit) < 1.5 * unit
    assert unpack(tmp_path / "m.woodlot")[1]["members/0/values"].dtype == np.float32


@pytest.mark.parametrize("preset", ["compact", "tuned"])
def test_a_finely_binned_model_can_be_updated_on_a_larger_table(preset):
    model, new_rows = Regressor(preset=preset).fit(*noisy(120)), noisy(2000, seed=2)
    before = rmse(model, *new_rows)
    model.set_params(warm_start=True, n_iter_no_change=3).fit(*noisy(6000, seed=1))
    assert rmse(model, *new_rows) < 0.9 * before


def squared_error(y, score):
    return score - y, np.ones(len(y))


TASKS = {name: MODELS[name][:2] for name in ("text", "ranking", "survival", "targets", "labels")}
LOSSES = "absolute_error", "huber", "poisson", "gamma", "tweedie", squared_error
CASES = [
    *((*task, {}) for task in TASKS.values()),
    ("GradientBoostingClassifier", "grades", {}),
    ("GradientBoostingClassifier", "two", {"loss": "exponential"}),
    ("GradientBoostingRegressor", "number", {"loss": "quantile", "quantile": 0.8}),
    ("GradientBoostingRegressor", "number", {"loss": "quantile", "quantile": [0.1, 0.9]}),
    *(("GradientBoostingRegressor", "number", {"loss": loss}) for loss in LOSSES),
]


@pytest.mark.parametrize(("kind", "target", "params"), CASES)
def test_every_task_and_loss_gets_one_model_that_follows_the_signal(kind, target, params, tmp_path):
    (X, targets), (X_new, _) = rows(), rows(1)
    y = targets[target] + 8 if target == "number" else targets[target]
    model = getattr(woodlot, kind)(preset="compact", n_iter_no_change=5, **params)
    model.fit(X, y, **{"groups": QUERIES} if "Ranker" in kind else {})
    model.save(tmp_path / "m.woodlot")
    loaded = woodlot.load(tmp_path / "m.woodlot")
    assert (woodlot.describe(loaded).n_fold_models, loaded.preset) == (1, "compact")
    signal = X_new["size"] - 2 * X_new.review.str.contains("stale")
    first = answers(loaded, X_new).reshape(len(X_new), -1)[:, 0]
    assert abs(np.corrcoef(first, signal)[0, 1]) > 0.7


def leaf_values(model):
    return model_of(model).fold_models[0].trees.values


def test_a_warm_start_rounds_only_its_own_leaves():
    X, y = noisy(300)
    model = woodlot.import_model(HistGradientBoostingRegressor(max_iter=3).fit(X, y))
    old = leaf_values(model).copy()
    model.set_params(preset="compact", warm_start=True, n_estimators=6).fit(X, y)
    kept, new = np.split(leaf_values(model), [len(old)])
    assert_array_equal(kept, old)
    assert len(new)
    assert_array_equal(new, new.astype(np.float32))


def test_refitted_leaves_are_rounded_too(compact):
    values = leaf_values(compact.refit_leaves(*noisy(300, seed=1)))
    assert (values != leaf_values(compact)).any()
    assert_array_equal(values, values.astype(np.float32))


def test_a_warm_start_on_the_same_rows_is_an_update():
    X, y = noisy(300)
    model = Regressor(preset="compact", warm_start=True, n_estimators=3).fit(X, y)
    model.set_params(n_estimators=6).fit(X, y)
    with pytest.raises(ValueError, match="updated by a warm start"):
        woodlot.trace(model, X, y)


def test_a_warm_start_may_keep_the_folds_of_the_first_fit():
    model, (X, y) = Regressor(preset="compact", n_folds=3).fit(*noisy(150)), noisy(600, seed=1)
    model.set_params(warm_start=True).fit(X, y + 10)
    X_new, y_new = noisy(500, seed=2)
    assert woodlot.describe(model).n_fold_models == 1
    assert abs(np.mean(y_new + 10 - model.predict(X_new))) < 1
