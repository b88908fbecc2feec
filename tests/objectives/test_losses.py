"""The losses' starts and leaf steps in closed form, their domains, and their skill beside peers."""

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble, metrics

import woodlot

LOSSES = {
    "squared_error": {},
    "absolute_error": {},
    "huber": {"quantile": 0.8},
    "quantile": {"quantile": 0.85},
    "poisson": {},
    "gamma": {},
    "tweedie": {"power": 1.3},
}
POWERS = {"poisson": 1.0, "tweedie": 1.3, "gamma": 2.0}


def textbook(loss, **params):
    return woodlot.GradientBoostingRegressor(preset="textbook", loss=loss, **LOSSES[loss] | params)


def quantile(values, weights, alpha):
    return np.quantile(values, alpha, weights=weights, method="inverted_cdf")


def mean_loss(loss, y, predicted, weights=None, limit=1.0):
    size = np.abs(y - predicted)
    match loss:
        case "squared_error":
            return np.average(size**2, weights=weights)
        case "absolute_error":
            return np.average(size, weights=weights)
        case "huber":
            losses = np.where(size < limit, size**2 / 2, limit * (size - limit / 2))
            return np.average(losses, weights=weights)
        case "quantile":
            return metrics.mean_pinball_loss(y, predicted, alpha=0.85, sample_weight=weights)
    return metrics.mean_tweedie_deviance(y, predicted, power=POWERS[loss], sample_weight=weights)


def first_start_and_prediction(loss, y, w, leaf):
    """Return the constant, and what one full step makes of it in a leaf."""
    if loss == "squared_error":
        return np.average(y, weights=w), np.average(y[leaf], weights=w[leaf])
    if loss in POWERS:
        mean, power = np.average(y, weights=w), POWERS[loss]
        ratio = np.average(y[leaf], weights=w[leaf]) / mean
        newton = (ratio - 1) / ((power - 1) * ratio + 2 - power)
        return mean, mean * np.exp(min(newton, np.log(ratio), key=abs))
    alpha = 0.85 if loss == "quantile" else 0.5
    start, stepped = quantile(y, w, alpha), quantile(y[leaf], w[leaf], alpha)
    if loss == "huber":
        limit = quantile(np.abs(y - start), w, 0.8)
        stepped += np.average(np.clip(y[leaf] - stepped, -limit, limit), weights=w[leaf])
    return start, stepped


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_start_the_leaf_steps_and_the_reported_loss(loss, weighted):
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=501)
    y = rng.gamma(3.0, 1 + 3.0 * x)
    w = rng.uniform(0.2, 3, 501) if weighted else np.ones(501)
    model = textbook(loss, n_estimators=1, learning_rate=1.0)
    predicted = model.fit(x[:, None], y, w if weighted else None).predict(x[:, None])
    leaves = model.apply(x[:, None])[:, 0]
    assert leaves.max() > 0
    for leaf in range(leaves.max() + 1):
        start, expected = first_start_and_prediction(loss, y, w, leaves == leaf)
        assert_allclose(predicted[leaves == leaf], expected, rtol=1e-6)
    base = model._model.fold_models[0].base[0]
    assert (np.exp(base) if loss in POWERS else base) == pytest.approx(start)
    limit = quantile(np.abs(y - start), w, 0.8)
    assert_allclose(model.train_loss_, [mean_loss(loss, y, predicted, w, limit)], rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_targets_unit_does_not_matter(loss, unit):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3))
    y, w = rng.gamma(2.0, np.exp(X[:, 0])), rng.uniform(0.5, 2, 300)
    model = textbook(loss, n_estimators=10, min_samples_leaf=20, split_gain="newton")
    model.set_params(l2_regularization=3.0)
    plain = model.fit(X, y, w).predict(X)
    assert_allclose(model.fit(X, y * unit, w).predict(X) / unit, plain, rtol=1e-4)


def table_for(loss, n_rows):
    rng = np.random.default_rng(2)
    X = rng.integers(40, size=(n_rows, 5)) / 20 - 1
    mean = np.exp(X[:, 0] + np.sin(3 * X[:, 1]) * X[:, 2] + (X[:, 3] > 0.3) / 2)
    match loss:
        case "poisson":
            return X, rng.poisson(mean).astype(float)
        case "gamma":
            return X, rng.gamma(2.0, mean / 2)
        case "tweedie":
            return X, rng.gamma(2.0 * rng.poisson(mean), 0.5)
    return X, mean + rng.standard_t(4, n_rows) / 2


@pytest.mark.parametrize(
    ("loss", "noise"),
    # Counts have many ties, at which these two losses have no slope.
    [*zip(LOSSES, LOSSES, strict=True), ("absolute_error", "poisson"), ("quantile", "poisson")],
)
def test_the_test_loss_is_within_two_per_cent_of_another_librarys(loss, noise):
    X, y = table_for(noise, 12_000)
    same = {"n_estimators": 60, "learning_rate": 0.1, "min_samples_leaf": 20, "max_leaf_nodes": 10}
    if loss == "huber":
        # LightGBM's Huber has a fixed limit, where this one's follows the errors.
        peer = ensemble.GradientBoostingRegressor(loss=loss, alpha=0.8, max_depth=None, **same)
    else:
        objective = {"squared_error": "l2", "absolute_error": "l1"}.get(loss, loss)
        peer = lightgbm.LGBMRegressor(
            objective=objective,
            alpha=0.85,
            tweedie_variance_power=1.3,
            poisson_max_delta_step=1e-9,
            n_estimators=60,
            num_leaves=10,
            min_child_samples=20,
            n_jobs=1,
            verbose=-1,
        )
    ours, theirs = (
        mean_loss(loss, y[3000:], model.fit(X[:3000], y[:3000]).predict(X[3000:]))
        for model in (textbook(loss, split_gain="newton", **same), peer)
    )
    assert ours < 1.02 * theirs


@pytest.mark.parametrize("n_classes", [2, 4])
def test_log_loss_is_within_two_per_cent_of_lightgbms(n_classes):
    X, y = table_for("squared_error", 12_000)
    y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    model = woodlot.GradientBoostingClassifier(
        preset="textbook", split_gain="newton", max_leaf_nodes=10, min_samples_leaf=20
    )
    peer = lightgbm.LGBMClassifier(num_leaves=10, min_child_samples=20, n_jobs=1, verbose=-1)
    ours, theirs = (
        metrics.log_loss(y[3000:], each.fit(X[:3000], y[:3000]).predict_proba(X[3000:]))
        for each in (model.set_params(n_estimators=40), peer.set_params(n_estimators=40))
    )
    assert ours < 1.02 * theirs


@pytest.mark.parametrize("alpha", [0.1, 0.9])
def test_a_quantile_has_its_share_of_new_rows_below_it(alpha):
    X, y = table_for("gamma", 12_000)
    model = textbook("quantile", quantile=alpha, min_samples_leaf=40)
    below = y[4000:] <= model.fit(X[:4000], y[:4000]).predict(X[4000:])
    assert below.mean() == pytest.approx(alpha, abs=0.03)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", [1, -2, 3, 0], "'poisson' needs a target of zero or more, but y holds -2"),
        ("tweedie", [1, -0.5, 3, 0], "'tweedie' needs a target of zero or more, but y holds -0.5"),
        ("gamma", [1, 0, 3, 2], r"'gamma' needs a target above zero, but y holds 0\."),
        ("gamma", [1, -1, 3, 2], "'gamma' needs a target above zero, but y holds -1"),
        ("poisson", [0, 0, 0, 0], "above zero in at least one row"),
    ],
)
def test_a_target_outside_the_domain_is_refused(loss, y, message):
    with pytest.raises(ValueError, match=message):
        textbook(loss).fit(np.arange(4.0)[:, None], y)


def test_the_domain_applies_to_validation_rows_but_not_to_dropped_ones():
    X = np.arange(4.0)[:, None]
    with pytest.raises(ValueError, match="y_val holds -3"):
        textbook("poisson").fit(X, [1, 2, 3, 4], X_val=X, y_val=[1, 2, -3, 4])
    assert (textbook("poisson").fit(X, [1, 2, -3, 4], [1, 1, 0, 1]).predict(X) > 0).all()


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_leaf_of_zeros_stays_finite(loss):
    X, y = np.arange(40.0)[:, None], np.repeat([0.0, 5.0], 20)
    predicted = textbook(loss, n_estimators=300, learning_rate=1.0).fit(X, y).predict(X)
    assert_allclose(predicted, y, atol=1e-5)
