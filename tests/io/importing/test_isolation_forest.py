"""An imported isolation forest scores and flags as scikit-learn's does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import IsolationForest

import woodlot


def table(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(2, (n_rows, 4))
    values[rng.random(values.shape) < 0.05] = np.nan
    return pd.DataFrame(values, columns=["a", "b", "c", "d"])


def assert_agrees(model, source, X):
    assert_allclose(model.score_samples(X), source.score_samples(X), rtol=1e-12)
    assert_allclose(model.decision_function(X), source.decision_function(X), rtol=0, atol=1e-12)
    assert_array_equal(model.predict(X), source.predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_features": 0.5, "contamination": 0.1},
        {"max_features": 3, "bootstrap": True, "max_samples": 0.3},
        {"max_samples": 1},
        {"max_samples": 2},
    ],
)
def test_the_answers_are_the_sources(params, tmp_path):
    source = IsolationForest(n_estimators=12, random_state=0, **params).fit(table(0))
    woodlot.import_model(source).save(tmp_path / "model.woodlot")
    model = woodlot.load(tmp_path / "model.woodlot")
    assert isinstance(model, woodlot.IsolationForest)
    assert (model.offset_, model.max_samples_) == (source.offset_, source.max_samples_)
    assert_array_equal(model.feature_names_in_, source.feature_names_in_)
    assert_agrees(model, source, pd.concat([table(0), 100 * table(1)]))


@pytest.mark.parametrize("seed", range(4))
def test_rows_whose_score_is_the_threshold_are_not_flagged(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.poisson(0.5, (300, 2)), rng.integers(1, 4, 300)
    source = IsolationForest(n_estimators=20, contamination=0.2, random_state=seed)
    source.fit(X, sample_weight=weights)
    assert (source.decision_function(X) == 0).any()
    assert_agrees(woodlot.import_model(source), source, X)


def test_the_odd_column_explains_the_score():
    X = table(0).fillna(0)
    source = IsolationForest(n_estimators=30, random_state=0).fit(X)
    model, odd = woodlot.import_model(source), X[:1] * 0 + [0, 0, 1000, 0]
    assert woodlot.reasons(model, odd, 1).phrases[0, 0].startswith("c ")
    assert f"{-source.score_samples(odd)[0]:.3f}" in str(woodlot.explain(model, odd))


@pytest.mark.parametrize("method", ["score_samples", "decision_function", "predict"])
def test_a_subclass_that_answers_otherwise_is_refused(method):
    def doubled(self, X):
        return 2 * getattr(IsolationForest, method)(self, X)

    source = type("Other", (IsolationForest,), {method: doubled})(n_estimators=3).fit(table(0))
    with pytest.raises(ValueError, match="cannot import this Other"):
        woodlot.import_model(source)
