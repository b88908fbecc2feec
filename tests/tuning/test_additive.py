"""The additive preset, which merges boosted steps into one short tree for each term."""

import numpy as np
import pandas as pd
import pytest
from inspection.task_models import MODELS, QUERIES, answers, rows
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from tuning.samples import coverage, daily, rmse

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor
from woodlot.backend.predictor import Predictor
from woodlot.tuning.additive import merged_run
from woodlot.tuning.additive.method import AdditiveMethod
from woodlot.tuning.boosting_method import BoostingMethod

QUICK = {"preset": "additive", "learning_rate": 0.3, "n_iter_no_change": 5, "n_folds": 3}


def made(n_rows, seed=0, joint=0.0):
    """Make a table whose columns act alone, but for `joint` times a product of two."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 3)), columns=["wave", "line", "noise"])
    X["step"], X["town"] = rng.integers(0, 10, n_rows), rng.choice(list("abcdef"), n_rows)
    y = np.sin(3 * X["wave"]) + X["line"] + 2 * (X["step"] > 6) + (X["town"] < "c")
    y += joint * X["line"] * (X["step"] - 4.5)
    return X, y.to_numpy() + rng.normal(0, 1, n_rows)


def terms_of(model):
    return {term.columns: term for term in woodlot.scorecard(model).terms}


@pytest.fixture(scope="module")
def additive():
    return Regressor(preset="additive").fit(*made(2000))


def test_it_is_one_short_tree_for_each_column_and_finds_no_pair_where_there_is_none(additive):
    terms = terms_of(additive)
    assert {("wave",), ("line",), ("step",), ("town",)} <= terms.keys()
    assert all(len(columns) == 1 for columns in terms)
    assert woodlot.describe(additive).n_trees == 1 + len(terms)
    assert np.median([len(term.shares) for term in terms.values()]) <= 20
    assert "over 6.5" in " ".join(terms["step",].labels[0])
    assert rmse(additive, *made(5000, seed=1)) < 1.03


def test_merging_costs_under_one_percent(additive, monkeypatch):
    monkeypatch.setattr(AdditiveMethod, "train", BoostingMethod.train)
    unmerged = Regressor(preset="additive", n_interactions=0).fit(*made(2000))
    new_rows = made(20_000, seed=1)
    assert rmse(additive, *new_rows) < 1.01 * rmse(unmerged, *new_rows)
    assert woodlot.describe(additive).n_leaves < woodlot.describe(unmerged).n_leaves / 50


def test_the_tables_add_up_to_the_boosted_trees_before_they_are_merged(monkeypatch):
    X, y = made(1000, joint=1.0)
    X.loc[::7, "line"], X.loc[::11, "town"] = np.nan, None
    checked = []

    def tabulate(result, model, tabulate=merged_run.tabulate):
        by_fold, data = tabulate(result, model), result.booster.folds.data
        by_row = np.mean([sum(table.by_row(data) for table in each) for each in by_fold], axis=0)
        assert_allclose(by_row + result.booster.folds.base, Predictor(result.model()).predict(X))
        checked.append(max(len(table.axes) for table in by_fold[0]))
        return by_fold

    monkeypatch.setattr(merged_run, "tabulate", tabulate)
    Regressor(**QUICK).fit(X, y)
    assert checked == [2]


def test_it_finds_the_pair_that_acts_together_unless_that_is_forbidden():
    X, y = made(1000, joint=1.0)
    model = Regressor(**QUICK, n_interactions=1).fit(X, y)
    assert [columns for columns in terms_of(model) if len(columns) == 2] == [("line", "step")]
    assert rmse(model, *made(3000, seed=1, joint=1.0)) < 1.25

    for params in {"n_interactions": 0}, {"interaction_cst": [["line"], ["step"]]}:
        assert ("line", "step") not in terms_of(Regressor(**QUICK, **params).fit(X, y))


@pytest.mark.parametrize("seed", range(3))
def test_a_constrained_column_has_monotone_points_and_is_in_no_pair(seed):
    X, y = made(500, seed, joint=1.0)
    X.loc[::9, "line"] = np.nan
    model = Classifier(**QUICK, monotonic_cst={"wave": 1, "line": 1, "noise": -1}).fit(X, y > 1)
    terms = terms_of(model)
    assert all(set(columns) == {"step", "town"} for columns in terms if len(columns) == 2)
    for name in "wave", "line":
        assert (np.diff(terms[name,].points[1:, 0]) > 0).all()
    assert ("noise",) not in terms or (np.diff(terms["noise",].points[1:, 0]) < 0).all()


def test_every_range_has_enough_rows_even_between_the_values_of_training():
    X, y = made(600, joint=1.0)
    for term in terms_of(Regressor(**QUICK, min_samples_leaf=25).fit(X, y)).values():
        for shares in [term.shares] if term.shares.ndim == 1 else map(term.shares.sum, (0, 1)):
            assert (shares[1:] * 600 > 24.99).all()


def test_a_category_with_just_enough_rows_keeps_its_effect():
    X, y = made(1000)
    X["flag"], y[:40] = np.arange(1000) < 40, y[:40] + 5
    model = Regressor(**QUICK, n_interactions=0, min_samples_leaf=40).fit(X, y)
    assert np.ptp(terms_of(model)["flag",].points) == pytest.approx(5, abs=0.6)


def test_a_few_missing_values_give_no_points_to_a_new_category():
    X, y = made(600)
    X.loc[:2, "town"], y[:3] = None, 8
    assert terms_of(Regressor(**QUICK).fit(X, y))["town",].points[0] == 0


def test_its_score_and_its_intervals_are_for_new_rows(additive):
    new_rows = made(5000, seed=1)
    assert additive.validation_loss_[-1] == pytest.approx(rmse(additive, *new_rows) ** 2, rel=0.1)
    assert len(additive.validation_loss_) == additive.n_estimators_
    assert coverage(additive, *new_rows) == pytest.approx(0.9, abs=0.03)


def test_merging_many_categories_does_not_leak_their_targets_into_the_out_of_fold_loss():
    X, y = made(1500)
    X["code"] = np.random.default_rng(1).integers(0, 300, 1500).astype(str)
    model = Regressor(**QUICK, n_interactions=0, categorical_features=["town", "code"]).fit(X, y)
    assert np.mean((model.oof_prediction_ - y) ** 2) == pytest.approx(model.validation_loss_[-1])
    assert model.validation_loss_[-1] > 1


def test_it_is_the_same_on_any_threads_and_after_a_checkpoint(tmp_path):
    X, y = made(1000, joint=1.0)
    model, path, seen = Regressor(**QUICK, n_jobs=1), tmp_path / "fit.checkpoint", []
    model.fit(X, y, callbacks=[seen.append])
    assert ("line", "step") in terms_of(model)

    def interrupt(result):
        if result.number == len(seen) - 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clone(model).fit(X, y, checkpoint=path, callbacks=[interrupt])
    resumed = clone(model).set_params(n_jobs=2).fit(X, y, checkpoint=path)
    assert_array_equal(resumed.predict(X), model.predict(X))


def test_counts_by_time_keep_their_total():
    X, y = daily(300)
    counts = np.random.default_rng(0).poisson(np.exp(y / y.std() / 3))
    model = Regressor(preset="additive", loss="poisson", learning_rate=0.3, n_iter_no_change=5)
    assert model.fit(X, counts, time="day").predict(X).sum() == pytest.approx(counts.sum())


def test_a_warm_start_adds_tables_and_learns_a_new_category():
    model = Regressor(**QUICK).fit(*made(500))
    X, y = made(500, seed=1)
    X.loc[:99, "town"] = "new"
    y[:100] += 10
    model.set_params(warm_start=True).fit(X, y)
    assert np.mean(model.predict(X[:100]) - y[:100]) == pytest.approx(0, abs=1)
    assert_allclose(woodlot.scorecard(model).predict_raw(X), model.predict(X), atol=1e-9)


def test_a_constant_target_needs_no_terms():
    model = Regressor(**QUICK).fit(made(200)[0], np.full(200, 3.0))
    assert woodlot.scorecard(model).to_frame()["points"].to_list() == [3.0]


def test_what_it_cannot_do_is_refused_by_name(additive):
    with pytest.raises(ValueError, match="merged into one tree for each term"):
        woodlot.trace(additive, *made(2000))
    with pytest.raises(ValueError, match="n_interactions is for preset='additive'"):
        Regressor(n_interactions=3).fit(*made(50))
    with pytest.raises(ValueError, match="n_interactions must be 'auto' or a whole number"):
        Regressor(preset="additive", n_interactions=-1).fit(*made(50))


def squared_error(y, score):
    return score - y, np.ones(len(y))


CASES = [
    *((*MODELS[name][:2], {}) for name in ("ranking", "survival", "targets", "labels")),
    ("GradientBoostingClassifier", "grades", {}),
    ("GradientBoostingRegressor", "number", {"loss": "quantile", "quantile": [0.1, 0.9]}),
    ("GradientBoostingRegressor", "number", {"loss": "absolute_error"}),
    ("GradientBoostingRegressor", "number", {"loss": squared_error}),
]


@pytest.mark.parametrize(("kind", "target", "params"), CASES)
def test_every_task_follows_the_signal_and_is_its_scorecard(kind, target, params, tmp_path):
    (X, targets), (X_new, _) = rows(), rows(1)
    model = getattr(woodlot, kind)(**QUICK, blend=None, n_interactions=1, **params)
    model.fit(X, targets[target], **{"groups": QUERIES} if "Ranker" in kind else {})
    model.save(tmp_path / "m.woodlot")
    loaded = woodlot.load(tmp_path / "m.woodlot")
    signal = X_new["size"] - 2 * X_new.review.str.contains("stale")
    first = answers(loaded, X_new).reshape(len(X_new), -1)[:, 0]
    assert abs(np.corrcoef(first, signal)[0, 1]) > 0.7
    shap = woodlot.shap_values(loaded, X_new)
    totals = shap.values.sum(axis=1) + shap.base_values
    assert_allclose(woodlot.scorecard(loaded).predict_raw(X_new), totals, atol=1e-6)
