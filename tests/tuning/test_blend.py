"""The default's blend, and preset="best"."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference.compare import arrays_of
from reference.internals import fit_result, prepared
from sklearn.metrics import log_loss

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor
from woodlot.algorithms.rounds import Progress
from woodlot.config.presets import VARIED
from woodlot.estimators.base import model_of
from woodlot.tuning.greedy_selection import blend_weights

QUICK = {"learning_rate": 0.2, "n_iter_no_change": 5, "n_folds": 3}
PLAIN = {"blend": None}


def table(n=400, seed=0, bend=1.0):
    """Many small linear effects, a category's, and one product."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x")
    codes = rng.integers(0, 4, n)
    y = X.sum(axis=1) / 2 + codes / 2 + bend * X.x0 * X.x1 + rng.normal(0, 0.3, n)
    X["kind"] = np.array([*"abcd"])[codes]
    X.loc[rng.random(n) < 0.05, "x2"] = np.nan
    return X, y.to_numpy()


def names(estimator):
    return [candidate.name for candidate in model_of(estimator).candidates]


@pytest.fixture(scope="module")
def blend():
    model = Regressor(preset="best", **QUICK).fit(*table(bend=2.0))
    assert sum(candidate.weight > 0 for candidate in model_of(model).candidates) > 1
    return model


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_default_is_much_better_than_one_candidate_on_a_linear_table(n_classes):
    (X, y), (X_new, y_new) = table(bend=0), table(2000, seed=1, bend=0)
    if n_classes:
        y, y_new = (np.digitize(target, [0.0, 1.5][: n_classes - 1]) for target in (y, y_new))
        models = (Classifier(**params).fit(X, y) for params in ({}, PLAIN))
        default, plain = (log_loss(y_new, model.predict_proba(X_new)) for model in models)
    else:
        models = (Regressor(**params).fit(X, y) for params in ({}, PLAIN))
        default, plain = (np.std(y_new - model.predict(X_new)) for model in models)
    assert default < 0.8 * plain


def test_a_candidate_that_cannot_catch_up_is_dropped_early():
    """The candidate gets a rate so low that it would creep on for all of its rounds."""
    job, data = prepared(Regressor(**QUICK), *table(bend=4.0))
    second, rounds = job.plan.method.alternatives[0], []
    slow = replace(second, settings=replace(second.settings, rate=1e-4))
    method = replace(job.plan.method, alternatives=(slow,))
    standard, _, dropped = method.train(data, Progress(rounds.append)).model.candidates
    losses = [round_.validation_loss for round_ in rounds if round_.candidate == dropped.name]
    assert (standard.weight, dropped.weight, dropped.n_rounds, len(losses)) == (1, 0, 0, 25)
    assert dropped.loss == losses[-1] < losses[-2]


def test_the_raw_score_is_the_weighted_mean_of_the_candidates(blend):
    """The trace shows this, since a candidate's last round has that candidate's scores."""
    X, y = table(bend=2.0)
    candidates = [candidate for candidate in model_of(blend).candidates if candidate.n_rounds]
    ends = np.cumsum([candidate.n_rounds for candidate in candidates])
    traced = woodlot.trace(blend, X, y, rounds=ends.tolist(), rows=8).rounds
    assert [round_.candidate for round_ in traced] == [c.name for c in candidates]
    scores = [round_.columns["new_score"].reshape(3, 8).mean(axis=0) for round_ in traced]
    weights = [candidate.weight for candidate in candidates]
    assert sum(weights) == pytest.approx(1)
    assert_allclose(np.average(scores, axis=0, weights=weights), blend.predict(X[:8]))
    for candidate, round_ in zip(candidates, traced, strict=True):
        assert round_.figures["held_out_loss"] == pytest.approx(candidate.loss)


def test_the_history_is_that_of_the_model_itself(blend):
    X, y = table(bend=2.0)
    unseen = fit_result(Regressor(preset="best", **QUICK), X, y, n_out_of_sample=None).out_of_sample
    assert (
        len(blend.validation_loss_) == blend.n_estimators_ == len(list(blend.staged_predict(X[:1])))
    )
    assert blend.validation_loss_[-1] == pytest.approx(np.mean((y - unseen.scores[:, 0]) ** 2))
    assert blend.validation_loss_[-1] < min(
        candidate.loss for candidate in model_of(blend).candidates
    )


def test_shap_values_add_up_and_importance_is_shared_fairly():
    X, y = table(bend=0)
    X["noise"] = np.random.default_rng(1).normal(size=len(X))
    model = Regressor().fit(X, y * 1e6)
    shap = woodlot.shap_values(model, X[:20])
    assert_allclose(shap.base_values + shap.values.sum(axis=1), model.predict(X[:20]))
    assert_allclose(model.feature_importances_[:10], 0.25 / 2.8, atol=0.04)
    assert model.feature_importances_[-1] < 0.02


def test_the_same_seed_gives_the_same_blend_on_any_threads(blend):
    again = Regressor(preset="best", n_jobs=1, **QUICK).fit(*table(bend=2.0))
    for name, array in arrays_of(blend).items():
        assert np.array_equal(array, arrays_of(again)[name], equal_nan=True), name


@pytest.mark.parametrize("preset", ["tuned", "best"])
def test_a_given_value_binds_every_candidate(preset):
    model = Regressor(preset=preset, max_leaf_nodes=5, min_samples_leaf=25, **QUICK).fit(*table())
    assert "linear start" in names(model)
    assert not any("leaves" in name for name in names(model))
    for fold_model in model_of(model).fold_models:
        assert np.diff(fold_model.trees.split_start).max() == 4
        assert fold_model.trees.cover.min() >= 25


def test_the_linear_models_leaves_count_rows_whatever_they_weigh():
    X, y = table(bend=0)
    weights = np.where(np.arange(len(y)) % 10, 1.0, 30.0)
    model = Regressor(preset="best", min_samples_leaf=25, **QUICK | {"n_folds": 1})
    X_val, y_val = table(seed=1, bend=0)
    model.fit(X, y, weights, X_val=X_val, y_val=y_val)
    assert model_of(model).candidates[1].n_rounds
    assert min(np.bincount(leaves).min() for leaves in model.apply(X).T) >= 25


def test_the_linear_models_trees_know_their_numbers_of_rows():
    frame, target = table(800, bend=0)
    rounded = frame.drop(columns="kind").round().to_numpy()
    (X, X_val), (y, y_val) = np.split(rounded, 2), np.split(target, 2)
    model = Regressor(preset="best", **QUICK | {"n_folds": 1}).fit(X, y, X_val=X_val, y_val=y_val)
    first, linear = model_of(model).candidates[:2]
    assert linear.n_rounds
    tree = model.estimators_[first.n_rounds, 0]
    assert (tree.tree_.n_node_samples == tree.decision_path(X).toarray().sum(axis=0)).all()


def test_a_limit_on_the_gain_is_not_got_round_by_a_linear_start():
    X, y = table()
    assert np.ptp(Regressor(min_impurity_decrease=1e6, **QUICK).fit(X, y).predict(X)) == 0


def test_constraints_hold_in_a_blend():
    X, y = table()
    constraints = {"monotonic_cst": {"x0": -1}, "interaction_cst": "no_interactions"}
    model = Regressor(preset="best", **constraints, **QUICK).fit(X, y)
    assert model_of(model).candidates[1].n_rounds
    curves = np.array([model.predict(X[:30].assign(x0=x)) for x in np.linspace(-3, 3, 40)])
    assert (np.diff(curves, axis=0) <= 1e-12).all()
    assert_allclose(np.ptp(curves - curves[0], axis=1), 0, atol=1e-9)


@pytest.mark.parametrize("argument", ["groups", "time"])
def test_a_blend_validates_by_group_or_by_time(argument):
    X, y = table()
    model = Regressor(preset="best", **QUICK).fit(X, y, **{argument: np.arange(len(y)) // 8})
    X_new, y_new = table(2000, seed=1)
    assert model_of(model).candidates[0].weight < 1
    assert np.mean((y_new - model.predict(X_new)) ** 2) == pytest.approx(
        model.validation_loss_[-1], rel=0.45
    )


@pytest.mark.parametrize("params", [{"n_estimators": 30, **QUICK}, {"n_folds": 1}], ids=str)
def test_the_default_has_one_candidate_where_rounds_are_counted_or_there_are_no_folds(params):
    assert names(Regressor(**params).fit(*table())) == []


def test_blend_names_the_given_parameters_that_may_still_change():
    model = Regressor(max_leaf_nodes=20, blend=["max_leaf_nodes"], **QUICK).fit(*table())
    assert names(model)[:3] == ["standard", "linear model", "linear start, 8 leaves"]


@pytest.mark.parametrize("change", [{"n_iter_no_change": None}, {"warm_start": True}], ids=str)
def test_a_blends_params_can_be_changed_into_a_single_models(change):
    params = Regressor(**QUICK).fit(*table()).params_ | {"n_folds": 1, "n_estimators": 9} | change
    assert Regressor(**params).fit(*table()).params_["blend"] is None


def test_a_callback_may_end_the_fit_in_a_later_candidate():
    seen = []
    Regressor(**QUICK).fit(*table(bend=0), callbacks=[seen.append])
    model = Regressor(**QUICK).fit(*table(bend=0), callbacks=[lambda r: r.number == len(seen) - 1])
    assert len(names(model)) == 6
    assert model.score(*table(seed=1, bend=0)) > 0.9


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"warm_start": True}, "makes no blend"),
        ({"n_folds": 1, "n_estimators": 5}, "needs validation rows"),
    ],
)
def test_best_refuses_what_leaves_it_nothing_to_choose_by(params, message):
    with pytest.raises(ValueError, match=message):
        Regressor(preset="best", **params).fit(*table())


@pytest.mark.parametrize("truth", [[0.7, 0.3, 0], [0, 0, 1], [0.25, 0.25, 0.5]])
def test_greedy_selection_finds_the_best_weights(truth):
    def score(weights):
        return -1e-3 - np.sum((weights - truth) ** 2)

    assert_allclose(blend_weights(list(map(score, np.eye(3))), score), truth)


def test_each_candidate_has_its_settings_and_they_are_saved(tmp_path):
    model = Regressor(n_iter_no_change=5, n_folds=3).fit(*table(bend=0.2))
    model.save(tmp_path / "m.woodlot")
    about = woodlot.describe(woodlot.load(tmp_path / "m.woodlot"))
    standard, linear, small, *_ = about.candidates
    assert standard.settings == {name: model.params_[name] for name in VARIED}
    assert linear.settings == {}
    rate = pytest.approx(1.5 * model.params_["learning_rate"])
    assert small.settings == standard.settings | {"max_leaf_nodes": 8, "learning_rate": rate}
    # The first candidate has no weight here, so its 31 leaves are not shown as the model's.
    [line] = [line for line in str(about).splitlines() if "max_leaf_nodes " in line]
    assert (standard.weight, line.split()[1], "31" in line) == (0, "8", False)
    assert len(set(about.candidates)) == len(about.candidates)


def test_a_narrow_table_without_noise_is_learnt_by_a_candidate_with_all_features():
    X = np.random.default_rng(0).integers(8, size=(1600, 3)).astype(float)
    y = np.sin(X[:, 0] * X[:, 1])
    models = (Regressor(**params).fit(X[:800], y[:800]) for params in ({}, PLAIN))
    default, plain = (np.std(y[800:] - model.predict(X[800:])) for model in models)
    assert default < 0.25 * plain


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_only_a_number_that_decides_the_target_is_tried_alone(noise):
    """A shop's number decides its region, and another column gets the region right for most."""
    rng = np.random.default_rng(0)
    shops, others = rng.integers(60, size=1200), rng.integers(3, size=1200)
    y = np.where(rng.random(1200) < noise, others, rng.integers(3, size=60)[shops])
    near = np.where(rng.random(1200) < 0.1, rng.integers(3, size=1200), y)
    X = np.column_stack([near, shops, rng.normal(size=(1200, 3))])
    model = Classifier().fit(X[:900], y[:900])
    assert ("one column" in names(model)) == (noise == 0)
    if not noise:
        assert log_loss(y[900:], model.predict_proba(X[900:])) < 0.002
        assert model.feature_importances_[1] > 0.99
        assert woodlot.trace(model, X[:900], y[:900], rounds=1).rounds[0].candidate == "one column"


def test_a_linear_start_that_separates_the_classes_stops_before_the_last_round():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X[:, 0] + X[:, 1] > 0
    X[:, :2] += np.where(y, 0.5, -0.5)[:, None]
    candidates = model_of(Classifier().fit(X, y)).candidates
    assert any(c.name.startswith("linear start") and c.weight for c in candidates)
    assert max(c.n_rounds for c in candidates) < 1200


def test_a_target_that_one_category_decides_is_learnt_exactly():
    rng = np.random.default_rng(0)
    codes = rng.integers(32, size=1500)
    X = pd.DataFrame({"place": [f"p{code}" for code in codes], "noise": rng.normal(size=1500)})
    y = rng.integers(-8, 8, 32)[codes].astype(float)
    model = Regressor().fit(X[:1000], y[:1000])
    assert np.std(y[1000:] - model.predict(X[1000:])) < 0.01 * y.std()
