import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import woodlot as w

CUTS = [0, 0, 700, 1500]


@pytest.mark.parametrize("target", ["two", "three"])
def test_a_classifier_keeps_a_frames_index(table, in_partitions, target):
    X, targets = table[0].set_axis(table[0].index * 3), table[1]
    model = w.RandomForestClassifier(n_estimators=3).fit(X, targets[target].to_numpy())
    lazy = in_partitions(X[list(X)[::-1]], CUTS)
    labels = w.dask.predict(model, lazy)
    expected = pd.Series(model.predict(X), X.index, name="prediction")
    pd.testing.assert_series_equal(labels.compute(), expected)
    assert labels.dtype == expected.dtype
    pd.testing.assert_frame_equal(
        w.dask.predict_proba(model, lazy).compute(),
        pd.DataFrame(model.predict_proba(X), X.index, model.classes_),
    )
    assert model.n_jobs == -1


def test_arrays_on_a_cluster(start_cluster):
    X = np.random.default_rng(0).normal(size=(100, 3))
    classifier = w.AdaBoostClassifier().fit(X, np.where(X[:, 0] > 0, "up", "down"))
    regressor = w.GradientBoostingRegressor(n_estimators=3).fit(X, X[:, 1])
    lazy = da.from_array(X, (30, 2))
    with start_cluster(1) as client:
        for method, model in [
            ("predict", classifier),
            ("predict_proba", classifier),
            ("predict", regressor),
        ]:
            answer, expected = getattr(w.dask, method)(model, lazy), getattr(model, method)(X)
            assert (answer.shape, answer.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_array_equal(client.compute(answer).result(), expected)


def test_nothing_is_computed_but_mistakes_are_found(table):
    X, targets = table
    model = w.DecisionTreeRegressor(max_depth=2).fit(X, targets.number)
    lazy = dd.from_delayed([dask.delayed(lambda: 1 / 0)()], meta=X.iloc[:0])
    with pytest.raises(ValueError, match="missing the column 'town'"):
        w.dask.predict(model, lazy.drop(columns="town"))
    with pytest.raises(TypeError, match="needs a Woodlot classifier"):
        w.dask.predict_proba(model, lazy)
    with pytest.raises(NotFittedError):
        w.dask.predict(w.DecisionTreeRegressor(), lazy)
    predictions = w.dask.predict(model, lazy)
    with pytest.raises(ZeroDivisionError):
        predictions.compute()
