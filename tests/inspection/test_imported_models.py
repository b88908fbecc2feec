import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, metrics

import woodlot
from woodlot import plot

X = np.random.default_rng(0).normal(size=(200, 2))
Y = X[:, 0] + X[:, 1] ** 2


def test_the_baseline_is_the_best_constant_for_the_scored_rows():
    peer = ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=3).fit(X, Y)
    result = woodlot.evaluate(woodlot.import_model(peer), X, Y + 1)
    least = min(np.maximum(0.8 * (Y - guess), 0.2 * (guess - Y)).mean() for guess in Y)
    assert result.baseline["pinball_loss"] == pytest.approx(least)
    expected = metrics.mean_pinball_loss(Y + 1, peer.predict(X), alpha=0.8)
    assert result.metrics["pinball_loss"] == pytest.approx(expected)
    assert "imported" in repr(result)


def test_nothing_is_said_of_its_training():
    model = woodlot.import_model(ensemble.RandomForestClassifier(2).fit(X, Y > 1))
    about = woodlot.describe(model)
    assert (about.n_rows, about.chosen) == (None, ())
    assert about.summary.endswith("imported from scikit-learn.")
    with pytest.raises(ValueError, match="imported from scikit-learn"):
        plot.out_of_bag_curve(model, X, Y > 1)


def test_an_unseen_category_is_named_whatever_the_order_of_the_columns():
    town = pd.Categorical.from_codes((Y > 1).astype(int), ["Ayr", "Bath"])
    table = pd.DataFrame({"floor area": X[:, 0], "home town": town})
    model = woodlot.import_model(lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(table, Y))
    row = pd.DataFrame({"home town": ["Cork"], "floor area": [-1.0]})
    with pytest.warns(UserWarning, match="not seen in training"):
        assert "Cork" in str(woodlot.explain(model, row))
