"""A row takes the same path whether it is given as float32 or as float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

import woodlot

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=(2, 1200, 2))
TABLES = {
    "tenths": NORMAL.round(1),
    "hundredths": NORMAL.round(2),
    "only new rows have the middles": np.stack([(NORMAL[0] / 2).round(1) * 2, NORMAL[1].round(1)]),
    "standardised": (NORMAL.round(1) - 0.123) / 0.987,
    "differences": (NORMAL.round(1) + (shift := RNG.uniform(0, 9, NORMAL.shape).round(1))) - shift,
    "large whole numbers": (NORMAL * 20).round() * 1_234_567 + 1e9,
    "infinities": np.where(abs(NORMAL) > 1, NORMAL * np.inf, NORMAL.round(1)),
    "continuous": NORMAL,
}
Y = NORMAL[0, :, 0] * NORMAL[0, :, 1] + NORMAL[0, :, 0] + RNG.normal(0, 0.5, 1200)
MODELS = {
    "tree": lambda: woodlot.DecisionTreeRegressor(random_state=0),
    "few bins": lambda: woodlot.DecisionTreeRegressor(max_bins=16, random_state=0),
    "forest": lambda: woodlot.RandomForestRegressor(5, random_state=0),
    "extra trees": lambda: woodlot.ExtraTreesRegressor(5, random_state=0),
    "adaboost": lambda: woodlot.AdaBoostRegressor(n_estimators=5, random_state=0),
    "boosting": lambda: woodlot.GradientBoostingRegressor(n_estimators=8, random_state=0),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("table", TABLES)
def test_neither_the_width_of_training_nor_that_of_new_rows_matters(table, model):
    X, rows = TABLES[table][0], np.concatenate(TABLES[table])
    wide, narrow = (MODELS[model]().fit(X.astype(width), Y) for width in (float, np.float32))
    for fitted in (wide, narrow):
        assert_array_equal(fitted.predict(rows.astype(np.float32)), fitted.predict(rows))
    assert_allclose(narrow.predict(rows), wide.predict(rows), atol=1e-5)


def test_a_sparse_matrix_has_the_same_thresholds():
    X = TABLES["differences"][0] * (np.arange(1200) % 10 == 0)[:, None]
    for model in ("tree", "few bins"):
        dense, stored = (MODELS[model]().fit(table, Y) for table in (X, sparse.csr_array(X)))
        assert_array_equal(stored.tree_.threshold, dense.tree_.threshold)


def test_a_value_in_the_middle_goes_where_scikit_learn_sends_it():
    x, new = (np.arange(-100, 100, step)[:, None] / 10 for step in (2, 1))
    y = np.arange(len(x))
    expected = DecisionTreeRegressor().fit(x, y).predict(new)
    assert_array_equal(woodlot.DecisionTreeRegressor().fit(x, y).predict(new), expected)


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [(0.1, 0.3, "0.2"), (-1, 1, "0"), (1234567, 1234568, "1234567.5"), (2e7, 3e7, "25000000")],
)
def test_a_threshold_is_shown_as_the_round_number_in_the_middle(low, high, shown):
    model = woodlot.DecisionTreeClassifier().fit([[low], [high]], [0, 1])
    assert woodlot.explain(model, [[low]]).paths[0].conditions[0] == f"x0 ≤ {shown}"
    assert model.tree_.threshold[0] == np.float32(shown)
