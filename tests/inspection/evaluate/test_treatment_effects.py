import json

import numpy as np
import pytest
from inspection.task_models import forest_of_offers, offers

import woodlot
from woodlot.metrics.qini import QiniCurve, error_of_mean, qini_influences


@pytest.fixture(scope="module")
def result():
    return woodlot.evaluate(forest_of_offers(), *offers(1), by="age")


def test_it_finds_the_true_effects_in_spite_of_the_confounding(result):
    # Half of the rows gain 2, so the best curve is a triangle of height 0.5 above the line.
    for name, truth in (("qini", 0.25), ("average_effect", 1)):
        assert abs(result.metrics[name] - truth) < 2.5 * result.standard_errors[name] < truth / 5
    for age, truth in (("young", 2), ("old", 0)):
        found = result.by_group[age].metrics["average_effect"]
        assert truth - 0.3 < found.low < truth < found.high < truth + 0.3
    lowest, *_, highest = result.by_prediction
    assert (lowest.observed, highest.observed) == pytest.approx((0, 2), abs=0.3)
    assert result.baseline["qini"] == 0
    assert "do have higher effects" in repr(result)
    assert not json.loads(json.dumps(result.to_dict(), allow_nan=False))["like_training"]


def test_the_curve_ends_at_the_average_effect_and_has_the_coefficient_for_its_area(result):
    shares, gains, chance = result.qini_curve.to_frame().to_numpy().T
    assert gains[-1] == pytest.approx(result.metrics["average_effect"])
    assert np.trapezoid(gains - chance, shares) == pytest.approx(result.metrics["qini"], abs=1e-3)


def test_a_column_that_is_no_feature_changes_nothing(result):
    X, y = offers(1)
    wider = X[["offer", "loyalty", "age"]].assign(sales=y)
    given = woodlot.evaluate(forest_of_offers(), wider, y, treatment=X["offer"].to_numpy())
    assert given.metrics == result.metrics


def test_rows_of_no_weight_are_left_out():
    (X, y), model = offers(1), forest_of_offers()
    weighted = woodlot.evaluate(model, X, y, np.arange(len(X)) >= 300)
    assert weighted.metrics == pytest.approx(woodlot.evaluate(model, X[300:], y[300:]).metrics)


def test_copies_of_a_row_in_one_group_count_as_one():
    X, y = (part[:200] for part in offers(1))
    model, people = forest_of_offers(), np.repeat(np.arange(200), 9)
    once = woodlot.evaluate(model, X, y).standard_errors
    copied = woodlot.evaluate(model, X.iloc[people], y.iloc[people], groups=people).standard_errors
    assert copied == pytest.approx(once, rel=0.3)


def test_the_groups_are_trainings_or_their_absence_is_warned_of():
    X, y = offers(1)
    X, forest = X.assign(shop=np.arange(len(X)) % 40), woodlot.CausalForest(4, n_jobs=1)
    forest.fit(X, y, treatment="offer", groups="shop")
    with pytest.raises(ValueError, match="groups is the column 'shop'"):
        woodlot.evaluate(forest, *offers(0))
    forest.fit(*offers(1), treatment="offer", groups=X["shop"].to_numpy())
    with pytest.warns(UserWarning, match="Pass groups="):
        woodlot.evaluate(forest, *offers(0))


def test_the_training_rows_get_a_warning_and_no_verdict():
    text = repr(woodlot.evaluate(forest_of_offers(), *offers(0)))
    assert "look like the training rows" in text
    assert "standard errors above" not in text


def test_rows_that_cannot_show_an_effect_are_refused():
    (X, y), model = offers(1), forest_of_offers()
    with pytest.raises(ValueError, match=r"second forest.*at least 50 rows"):
        woodlot.evaluate(model, X[:30], y[:30])
    with pytest.raises(ValueError, match="treatment is the column 'offer'"):
        woodlot.evaluate(model, X.drop(columns="offer"), y)
    with pytest.raises(ValueError, match="values are False and True"):
        woodlot.evaluate(model, X, y, treatment=X["age"])


@pytest.mark.parametrize("slope", [0, 5])
def test_the_qinis_standard_error_is_its_spread_between_samples(slope):
    rng, found = np.random.default_rng(0), []
    for _ in range(500):
        predicted, weights = rng.normal(size=300).round(1), rng.uniform(0.2, 1, 300)
        rows = 3 + slope * predicted + rng.normal(size=300), predicted, weights
        error = error_of_mean(qini_influences(*rows), weights, None)
        found.append((QiniCurve.of(*rows).coefficient(), error))
    coefficients, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(coefficients.std(), rel=0.08)
