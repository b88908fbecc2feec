"""Updates on rows that are broken, mistyped or too recent, and might silently spoil a model."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import woodlot

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

QUICK = {"learning_rate": 0.3, "n_iter_no_change": 5, "blend": None}


def houses(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(40, 200, n_rows), "age": rng.uniform(0, 80, n_rows)})
    return X, (200 + 3 * X["area"] - X["age"] + rng.normal(0, 20, n_rows)).to_numpy()


def warm_started(model, X, y, **arguments):
    more = {} if "Gradient" in type(model).__name__ else {"n_estimators": model.n_estimators + 2}
    return copy.deepcopy(model).set_params(warm_start=True, **more).fit(X, y, **arguments)


def refitted(model, X, y):
    return model.refit_leaves(X, y)


@pytest.fixture(scope="module", params=["boosting", "forest"])
def model(request):
    if request.param == "forest":
        return woodlot.RandomForestRegressor(n_estimators=20).fit(*houses(0))
    return woodlot.GradientBoostingRegressor(**QUICK).fit(*houses(0))


@pytest.mark.parametrize("update", [warm_started, refitted])
@pytest.mark.parametrize(("factor", "fault"), [(np.nan, "missing"), (1000, "another unit")])
def test_an_update_warns_of_a_broken_column(model, update, factor, fault):
    X, y = houses(1)
    update(model, X, y)
    with pytest.warns(UserWarning, match=f"column 'area' .*{fault}.* update may make the model"):
        update(model, X.assign(area=factor * X["area"]), y)


def test_only_a_warm_start_can_learn_a_new_range_and_so_is_silent(model):
    X, y = houses(1)
    X["area"] += 200
    warm_started(model, X, y + 600)
    with pytest.warns(UserWarning, match="outside its training range"):
        refitted(model, X, y + 600)


def test_a_warm_start_that_adds_no_trees_changes_nothing():
    (X, y), forest = houses(1), woodlot.RandomForestRegressor(n_estimators=20).fit(*houses(0))
    before, intervals = forest._model, forest.predict_interval(X)
    with pytest.warns(UserWarning, match="adds no trees"):
        forest.set_params(warm_start=True).fit(X, y)
    assert forest._model is before
    assert_array_equal(forest.predict_interval(X), intervals)


@pytest.mark.parametrize("kind", ["squared_error", "poisson", "two targets"])
def test_a_mistyped_target_does_not_spoil_refitted_leaves(kind):
    def rows(seed):
        X, y = houses(seed)
        return X, np.c_[-y, y] if kind == "two targets" else y

    loss = {} if kind == "two targets" else {"loss": kind}
    model, (X, y) = woodlot.GradientBoostingRegressor(**QUICK, **loss).fit(*rows(0)), rows(1)
    clean = model.refit_leaves(X, y).score(*rows(2))
    y = y.copy()
    y.flat[7] = 999_999
    with pytest.warns(UserWarning, match="is 999999 in 1 row"):
        assert model.refit_leaves(X, y).score(*rows(2)) > clean - 0.01
    as_it_is = model.set_params(n_iter_no_change=None).refit_leaves(X, y)
    assert as_it_is.score(*rows(2)) < clean - 0.01


def test_refitted_leaves_keep_a_peak_that_the_model_foresees():
    def rows(seed):
        X, y = houses(seed, 600)
        X["is_castle"] = np.arange(600) % 50 == 0
        return X, np.where(X["is_castle"], 50_000 * (1 + seed), y)

    model, (X, y) = woodlot.GradientBoostingRegressor(**QUICK).fit(*rows(0)), rows(1)
    assert model.refit_leaves(X, y, decay=0).predict(X[:1])[0] > 80_000


def test_a_warm_start_finds_the_offset_by_its_name():
    def rows(seed):
        X, y = houses(seed)
        return X.assign(land=X.index), y + X.index

    model = woodlot.GradientBoostingRegressor(**QUICK).fit(*rows(0), offset="land")
    X, y = rows(1)
    named = warm_started(model, X, y + 50, offset="land")
    assert_array_equal(warm_started(model, X, y + 50).predict(X), named.predict(X))
    with pytest.raises(ValueError, match="offset"):
        warm_started(model, X.drop(columns="land"), y)


def patients(seed, follow_up, n_rows=1500, rate=0.1):
    """Return rows whose hazard is constant in time, and twice as high for half of them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"is_ill": np.arange(n_rows) % 2})
    time = rng.exponential(1 / (rate * (1 + X["is_ill"])))
    return X, pd.DataFrame({"event": time <= follow_up, "time": time.clip(max=follow_up)})


def survival_model(follow_up):
    return woodlot.GradientBoostingSurvival(**QUICK).fit(*patients(0, follow_up))


TWO_PATIENTS, TIMES = pd.DataFrame({"is_ill": [0, 1]}), np.array([1.0, 5.0, 9.0])
TRUE_SURVIVAL = np.exp(-np.outer([0.1, 0.2], TIMES))


@pytest.mark.parametrize("update", [warm_started, refitted])
@pytest.mark.parametrize(("before", "now", "n_rows"), [(10, 1, 1500), (10, 10, 20), (2, 10, 1500)])
def test_an_update_keeps_the_hazard_that_its_rows_say_little_of(update, before, now, n_rows):
    with warnings.catch_warnings(action="ignore"):
        updated = update(survival_model(before), *patients(1, now, n_rows))
    assert_allclose(updated.predict_survival(TWO_PATIENTS, TIMES), TRUE_SURVIVAL, atol=0.06)


def test_a_warm_start_learns_that_every_hazard_has_risen():
    updated = warm_started(survival_model(10), *patients(1, 10, 3000, rate=0.2))
    assert_allclose(updated.predict_survival(TWO_PATIENTS, TIMES), TRUE_SURVIVAL**2, atol=0.04)


def test_a_decay_of_1_keeps_the_survival_curves():
    model = survival_model(10)
    kept = model.refit_leaves(*patients(1, 20, rate=0.2), decay=1)
    curves = (each.predict_survival(TWO_PATIENTS, [*TIMES, 15]) for each in (kept, model))
    assert_allclose(*curves, rtol=1e-12)
