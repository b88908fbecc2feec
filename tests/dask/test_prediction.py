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


def as_frame(values, cuts, in_partitions):
    pandas = pd.DataFrame(values).add_prefix("x") if values.ndim == 2 else pd.Series(values)
    return in_partitions(pandas, cuts)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_offset_of_either_kind_of_collection(in_partitions, n_classes):
    X, cuts = np.random.default_rng(0).normal(size=(90, 3)), [0, 30, 60, 90]
    offset = X[::-1] if n_classes == 3 else X[::-1, 0]
    model = w.GradientBoostingClassifier(n_estimators=2)
    expected = model.fit(X, np.arange(90) % n_classes, offset=offset).predict_proba(
        X, offset=offset
    )
    for rows in da.from_array(X, 30), as_frame(X, cuts, in_partitions):
        for lazy_offset in da.from_array(offset, 30), as_frame(offset, cuts, in_partitions):
            found = w.dask.predict_proba(model, rows, offset=lazy_offset).compute()
            np.testing.assert_array_equal(found, expected)
            labels = w.dask.predict(model, rows, offset=lazy_offset).compute()
            np.testing.assert_array_equal(labels, expected.argmax(axis=1))
        with pytest.raises(ValueError, match="offset"):
            w.dask.predict(model, rows)
        with pytest.raises(TypeError, match="offset must be a Dask series or array"):
            w.dask.predict(model, rows, offset=offset)


def test_an_offset_column_is_read_again(table, in_partitions):
    X, y = table[0], table[1].number
    model = w.GradientBoostingRegressor(n_estimators=2).fit(X, y, offset="smooth")
    lazy = in_partitions(X, CUTS)
    np.testing.assert_array_equal(w.dask.predict(model, lazy).compute(), model.predict(X))
    found = w.dask.predict(model, lazy, offset="few").compute()
    np.testing.assert_array_equal(found, model.predict(X, offset="few"))


@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (w.RandomForestRegressor(n_estimators=2), ["number", "positive"]),
        (w.RandomForestClassifier(n_estimators=2), ["two", "flag"]),
        (w.GradientBoostingRegressor(n_estimators=2, loss="quantile", quantile=[0.1, 0.9]), None),
    ],
    ids=["targets", "labels", "quantiles"],
)
def test_a_column_for_each_of_several_outputs(table, in_partitions, estimator, columns):
    X, targets = table[0], table[1].assign(flag=table[0].flag)
    model, lazy = estimator.fit(X, targets[columns or "number"]), in_partitions(X, CUTS)
    answer = w.dask.predict(model, lazy)
    expected = pd.DataFrame(model.predict(X), columns=columns or model._model.output_names)
    pd.testing.assert_frame_equal(answer.compute(), expected)
    assert answer.dtypes.equals(expected.dtypes)


def test_probabilities_for_each_of_several_labels(in_partitions):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3))).add_prefix("x")
    for rows, lazy in (X, in_partitions(X, [0, 0, 90])), (X.values, da.from_array(X.values, 40)):
        model = w.RandomForestClassifier(n_estimators=3).fit(rows, (X > 0).astype(int))
        found = dask.compute(*w.dask.predict_proba(model, lazy))
        np.testing.assert_array_equal(found, model.predict_proba(rows))
        assert all(list(getattr(answer, "columns", [0, 1])) == [0, 1] for answer in found)


def test_ranking_and_survival(table, in_partitions):
    X, targets = table
    lazy = in_partitions(X, CUTS)
    ranker = w.GradientBoostingRanker(n_estimators=2).fit(X, targets.two * 1, groups="town")
    np.testing.assert_array_equal(w.dask.predict(ranker, lazy).compute(), ranker.predict(X))
    model = w.GradientBoostingSurvival(n_estimators=2).fit(X, targets[["two", "positive"]])
    np.testing.assert_array_equal(w.dask.predict(model, lazy).compute(), model.predict(X))
    pd.testing.assert_frame_equal(
        w.dask.predict_survival(model, lazy, [3, 5]).compute(),
        pd.DataFrame(model.predict_survival(X, [3, 5]), columns=[3, 5]),
    )
    found = w.dask.predict_survival(model, lazy, 4).compute()
    np.testing.assert_array_equal(found, model.predict_survival(X, 4))
    with pytest.raises(TypeError, match="needs a Woodlot survival model"):
        w.dask.predict_survival(ranker, lazy, 4)
