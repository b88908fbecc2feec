"""Predicted counts and amounts add up to the observed ones."""

import numpy as np
import pytest

import woodlot

RNG = np.random.default_rng(0)
X, EXPOSURE = RNG.normal(size=(1500, 3)), RNG.uniform(0.1, 2, 1500)
MEAN = np.exp(0.9 * X[:, 0] - 2) * EXPOSURE
COUNTS = RNG.poisson(MEAN)
TARGETS = {"poisson": COUNTS, "gamma": RNG.gamma(0.5, MEAN), "tweedie": RNG.gamma(COUNTS, 900)}
QUICK = {"learning_rate": 0.1, "n_iter_no_change": 10}


@pytest.mark.parametrize("loss", TARGETS)
@pytest.mark.parametrize(
    "arguments",
    [{}, {"sample_weight": EXPOSURE}, {"offset": np.log(EXPOSURE)}, {"time": np.arange(1500)}],
    ids=["plain", "weights", "offset", "time"],
)
def test_the_training_rows_total_is_predicted(loss, arguments):
    y, weights = TARGETS[loss], arguments.get("sample_weight", np.ones(1500))
    model = woodlot.GradientBoostingRegressor(loss=loss, **QUICK).fit(X, y, **arguments)
    predictions = model.predict(X, offset=arguments.get("offset"))
    assert weights @ predictions == pytest.approx(weights @ y, rel=1e-6)


def test_a_validation_set_is_no_part_of_the_total():
    model = woodlot.GradientBoostingRegressor(loss="poisson", **QUICK)
    model.fit(X[:1000], COUNTS[:1000], X_val=X[1000:], y_val=3 * COUNTS[1000:])
    assert model.predict(X[:1000]).sum() == pytest.approx(COUNTS[:1000].sum())


def test_a_mistyped_count_that_is_limited_is_not_spread_over_the_other_rows():
    model = woodlot.GradientBoostingRegressor(loss="poisson", **QUICK)
    with pytest.warns(UserWarning, match="in 1 row"):
        model.fit(X, np.r_[99_999, COUNTS[1:]])
    assert model.predict(X).sum() == pytest.approx(COUNTS[1:].sum() + COUNTS.max())


def test_large_claims_of_many_sizes_stay_in_the_total():
    y = np.r_[np.linspace(1e6, 2e6, 10), TARGETS["tweedie"][10:]]
    model = woodlot.GradientBoostingRegressor(loss="tweedie", **QUICK).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum())
