import numpy as np
import pandas as pd
import pytest
from inspection.mixed_models import answers, fitted, mixed

import woodlot


@pytest.mark.parametrize("name", ["tuned numbers", "forest", "poisson", "median"])
@pytest.mark.parametrize("column", mixed()[0].columns)
def test_each_point_equals_setting_the_users_own_column(name, column):
    model, X, _ = fitted(name)
    result = woodlot.partial_dependence(model, X, column, n_points=4)
    expected = [answers(model, X.assign(**{column: value})).mean(axis=0) for value in result.grid]
    np.testing.assert_allclose(result.average, expected)
    assert len(set(result.labels)) == (2 if column == "member" else 4)
    if X[column].isna().any():
        np.testing.assert_allclose(
            result.at_missing, answers(model, X.assign(**{column: None})).mean(0)
        )
        assert repr(result).splitlines()[-1].startswith("missing")
    else:
        assert result.at_missing is None


def test_an_additive_effect_is_recovered():
    X = np.array([[a, b] for a in range(5) for b in range(4)], float)
    model = woodlot.DecisionTreeRegressor().fit(X, X[:, 0] ** 2 + X[:, 1])
    result = woodlot.partial_dependence(model, X, 0)
    assert result.grid == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(result.average, np.arange(5) ** 2 + 1.5)


def test_of_many_categories_it_shows_the_commonest_and_those_that_matter():
    shops = np.repeat(np.arange(40), np.arange(60, 20, -1))
    X, y = (
        pd.DataFrame({"shop": [f"s{shop}" for shop in shops]}),
        9.0 * np.isin(shops, (25, 33, 39)),
    )
    model = woodlot.DecisionTreeRegressor().fit(X, y)
    result = woodlot.partial_dependence(model, X, "shop", n_points=4)
    assert result.grid == ["s0", "s25", "s33", "s39"]
    np.testing.assert_allclose(result.average, [0, 9, 9, 9], atol=1e-6)


def test_a_column_of_mostly_zeros_still_has_a_curve():
    x = np.r_[np.zeros(4000), np.arange(1, 31), np.inf]
    model = woodlot.DecisionTreeRegressor().fit(x[:, None], np.minimum(x, 40))
    result = woodlot.partial_dependence(model, x[:, None], "x0", n_points=4, max_rows=50)
    assert (result.grid, result.n_rows) == ([0, 10, 20, 30], 50)
    np.testing.assert_allclose(result.average, result.grid, atol=1e-9)


def test_a_column_that_cannot_be_varied_is_named():
    X = pd.DataFrame({"empty": np.nan, "price": [1.0, 2.0]})
    model = woodlot.DecisionTreeRegressor().fit(X, [1, 2])
    for table, column, message in [
        (X, "prise", "Is 'price' meant"),
        (X, 2, "no column 2"),
        (X, "empty", "ignores the column 'empty'"),
        (X.assign(price=np.nan), "price", "'price' has no value"),
        (X[:0], "price", "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            woodlot.partial_dependence(model, table, column)
