"""Each family's formulas, against SciPy's distributions and against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from woodlot.metrics.distributions import FAMILIES

MEANS = np.array([0.02, 0.7, 3.0, 40.0, 900.0, 900.0])
DISPERSIONS = np.array([2.5, 0.3, 1e-3, 1.2, 0.05, 1e-6])
TARGETS = {
    "normal": np.array([-1.0, 0.7, 3.1, 42.0, 899.5, 900.001]),
    "lognormal": np.array([0.001, 0.7, 3.1, 142.0, 700.0, 901.0]),
    "negative_binomial": np.array([0.0, 2.0, 3.0, 142.0, 700.0, 941.0]),
}
every_family = pytest.mark.parametrize("name", FAMILIES)


@every_family
def test_the_mean_the_variance_and_the_log_score_are_scipys(name):
    family, y = FAMILIES[name], TARGETS[name]
    frozen = family.frozen(MEANS, DISPERSIONS)
    assert_allclose(frozen.mean(), MEANS, rtol=1e-9)
    assert_allclose(frozen.var(), family.variances(MEANS, DISPERSIONS, np.exp), rtol=1e-8)
    expected = frozen.logpmf(y) if name == "negative_binomial" else frozen.logpdf(y)
    assert_allclose(family.log_scores(y, MEANS, DISPERSIONS), -expected, rtol=1e-7)


@every_family
def test_the_gradient_is_the_slope_of_the_log_score(name):
    family, y, step = FAMILIES[name], TARGETS[name], 1e-3
    above, below = (family.log_scores(y, MEANS, DISPERSIONS * np.exp(s)) for s in (step, -step))
    gradients, _ = family.derivatives(y, MEANS, DISPERSIONS)
    assert_allclose(gradients, (above - below) / (2 * step), rtol=1e-4, atol=1e-5)


@every_family
def test_crps_is_the_squared_distance_between_the_distribution_and_the_target(name):
    family, expected = FAMILIES[name], []
    for y, mean, dispersion in zip(TARGETS[name], MEANS, DISPERSIONS, strict=True):
        one = family.frozen(mean, dispersion)
        low, high = one.ppf(1e-9), one.isf(1e-7)
        if name == "negative_binomial":
            counts = np.arange(max(high, y) + 1)
            expected.append(((one.cdf(counts) - (counts >= y)) ** 2).sum())
        else:
            below = quad(lambda x, one=one: one.cdf(x) ** 2, low, y)[0]
            above = quad(lambda x, one=one: one.sf(x) ** 2, y, high, points=[one.isf(1e-3)])[0]
            expected.append(below + above)
    assert_allclose(family.crps(TARGETS[name], MEANS, DISPERSIONS), expected, rtol=1e-5)


@every_family
def test_the_pit_histogram_is_level_only_for_the_true_distribution(name):
    family, rng = FAMILIES[name], np.random.default_rng(0)
    means, dispersions = rng.uniform(0.5, 6, 20_000), np.full(20_000, 0.8)
    y = family.frozen(means, dispersions).rvs(random_state=rng).astype(float)
    assert_allclose(family.pit_histogram(y, means, dispersions, 10), 0.1, atol=0.01)
    too_narrow = family.pit_histogram(y, means, dispersions / 8, 10)
    assert too_narrow.sum() == pytest.approx(1)
    assert min(too_narrow[0], too_narrow[-1]) > 0.13
