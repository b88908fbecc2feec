"""Intervals and a forest's quantiles, on rows whose noise is known and uneven."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import woodlot


def uneven(seed, n_rows):
    """Return a table whose noise depends on a column that has no effect on the mean."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 4))
    mean, spread = 3 * X[:, 0] + np.sin(3 * X[:, 1]), np.where(X[:, 2] > 0, 1.5, 0.3)
    return X, mean + spread * rng.normal(size=n_rows), mean, spread


TRAIN, SPARE = uneven(0, 3000)[:2], uneven(1, 3000)[:2]
X, Y, MEAN, SPREAD = uneven(2, 8000)
NOISY = SPREAD > 1

MODELS = {
    "folds": lambda: woodlot.GradientBoostingRegressor().fit(*TRAIN),
    "validation rows": lambda: woodlot.GradientBoostingRegressor(preset="textbook").fit(
        *TRAIN, X_val=SPARE[0], y_val=SPARE[1]
    ),
    "out of bag": lambda: woodlot.RandomForestRegressor(n_estimators=40).fit(*TRAIN),
    "median": lambda: woodlot.RandomForestRegressor(n_estimators=40, aggregation="median").fit(
        *TRAIN
    ),
    "tree": lambda: woodlot.DecisionTreeRegressor(max_depth=6).fit(*TRAIN).calibrate(*SPARE),
    "adaboost": lambda: woodlot.AdaBoostRegressor(max_depth=5).fit(*TRAIN).calibrate(*SPARE),
}


def inside(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@pytest.mark.parametrize("name", MODELS)
def test_intervals_cover_and_are_wider_where_the_noise_is(name):
    model = MODELS[name]()
    for coverage in (0.5, 0.99, 0.9):
        bounds = model.predict_interval(X, coverage)
        error = 4 * np.sqrt(coverage * (1 - coverage) / 3000)
        assert inside(bounds, Y).mean() == pytest.approx(coverage, abs=error)
    covered, widths, predicted = inside(bounds, Y), np.diff(bounds)[:, 0], model.predict(X)
    assert inside(bounds, predicted).all()
    assert widths[NOISY].mean() > 2 * widths[~NOISY].mean()
    assert min(covered[NOISY].mean(), covered[~NOISY].mean()) > 0.84
    assert widths.mean() < 2 * np.quantile(np.abs(Y - predicted), covered.mean())


def test_rows_that_are_mostly_predicted_exactly_are_covered_as_often_as_others():
    rng = np.random.default_rng(6)
    X = rng.uniform(-1, 1, (12_000, 3))
    is_lumpy = X[:, 0] > 0
    y = rng.normal(size=len(X)) * np.where(is_lumpy, 2 * (rng.random(len(X)) < 0.25), 1)
    model = woodlot.DecisionTreeRegressor().fit(X[:10], np.zeros(10)).calibrate(X[:6000], y[:6000])
    covered, is_lumpy = inside(model.predict_interval(X[6000:]), y[6000:]), is_lumpy[6000:]
    assert_allclose([covered[is_lumpy].mean(), covered[~is_lumpy].mean()], 0.9, atol=0.025)


@pytest.mark.parametrize("share_missed", [0, 0.03])
def test_intervals_cover_when_few_rows_or_none_are_missed(share_missed):
    y = np.where(np.random.default_rng(7).random(len(Y)) < share_missed, Y, 0)
    model = woodlot.DecisionTreeRegressor().fit(X[:10], np.zeros(10)).calibrate(X[:4000], y[:4000])
    assert not model.predict_interval(X[4000:], 0.9).any()
    assert inside(model.predict_interval(X[4000:], 0.99), y[4000:]).mean() > 0.983


@pytest.mark.parametrize("n_rows", [19, 200])
def test_few_calibration_rows_cover_on_average(n_rows):
    model = woodlot.DecisionTreeRegressor(max_depth=6).fit(*TRAIN)
    shares = [
        inside(model.calibrate(*uneven(seed, n_rows)[:2]).predict_interval(X[:2000]), Y[:2000])
        for seed in range(10, 110)
    ]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    "model",
    [
        woodlot.DecisionTreeRegressor(max_depth=3),
        woodlot.AdaBoostRegressor(n_estimators=3),
        woodlot.RandomForestRegressor(n_estimators=3, bootstrap=False),
        woodlot.GradientBoostingRegressor(n_estimators=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_that_held_nothing_out_asks_to_be_calibrated(model):
    before = model.fit(*TRAIN).predict(X)
    with pytest.raises(ValueError, match=r"calibrate\(X, y\)"):
        model.predict_interval(X)
    assert model.calibrate(*SPARE) is model
    assert model.predict_interval(X).shape == (len(X), 2)
    assert_array_equal(model.predict(X), before)


def test_calibrating_again_follows_the_new_rows():
    model = woodlot.RandomForestRegressor(n_estimators=10).fit(*TRAIN)
    noise = 5 * np.random.default_rng(3).normal(size=len(Y))
    assert inside(model.predict_interval(X), Y + noise).mean() < 0.5
    bounds = model.calibrate(X[:3000], (Y + noise)[:3000]).predict_interval(X[3000:])
    assert inside(bounds, (Y + noise)[3000:]).mean() == pytest.approx(0.9, abs=0.025)


def test_more_coverage_than_the_rows_can_support_is_refused():
    model = woodlot.DecisionTreeRegressor(max_depth=3).fit(*TRAIN).calibrate(X[:9], Y[:9])
    assert inside(model.predict_interval(X[:9], 0.9), Y[:9]).sum() >= 8
    with pytest.raises(ValueError, match="more than 9 calibration rows can support"):
        model.predict_interval(X, 0.91)


def test_intervals_for_counts_cover_and_stay_at_or_above_zero():
    counts = np.random.default_rng(4).poisson(np.exp(2 * X[:, 0]))
    model = woodlot.GradientBoostingRegressor(loss="poisson").fit(X[:3000], counts[:3000])
    bounds = model.predict_interval(X[3000:])
    assert bounds.min() == 0
    assert inside(bounds, counts[3000:]).mean() == pytest.approx(0.9, abs=0.025)


def shares_outside(bounds, y):
    return np.array([np.mean(y < bounds[:, 0]), np.mean(y > bounds[:, 1])])


AMOUNTS = np.exp(X[:, 0]) * np.random.default_rng(8).gamma(1.5, size=len(X))
QUICK = {"learning_rate": 0.2, "n_iter_no_change": 10, "blend": None}


@pytest.mark.parametrize(
    "model",
    [
        *(
            woodlot.GradientBoostingRegressor(loss=loss, **QUICK)
            for loss in ("squared_error", "absolute_error", "huber", "poisson", "tweedie", "gamma")
        ),
        woodlot.GradientBoostingRegressor(loss="quantile", quantile=0.8, **QUICK),
        woodlot.RandomForestRegressor(n_estimators=40, min_samples_leaf=10),
    ],
    ids=lambda model: getattr(model, "loss", "forest"),
)
def test_a_skewed_target_falls_equally_on_both_sides_and_no_bound_is_negative(model):
    bounds = model.fit(X[:3000], AMOUNTS[:3000]).predict_interval(X[3000:])
    assert_allclose(shares_outside(bounds, AMOUNTS[3000:]), 0.05, atol=0.017)
    assert bounds.min() >= 0


def test_the_bounds_of_a_constant_model_are_the_targets_own_ranks():
    y = -(np.arange(1.0, 100) ** 2)
    model = woodlot.DecisionTreeRegressor().fit(X[:2], [-2000, -2000]).calibrate(X[:99], y)
    assert_allclose(model.predict_interval(X[:1], 0.9), [[-(95**2), -(5**2)]])


def test_each_target_has_its_own_floor():
    both = np.c_[AMOUNTS, AMOUNTS - 1]
    model = woodlot.RandomForestRegressor(n_estimators=20).fit(X[:1000], both[:1000])
    assert model.predict_interval(X, 0.99)[:, 0].min() == 0
    assert model.predict_interval(X, 0.99)[:, 1].min() < -1
    is_positive = AMOUNTS > 1
    model.calibrate(X[is_positive][-400:], both[is_positive][-400:])
    assert model.predict_interval(X, 0.99)[:, 1].min() < 0


def test_the_lower_bound_is_zero_only_where_zeros_are_common():
    rng, is_busy = np.random.default_rng(9), X[:, 0] > 0
    counts = rng.poisson(np.where(is_busy, 50, 0.3) * rng.gamma(10, 0.1, len(X)))
    model = woodlot.GradientBoostingRegressor(loss="poisson", **QUICK).fit(X[:3000], counts[:3000])
    lower = model.predict_interval(X[3000:])[:, 0]
    assert np.mean(lower[~is_busy[3000:]] == 0) > 0.99
    assert np.mean(lower[is_busy[3000:]] > 10) > 0.95


def test_a_target_that_is_nearly_always_zero_is_never_below_its_interval():
    y = AMOUNTS * (np.random.default_rng(10).random(len(X)) < 0.15)
    model = woodlot.GradientBoostingRegressor(loss="tweedie", **QUICK).fit(X[:3000], y[:3000])
    below, above = shares_outside(model.predict_interval(X[3000:]), y[3000:])
    assert below == 0
    assert above == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_several_quantiles_are_calibrated(is_weighted, tmp_path):
    levels, later = [0.1, 0.5, 0.9], 2 * AMOUNTS + 1
    model = woodlot.GradientBoostingRegressor(quantile=levels, n_estimators=10)
    model.fit(X[:1000], AMOUNTS[:1000])
    weights = np.where(later > 4, 3.0, 1.0) if is_weighted else np.ones(len(X))
    model.calibrate(X[1000:4000], later[1000:4000], weights[1000:4000]).save(tmp_path / "m.woodlot")
    is_below = later[4000:, None] <= woodlot.load(tmp_path / "m.woodlot").predict(X[4000:])
    assert_allclose(np.average(is_below, axis=0, weights=weights[4000:]), levels, atol=0.03)
    assert "Calibration then adds" in str(woodlot.trace(model, X[:1000], AMOUNTS[:1000], rounds=1))


@pytest.mark.parametrize(("min_samples_leaf", "contrast"), [(1, 1.8), (20, 1.3)])
def test_a_forests_quantiles_are_about_calibrated(min_samples_leaf, contrast):
    shares = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    forest = woodlot.RandomForestRegressor(min_samples_leaf=min_samples_leaf, max_features=2)
    answers = forest.fit(*TRAIN).predict_quantiles(X[:3000], shares)
    assert (np.diff(answers) >= 0).all()
    true_shares = norm.cdf(answers, MEAN[:3000, None], SPREAD[:3000, None])
    # Large leaves mix rows of unlike means, which spreads their quantiles a little.
    assert_allclose(true_shares.mean(axis=0), shares, atol=0.07)
    widths = answers[:, -1] - answers[:, 0]
    assert widths[NOISY[:3000]].mean() > contrast * widths[~NOISY[:3000]].mean()


def test_the_quantiles_of_one_leaf_are_those_of_its_targets():
    y = np.random.default_rng(5).exponential(size=5000)
    forest = woodlot.RandomForestRegressor(n_estimators=200).fit(np.zeros((5000, 1)), y)
    shares = [0.1, 0.5, 0.9]
    assert_allclose(forest.predict_quantiles([[0.0]], shares)[0], np.quantile(y, shares), rtol=0.07)
