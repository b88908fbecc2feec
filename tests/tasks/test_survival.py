"""Cox's model, against its likelihood written out event by event."""

import numpy as np
import pandas as pd
import pytest
from reference.internals import started
from scipy import stats

import woodlot
from woodlot import GradientBoostingSurvival


def patients(n=2000, seed=0):
    """Make patients whose times are whole days. The true hazard is e^risk per hundred days."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    risk = X[:, 0] + 0.7 * (X[:, 1] > 0)
    lasts, leaves = np.ceil(100 * rng.exponential([np.exp(-risk), np.full(n, 2.0)]))
    return X, pd.DataFrame({"died": lasts <= leaves, "days": np.minimum(lasts, leaves)}), risk


def efron_loss(event, time, scores, weights):
    risks, loss = weights * np.exp(scores), -(weights * scores)[event].sum()
    for now in np.unique(time[event]):
        ended = event & (time == now)
        for share in np.arange(ended.sum()) / ended.sum():
            at_risk = risks[time >= now].sum() - share * risks[ended].sum()
            loss += weights[ended].mean() * np.log(at_risk)
    return loss


@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_gradients_are_the_likelihoods_finite_differences(has_ties, is_weighted):
    rng = np.random.default_rng(0)
    event, time, scores = rng.random(40) < 0.7, rng.random(40) * 6, rng.normal(size=40)
    time, weights = time.round(0 if has_ties else 9), rng.uniform(1, 1 + 2 * is_weighted, 40)
    weights /= weights.mean()
    y = pd.DataFrame({"event": event, "time": time})
    model = GradientBoostingSurvival(preset="textbook")
    gradients = started(model, scores[:, None], y, weights).gradients
    gradient, hessian, [(loss, _), _] = gradients.evaluate(0, scores)

    up, down = (
        np.array([efron_loss(event, time, scores + step, weights) for step in np.eye(40) * size])
        for size in (1e-4, -1e-4)
    )
    assert loss == pytest.approx(efron_loss(event, time, scores, weights))
    np.testing.assert_allclose(gradient * weights, (up - down) / 2e-4, atol=1e-6)
    assert (hessian * weights >= (up + down - 2 * loss) / 1e-8 - 1e-4).all()


@pytest.fixture(scope="module")
def model():
    return GradientBoostingSurvival().fit(*patients()[:2])


def test_the_log_risk_is_the_true_one_but_for_a_constant(model):
    X, _, risk = patients(seed=1)
    assert np.std(model.predict(X) - risk) < 0.2 * risk.std()


def test_curves_are_the_true_ones_and_agree_with_kaplan_meier(model):
    X, y, risk = patients(6000, seed=1)
    times = np.array([0, 10, 50, 150])
    curves = model.predict_survival(X, times)
    assert (curves[:, 0] == 1).all()
    assert (np.diff(curves) <= 0).all()
    assert np.abs(curves - np.exp(-np.outer(np.exp(risk), times / 100))).mean() < 0.03
    for rows in np.array_split(np.argsort(model.predict(X)), 3):
        seen = stats.CensoredData.right_censored(y.days[rows], ~y.died[rows])
        observed = stats.ecdf(seen).sf.evaluate(times)
        np.testing.assert_allclose(curves[rows].mean(axis=0), observed, atol=0.04)


def test_a_saved_model_has_the_same_curves(model, tmp_path):
    X = patients(20)[0]
    model.save(tmp_path / "model.woodlot")
    loaded = woodlot.load(tmp_path / "model.woodlot")
    assert np.array_equal(loaded.predict_survival(X, 30), model.predict_survival(X, [30])[:, 0])


def test_y_may_be_a_structured_array():
    X, y, _ = patients(200)
    first, second = (
        GradientBoostingSurvival(n_estimators=5).fit(X, given).predict(X)
        for given in (y, y.to_records(index=False))
    )
    assert np.array_equal(first, second)


def test_a_single_event_is_enough_to_fit():
    X, y, _ = patients(100)
    model = GradientBoostingSurvival().fit(X, y.assign(died=np.arange(100) == 7))
    assert np.isfinite(model.predict_survival(X, [1, 1000])).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.assign(days=y.days - 5), "negative"),
        (lambda y: y.assign(died=False), "no event"),
        (lambda y: y.days, r"\(event, time\)"),
    ],
)
def test_what_is_no_survival_time_is_refused(change, message):
    X, y, _ = patients(100)
    with pytest.raises(ValueError, match=message):
        GradientBoostingSurvival().fit(X, change(y))


@pytest.mark.parametrize("times", [-1, [np.nan], "soon", [[1, 2]]])
def test_times_must_be_times(model, times):
    with pytest.raises(ValueError, match="times must be numbers"):
        model.predict_survival(np.zeros((1, 3)), times)
