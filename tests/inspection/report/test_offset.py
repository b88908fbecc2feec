import numpy as np
import pytest
from inspection.report.pages import share, unpacked
from sklearn.metrics import log_loss, mean_poisson_deviance

import woodlot
from woodlot.estimators.base import model_of


def test_the_baseline_the_errors_and_the_curve_have_the_offset(words, path, shop):
    random = np.random.default_rng(0)
    offset = random.normal(0.2, 0.6, 500)
    X, y = shop[0].with_columns(exposure=offset), random.poisson(np.exp(offset + shop[1] / 30))
    model = woodlot.GradientBoostingRegressor(loss="poisson", n_estimators=10, n_folds=1)
    text = words(model.fit(X, y, offset="exposure"), X, y)
    start, end = y.sum() / np.exp(offset).sum() * np.exp(offset), model.predict(X)
    assert f"off by {np.abs(y - end).mean():#.3g} on average" in text
    assert f"only each row's offset, is off by {np.abs(y - start).mean():#.3g}." in text
    assert "offset, from the column exposure" in text
    losses = [mean_poisson_deviance(y, predictions) for predictions in (start, end)]
    assert f"trained to keep low. {losses[1]:#.4g} {losses[0]:#.4g}" in text
    [stepper] = unpacked(path, "stepper")
    curve, bars = stepper["loss"]["marks"][1]["y"], stepper["steps"][-1]["rows"][1]["y"]
    np.testing.assert_allclose([curve[0], curve[-1]], losses, rtol=1e-5)
    assert np.isclose(np.array(bars)[:, None], y - end).any(axis=1).all()


@pytest.mark.parametrize("edges", [[30], [20, 40]])
def test_a_classifiers_report_has_an_offset_that_is_an_array(words, path, shop, edges):
    X, y = shop[0], np.digitize(shop[1], edges)
    offset = np.random.default_rng(0).normal(size=(500, 3) if len(edges) > 1 else 500)
    model = woodlot.GradientBoostingClassifier(n_estimators=5, n_folds=1).fit(X, y, offset=offset)
    text, start = words(model, X, y, offset=offset), model_of(model).first_score + offset
    guesses = start.argmax(axis=1) if start.ndim == 2 else start > 0
    assert f"only each row's offset, is right for {share(np.mean(guesses == y))}" in text
    assert "These are the training rows" in text
    last = unpacked(path, "stepper")[0]["loss"]["marks"][1]["y"][-1]
    assert last == pytest.approx(log_loss(y, model.predict_proba(X, offset=offset)))
