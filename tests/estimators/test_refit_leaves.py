"""Fitting a model's leaves to other rows."""

import numpy as np
import pytest
from model import samples
from numpy.testing import assert_allclose, assert_array_equal

import woodlot

RANDOM = np.random.default_rng(0)
X, LATER = RANDOM.normal(size=(2, 400, 3))
Y = np.exp(X[:, 0] / 2 + RANDOM.normal(0, 0.2, 400))
WEIGHTS = RANDOM.uniform(0.5, 2, 400)
REGRESSOR, CLASSIFIER = woodlot.GradientBoostingRegressor, woodlot.GradientBoostingClassifier


def raw(model, X):
    return model._scores(X)


def squared_error(y, raw_score):
    return raw_score - y, np.ones_like(y)


@pytest.mark.parametrize(
    ("cls", "y", "params"),
    [
        *((REGRESSOR, Y, {"loss": loss}) for loss in ("squared_error", "absolute_error", "huber")),
        *(
            (REGRESSOR, Y, {"loss": loss})
            for loss in ("poisson", "gamma", "tweedie", squared_error)
        ),
        (REGRESSOR, Y, {"loss": "quantile", "quantile": 0.8}),
        (REGRESSOR, Y, {"quantile": [0.2, 0.7]}),
        (REGRESSOR, np.c_[Y, 100 * X[:, 1]], {}),
        (CLASSIFIER, Y > 1, {"class_weight": "balanced"}),
        (CLASSIFIER, Y > 1, {"loss": "exponential"}),
        (CLASSIFIER, X.argmax(axis=1), {}),
        (CLASSIFIER, X > 0, {}),
        (woodlot.GradientBoostingSurvival, np.c_[X[:, 1] < 1, Y], {}),
    ],
)
def test_the_training_rows_give_the_leaves_that_the_core_gave(cls, y, params):
    model = cls(n_estimators=8, subsample=1.0, **params).fit(X, y, WEIGHTS)
    again = model.refit_leaves(X, y, 0, sample_weight=WEIGHTS)
    assert_allclose(raw(again, LATER), raw(model, LATER), rtol=1e-4, atol=1e-4)
    other = model.refit_leaves(LATER, y, 0)
    assert not np.allclose(raw(other, LATER), raw(model, LATER), atol=1e-2)


def test_a_boosted_leaf_moves_towards_the_residuals_of_the_refitted_trees_before_it():
    model = REGRESSOR(preset="textbook", n_estimators=4, max_depth=2).fit(X, Y)
    y, leaves = LATER[:, 1], model.apply(LATER)
    stages = [np.full(400, Y.mean()), *model.staged_predict(LATER)]
    expected = stages[0].copy()
    for tree, old in enumerate(np.diff(stages, axis=0)):
        means = [(y - expected)[leaves[:, tree] == leaf].mean() for leaf in leaves[:, tree]]
        expected += 0.7 * old + 0.3 * 0.1 * np.array(means)
    refitted = model.refit_leaves(LATER, y, decay=0.7)
    assert_allclose(refitted.predict(LATER), expected, atol=1e-6)
    assert_array_equal(refitted.apply(LATER), leaves)
    assert_array_equal(model.predict(LATER), stages[-1])


def test_a_forests_leaf_moves_towards_its_rows_mean_and_stays_if_it_has_none():
    model = woodlot.RandomForestRegressor(1, max_depth=5, oob_score=False).fit(X, Y)
    leaves, y = model.apply(LATER)[:, 0], LATER[:, 1]
    expected = model.predict(LATER)
    for leaf in set(leaves[:30]):
        expected[leaves == leaf] *= 0.9
        expected[leaves == leaf] += 0.1 * y[:30][leaves[:30] == leaf].mean()
    assert set(leaves[:30]) < set(leaves)
    assert_allclose(model.refit_leaves(LATER[:30], y[:30]).predict(LATER), expected)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_forests_classes_follow_the_new_rows(voting):
    model = woodlot.RandomForestClassifier(5, max_depth=3, voting=voting).fit(X, X[:, 0] > 0)
    refitted = model.refit_leaves(LATER, LATER[:, 0] < 0, decay=0)
    assert refitted.score(X, X[:, 0] < 0) > 0.95
    assert_allclose(refitted.predict_proba(X).sum(axis=1), 1)


def test_a_blend_follows_a_shift_without_overshooting():
    y = 2 * X[:, 0] + X[:, 1] * (X[:, 2] > 0) + Y / 10
    model = REGRESSOR(learning_rate=0.2).fit(X, y)
    assert sum(c.n_rounds > 0 for c in woodlot.describe(model).candidates) > 1
    before = model.predict(LATER)
    assert np.std(model.refit_leaves(X, y, 0.5).predict(LATER) - before) < 0.05
    assert np.mean(model.refit_leaves(X, y + 1, 0).predict(LATER) - before) == pytest.approx(
        1, abs=0.05
    )


@pytest.mark.parametrize(
    "name",
    [
        n
        for n, (kind, *_) in samples.SAMPLES.items()
        if kind.startswith(("Grad", "Random", "Extra"))
    ],
)
def test_every_kind_of_model_is_refitted_and_saved(name, tmp_path):
    model = woodlot.load(samples.FIXTURES / "version_3" / f"{name}.woodlot")
    table, targets = samples.table(200, seed=1)
    table, y = samples.widened(table), targets[samples.SAMPLES[name][1]]
    groups = np.arange(200) % 20 if name == "ranking" else None
    assert_array_equal(
        raw(model.refit_leaves(table, y, 1, groups=groups), table), raw(model, table)
    )
    refitted = model.refit_leaves(table, y, groups=groups)
    refitted.save(tmp_path / "model.woodlot")
    loaded = woodlot.load(tmp_path / "model.woodlot")
    assert_array_equal(raw(loaded, table), raw(refitted, table))
    assert not np.array_equal(raw(loaded, table), raw(model, table))
    about = woodlot.describe(loaded)
    assert about.n_updates == woodlot.describe(model).n_updates + 1
    # A distribution's intervals come from its dispersion, which an update keeps.
    assert about.has_intervals == (name == "distribution")
    assert not hasattr(refitted, "oob_score_")


def test_what_cannot_be_refitted_is_refused_by_name():
    from sklearn.ensemble import GradientBoostingRegressor

    model = REGRESSOR(n_estimators=2).fit(X, Y)
    for decay in (-0.1, 1.5, np.nan, "most", True):
        with pytest.raises(ValueError, match="decay must be a number from 0 to 1"):
            model.refit_leaves(X, Y, decay)
    with pytest.raises(ValueError, match="no rows"):
        model.refit_leaves(X[:0], Y[:0])
    with pytest.raises(ValueError, match="cannot keep to monotonic_cst"):
        REGRESSOR(n_estimators=2, monotonic_cst=[1, 0, 0]).fit(X, Y).refit_leaves(X, Y)
    imported = woodlot.import_model(GradientBoostingRegressor(n_estimators=2).fit(X, Y))
    with pytest.raises(ValueError, match="needs the learning rate"):
        imported.refit_leaves(X, Y)


def test_the_shifts_of_calibrated_quantiles_are_dropped():
    model = REGRESSOR(quantile=[0.2, 0.7], n_estimators=5).fit(X, Y)
    expected, before = model.refit_leaves(X, 2 * Y).predict(LATER), model.predict(LATER)
    model.calibrate(X, Y + 5)
    assert (model.predict(LATER) > before + 4).all()
    assert_array_equal(model.refit_leaves(X, 2 * Y).predict(LATER), expected)
