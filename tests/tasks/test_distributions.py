"""Boosting's distributions, on targets that are drawn from known ones."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from checkpoints.fits import interrupt
from model.samples import pack, unpack
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.model_selection import KFold, cross_val_score

import woodlot
from woodlot import GradientBoostingRegressor

LOSSES = "normal", "lognormal", "negative_binomial"
QUICK = {"n_folds": 2, "blend": None, "learning_rate": 0.3, "max_leaf_nodes": 4}
QUICK |= {"n_iter_no_change": 5, "n_jobs": 1}
every_loss = pytest.mark.parametrize("loss", LOSSES)


def drawn(loss, n_rows, seed=0, exposure=1.0):
    """Return X, y and y's distribution. One column gives its mean, and the next its spread."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    mean, spread = exposure * np.exp(2 + X[:, 0]), 0.35 * np.exp(X[:, 1])
    truth = {
        "normal": stats.norm(mean, 5 * spread),
        "lognormal": stats.lognorm(spread, scale=mean * np.exp(-(spread**2) / 2)),
        "negative_binomial": stats.nbinom(spread**-2, 1 / (1 + mean * spread**2)),
    }[loss]
    return X, truth.rvs(n_rows, random_state=rng).astype(float), truth


def log_score(distribution, y, weights=None):
    is_count = hasattr(distribution.dist, "pmf")
    return -np.average((distribution.logpmf if is_count else distribution.logpdf)(y), None, weights)


def quick(loss, **params):
    return GradientBoostingRegressor(loss=loss, **QUICK | params)


@cache
def fitted(loss):
    return quick(loss).fit(*drawn(loss, 2500)[:2])


@every_loss
def test_both_parameters_are_learnt(loss):
    model, (X, y, truth) = fitted(loss), drawn(loss, 3000, seed=1)
    found = model.predict_distribution(X)
    assert found.dist.name == truth.dist.name
    assert_allclose(found.mean(), model.predict(X), rtol=1e-9)
    assert log_score(found, y) < log_score(truth, y) + 0.06
    assert np.corrcoef(np.log(found.std()), np.log(truth.std()))[0, 1] > 0.93
    low, high = model.predict_interval(X, 0.8).T
    assert_array_equal((low, high), found.interval(0.8))
    # The bounds of a count are whole, so they hold more than is asked.
    assert np.mean((low < y) & (y < high)) < 0.83
    assert np.mean((low <= y) & (y <= high)) > 0.77


@every_loss
def test_evaluation_beside_one_constant_distribution(loss):
    model, (X, y, _) = fitted(loss), drawn(loss, 400, seed=1)
    weights, is_wide = np.linspace(1, 3, 400), X[:, 1] > 0
    result = woodlot.evaluate(model, X, y, weights, by=is_wide)
    assert list(result.metrics) == ["log_score", "crps", "rmse", "mae", "r2"]
    expected = log_score(model.predict_distribution(X), y, weights)
    assert result.metrics["log_score"] == pytest.approx(expected)
    of_wide = log_score(model.predict_distribution(X[is_wide]), y[is_wide], weights[is_wide])
    assert list(result.by_group.values())[1].metrics["log_score"].value == pytest.approx(of_wide)

    old_y = drawn(loss, 2500)[1]
    mean, tried = old_y.mean(), np.geomspace(0.1, 100, 400)
    constant = {
        "normal": lambda v: stats.norm(mean, v**0.5),
        "lognormal": lambda v: stats.lognorm(v**0.5, scale=mean * np.exp(-v / 2)),
        "negative_binomial": lambda v: stats.nbinom(1 / v, 1 / (1 + mean * v)),
    }[loss]
    at = constant(tried[:, None])
    best = tried[(at.logpmf if hasattr(at.dist, "pmf") else at.logpdf)(old_y).sum(axis=1).argmax()]
    baseline = log_score(constant(best), y, weights)
    assert result.baseline["log_score"] == pytest.approx(baseline, abs=0.002)
    assert result.metrics["crps"] < result.baseline["crps"]


@pytest.mark.parametrize(
    "params",
    [
        {"preset": "textbook", "max_depth": 6, "n_estimators": 40},
        {"n_estimators": 30},
        QUICK | {"preset": "compact"},
        QUICK | {"preset": "additive", "n_interactions": 0},
        QUICK | {"cv": KFold(2)},
        QUICK | {"monotonic_cst": [1, 0, 0]},
    ],
    ids=["textbook", "no rows held out", "compact", "additive", "cv", "monotonic"],
)
def test_the_spread_is_that_of_new_rows(params):
    (X, y, _), (new_X, new_y, _) = drawn("normal", 800), drawn("normal", 2000, seed=1)
    model = GradientBoostingRegressor(loss="normal", **params).fit(X, y)
    found = model.predict_distribution(new_X)
    assert 0.85 < np.std((new_y - found.mean()) / found.std()) < 1.12


@pytest.mark.parametrize("argument", ["groups", "time", "X_val", "sparse"])
@pytest.mark.parametrize("params", [QUICK, {"n_estimators": 15}], ids=["held out", "trials"])
def test_the_arguments_of_fit(argument, params):
    (X, y, _), (new_X, new_y, truth) = drawn("lognormal", 900), drawn("lognormal", 900, seed=1)
    arguments = {
        "groups": {"groups": np.arange(900) % 30},
        "time": {"time": np.arange(900)},
        "X_val": dict(zip(("X_val", "y_val"), drawn("lognormal", 500, seed=2), strict=False)),
    }.get(argument, {})
    params = params | {"n_folds": "auto", "loss": "lognormal"}
    model = GradientBoostingRegressor(**params)
    model.fit(sparse.csr_array(X) if argument == "sparse" else X, y, **arguments)
    assert log_score(model.predict_distribution(new_X), new_y) < log_score(truth, new_y) + 0.2


def test_an_exposure_scales_a_count_but_not_its_dispersion():
    exposure = np.random.default_rng(5).uniform(0.2, 5, 2000)
    X, y, truth = drawn("negative_binomial", 2000, exposure=exposure)
    model = quick("negative_binomial").fit(X, y, offset=np.log(exposure))
    new_y = truth.rvs(random_state=1)
    found = model.predict_distribution(X, offset=np.log(exposure))
    assert log_score(found, new_y) < log_score(truth, new_y) + 0.06
    assert_allclose(model.predict(X, offset=np.log(2 * exposure)), 2 * found.mean())


def test_weights_decide_whose_spread_is_learnt():
    rng = np.random.default_rng(0)
    X, is_heavy = rng.random((1000, 1)), np.arange(1000) % 2 == 0
    y = rng.normal(0, np.where(is_heavy, 1, 3))
    model = quick("normal").fit(X, y, np.where(is_heavy, 1000, 1))
    assert_allclose(np.median(model.predict_distribution(X).std()), 1, rtol=0.1)


@pytest.mark.parametrize(
    ("loss", "value", "message"),
    [
        ("lognormal", 0, "loss='lognormal' needs a target above zero, but y holds 0."),
        ("negative_binomial", -1, "needs counts, which are whole .* but y holds -1."),
        ("negative_binomial", 2.5, "needs counts, which are whole .* but y holds 2.5."),
    ],
)
def test_an_impossible_target_is_refused_everywhere(loss, value, message):
    (X, y, _), model = drawn(loss, 40), fitted(loss)
    good, y[7] = y.copy(), value
    for call in quick(loss).fit, model.refit_leaves, model.calibrate:
        with pytest.raises(ValueError, match=message):
            call(X, y)
    with pytest.raises(ValueError, match=message):
        woodlot.evaluate(model, X, y)
    with pytest.raises(ValueError, match="y_val holds"):
        quick(loss, n_folds=1).fit(X, good, X_val=X, y_val=y)


def test_other_losses_and_several_targets_have_no_distribution():
    X, y, _ = drawn("normal", 60)
    with pytest.raises(ValueError, match="Fit it with loss='normal' or"):
        quick("squared_error").fit(X, y).predict_distribution(X)
    with pytest.raises(ValueError, match="several columns needs loss='squared_error'"):
        quick("normal").fit(X, np.c_[y, y])


@every_loss
@pytest.mark.parametrize("n_rows", [1, 2, 300])
def test_a_constant_target_gets_a_narrow_but_usable_distribution(loss, n_rows):
    X, y = drawn(loss, n_rows)[0], np.full(n_rows, 7.0)
    model = GradientBoostingRegressor(loss=loss, blend=None).fit(X, y)
    found = model.predict_distribution(X)
    assert_allclose(found.mean(), 7)
    if loss == "negative_binomial":  # Its variance is never below Poisson's.
        assert_allclose(found.var(), 7, rtol=0.01)
    else:
        assert_allclose(found.interval(0.9), 7, rtol=1e-7)
    assert np.isfinite(log_score(found, y))


def test_rows_without_noise_keep_a_share_of_the_usual_spread():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2000, 2))
    spreads = quick("normal").fit(X, X[:, 0] * rng.normal(5, 1, 2000)).predict_distribution(X).std()
    assert_allclose(spreads[X[:, 0] == 1], 1, rtol=0.15)
    assert 0.005 < spreads.min() < 0.1


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_unit_of_the_target_does_not_matter(unit):
    X, y, _ = drawn("normal", 2500)
    scaled = quick("normal").fit(X, unit * y).predict_distribution(X).std() / unit
    assert np.median(abs(scaled / fitted("normal").predict_distribution(X).std() - 1)) < 0.05


def test_a_mistyped_target_does_not_widen_every_row():
    X, y, truth = drawn("negative_binomial", 600)
    y[3] = 99_999
    with pytest.warns(UserWarning, match="y is 99999 in 1 row"):
        model = quick("negative_binomial").fit(X, y)
    assert 0.8 < np.median(model.predict_distribution(X).std() / truth.std()) < 1.3


def test_calibrate_scales_every_spread_to_suit_new_rows():
    X, y, truth = drawn("normal", 600)
    model, noisier = (
        quick("normal").fit(X, y),
        truth.mean() + 3 * truth.std() * stats.norm.rvs(size=600, random_state=1),
    )
    before = model.predict_distribution(X)
    after = model.calibrate(X, noisier).predict_distribution(X)
    assert_array_equal(after.mean(), before.mean())
    factor = np.sqrt(np.mean((noisier - before.mean()) ** 2 / before.var()))
    assert_allclose(after.std(), factor * before.std(), rtol=0.01)
    model.calibrate(X[:1], model.predict(X[:1]))  # One lucky row proves little.
    assert (model.predict_distribution(X).std() > 0.7 * after.std()).all()


@pytest.mark.parametrize("way", ["refit_leaves", "warm_start"])
@pytest.mark.parametrize(("noise", "least", "most"), [(0.1, 1, 1), (3, 2, 3.5)])
def test_an_update_may_widen_the_distribution_but_never_narrows_it(way, noise, least, most):
    model, (X, y, truth) = quick("normal").fit(*drawn("normal", 600)[:2]), drawn("normal", 600, 1)
    before, y = model.predict_distribution(X).std(), truth.mean() + noise * (y - truth.mean())
    if way == "refit_leaves":
        model = model.refit_leaves(X, y)
    else:
        model.set_params(warm_start=True).fit(X, y)
    ratio = np.median(model.predict_distribution(X).std() / before)
    assert least - 0.03 < ratio < most + 0.03


def test_two_warm_starts_and_a_resumed_fit_equal_one_fit(tmp_path):
    X, y, _ = drawn("normal", 400)

    def model(n_rounds):
        return GradientBoostingRegressor(loss="normal", n_estimators=n_rounds, warm_start=True)

    expected = model(10).fit(X, y).predict_interval(X)
    assert_array_equal(
        model(4).fit(X, y).set_params(n_estimators=10).fit(X, y).predict_interval(X), expected
    )

    def fit(**_):
        return model(10).set_params(warm_start=False).fit(X, y, checkpoint=tmp_path / "fit")

    interrupt(5, fit)
    assert_array_equal(fit().predict_interval(X), expected)


def test_the_model_is_the_same_on_more_threads_and_from_its_file(tmp_path):
    loss, path = "negative_binomial", tmp_path / "model.woodlot"
    X, y, _ = drawn(loss, 2500)
    quick(loss, n_jobs=3).fit(X, y).save(path)
    loaded = woodlot.load(path)
    assert_array_equal(
        loaded.predict_distribution(X).std(), fitted(loss).predict_distribution(X).std()
    )
    assert "predicts the distribution of" in str(woodlot.describe(loaded))


@pytest.mark.parametrize(
    "change", [None, {"family": "cauchy"}, {"family": "lognormal"}, {"least": 0.0}], ids=str
)
def test_a_file_with_a_wrong_dispersion_is_refused(change, tmp_path):
    fitted("normal").save(path := tmp_path / "model.woodlot")
    document, arrays = unpack(path)
    document["model"]["dispersion"] = change and document["model"]["dispersion"] | change
    with pytest.raises(ValueError, match=r"its dispersion|unknown distribution"):
        woodlot.load(pack(path, document, arrays))


def test_the_tools_for_a_regressor_see_the_mean():
    model, (X, y, _) = fitted("lognormal"), drawn("lognormal", 2500)
    assert np.corrcoef(model.oof_prediction_, model.predict(X))[0, 1] > 0.95
    assert np.abs(woodlot.shap_values(model, X[:50]).values).mean(axis=0).argmax() == 0
    assert cross_val_score(quick("lognormal"), X[:600], y[:600], cv=2).min() > 0.2


@every_loss
def test_the_plot_and_the_report_show_the_pit_histogram(loss, tmp_path):
    from matplotlib.figure import Figure

    from woodlot import plot

    model, (X, y, _) = fitted(loss), drawn(loss, 300, seed=1)
    ax = Figure().subplots()
    plot.calibration(model, X, y, n_bins=5, ax=ax)
    found, heights = model.predict_distribution(X), [bar.get_height() for bar in ax.patches]
    high, draws = found.cdf(y), np.linspace(0, 1, 200)[:, None]
    chances = high - draws * found.pmf(y) if loss == "negative_binomial" else high
    assert_allclose(heights, np.histogram(chances, 5, (0, 1))[0] / chances.size, atol=0.002)
    if loss == "negative_binomial":
        woodlot.report(model, X, y, tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text()
        assert "PIT histogram" in page
        assert f"{log_score(found, y):.3f}" in page


def spread_ratio(after, before, X):
    return np.median(after.predict_distribution(X).std() / before.predict_distribution(X).std())


def updated(model, way, X, y):
    if way == "refit_leaves":
        return model.refit_leaves(X, y)
    return deepcopy(model).set_params(warm_start=True).fit(X, y)


@every_loss
@pytest.mark.parametrize("way", ["refit_leaves", "warm_start"])
def test_a_mistyped_target_in_an_update_does_not_widen_every_row(loss, way):
    X, y, _ = drawn(loss, 300, seed=1)
    y[3] = 1e6
    with pytest.warns(UserWarning, match=r"y is 1e\+06 in 1 row"):
        model = updated(fitted(loss), way, X, y)
    assert 0.9 < spread_ratio(model, fitted(loss), X) < 1.1


@every_loss
def test_chance_does_not_widen_a_model_through_many_small_updates(loss):
    model = fitted(loss)
    for seed in range(1, 16):
        X, y, _ = drawn(loss, 20, seed)
        model = model.refit_leaves(X, y, decay=1)
    assert spread_ratio(model, fitted(loss), X) < 1.05


def test_a_warm_start_is_as_wide_as_its_errors_on_new_rows():
    (X, y, _), (new_X, new_y, _) = drawn("normal", 400, seed=1), drawn("normal", 2000, seed=2)
    model = quick("normal", n_folds=5, max_leaf_nodes=31, min_samples_leaf=2)
    model.fit(*drawn("normal", 600)[:2]).set_params(warm_start=True).fit(X, 5 * y)
    found = model.predict_distribution(new_X)
    assert 0.85 < np.std((5 * new_y - found.mean()) / found.std()) < 1.2


@every_loss
def test_a_mistyped_target_does_not_decide_a_calibration(loss):
    X, y, _ = drawn(loss, 500, seed=1)
    expected = deepcopy(fitted(loss)).calibrate(X, y)
    y[3] = 1e9
    with pytest.warns(UserWarning, match=r"y is 1e\+09 in 1 row, far more surprising"):
        model = deepcopy(fitted(loss)).calibrate(X, y)
    assert spread_ratio(model, expected, X) == pytest.approx(1, abs=0.05)


def test_a_stand_in_for_zero_does_not_widen_every_lognormal():
    (X, y, _), (new_X, new_y, truth) = drawn("lognormal", 1500), drawn("lognormal", 2000, seed=1)
    y[:3] = 1e-12
    with pytest.warns(UserWarning, match="y is 1e-12 in 3 rows, far more surprising"):
        model = quick("lognormal").fit(X, y)
    assert log_score(model.predict_distribution(new_X), new_y) < log_score(truth, new_y) + 0.08


@pytest.mark.parametrize("params", [{}, {"warm_start": True}], ids=str)
def test_a_single_model_learns_the_spread_from_more_than_its_holdout(params):
    (X, y, _), (new_X, new_y, truth) = drawn("normal", 1200), drawn("normal", 2000, seed=1)
    found = quick("normal", n_folds=1, **params).fit(X, y).predict_distribution(new_X)
    assert np.corrcoef(np.log(found.std()), np.log(truth.std()))[0, 1] > 0.9
    assert log_score(found, new_y) < log_score(truth, new_y) + 0.17


def test_a_few_far_out_errors_do_not_hide_a_rise_in_the_others():
    model = quick("normal", n_iter_no_change=None, n_estimators=20).fit(*drawn("normal", 600)[:2])
    X, y, truth = drawn("normal", 300, seed=1)
    y = truth.mean() + 4 * (y - truth.mean())
    y[3] = 1e6
    assert 3 < spread_ratio(model.refit_leaves(X, y, decay=1), model, X) < 5
