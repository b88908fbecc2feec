"""pandas' sparse columns give the model of their dense copies, without being made dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import woodlot

pytestmark = pytest.mark.filterwarnings("ignore:The model leans on the date")

RNG, N = np.random.default_rng(0), 900
WORDS = ["the", "bread", "tea", "came", "was", "very", "rather", "fresh", "stale", "late", "again"]
OTHERS = {
    "none": {},
    "number": {"age": RNG.normal(size=N)},
    "category": {"town": RNG.choice([*"abcdefghijklmnopqrstuvwxyz", None], N)},
    "date": {"day": np.datetime64("2024-01-01") + RNG.integers(700, size=N)},
    "text": {"note": [" ".join(RNG.choice(WORDS, 6)) for _ in range(N)]},
    "filled with ones": {"one": pd.arrays.SparseArray(RNG.choice([1, 1, 5], N), fill_value=1)},
    "filled with NaN": {"lab": pd.arrays.SparseArray(RNG.choice([np.nan, np.nan, 0, 2], N))},
    "booleans": {"flag": pd.arrays.SparseArray(RNG.random(N) < 0.2)},
    "empty": {"nothing": pd.arrays.SparseArray(np.full(N, np.nan))},
}


def sparse_frame(n_rows, n_columns, density, fill=0.0):
    matrix = sparse.random_array((n_rows, n_columns), density=density, rng=0, format="csc")
    columns = (
        np.where(c == 0, fill, c)
        for c in (matrix[:, [j]].toarray()[:, 0] for j in range(n_columns))
    )
    return pd.DataFrame(
        {f"c{j}": pd.arrays.SparseArray(c, fill_value=fill) for j, c in enumerate(columns)}
    )


@pytest.mark.parametrize(
    "family", [woodlot.GradientBoostingRegressor, woodlot.RandomForestRegressor]
)
@pytest.mark.parametrize("others", OTHERS)
def test_a_sparse_frame_gives_the_model_of_its_dense_copy(others, family):
    X = sparse_frame(N, 40, 0.04).assign(**OTHERS[others])
    dense = pd.DataFrame({name: np.asarray(column) for name, column in X.items()})
    y = dense.c0 + dense.c1 + pd.factorize(dense.iloc[:, -1], sort=True)[0] % 7 / 7
    weights = np.arange(N) % 9
    ours, expected = (
        family(n_estimators=10, max_bins=16, random_state=0).fit(table, y, weights)
        for table in (X, dense)
    )
    assert ours._model.schema == expected._model.schema
    for table in (X, dense, X.iloc[:, ::-1]):
        assert_array_equal(ours.predict(table), expected.predict(dense))
    assert_array_equal(
        woodlot.shap_values(ours, X[:20]).values, woodlot.shap_values(expected, dense[:20]).values
    )


def test_a_sparse_number_is_refused_where_training_had_booleans():
    model = woodlot.DecisionTreeClassifier().fit(pd.DataFrame({"a": [True, False]}), [0, 1])
    with pytest.raises(ValueError, match="held booleans in training, and its value 2"):
        model.predict(pd.DataFrame({"a": pd.arrays.SparseArray([0, 2])}))


@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_a_fit_takes_far_less_memory_than_the_dense_frame(fill):
    X = sparse_frame(20_000, 200, 0.002, fill).assign(town=RNG.choice(["a", "b"], 20_000))
    model = woodlot.GradientBoostingRegressor(n_estimators=2)
    tracemalloc.start()
    try:
        model.fit(X, RNG.normal(size=20_000)).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * X.size
