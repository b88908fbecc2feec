"""Rows are matched by position and columns by name, and neither goes wrong in silence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import woodlot

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
Y, POSITIVE = X.a, pd.Series(np.arange(60) % 12 + 1)


def small():
    return woodlot.GradientBoostingRegressor(n_estimators=2)


@pytest.mark.parametrize("title", ["y", "sample_weight", "offset", "groups", "time"])
def test_a_reordered_index_is_refused_in_fit(title):
    with pytest.raises(ValueError, match=rf"pass {title}\.loc\[X\.index\].*{title}\.to_numpy"):
        small().fit(X, **{"y": Y, title: POSITIVE[::-1]})


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.score(X, Y[::-1]),
        lambda model: model.score(X, Y, POSITIVE[::-1]),
        lambda model: model.fit(X.to_numpy(), Y, POSITIVE[::-1]),
        lambda model: model.fit(X, X[::-1]),
        lambda model: model.fit(X, Y, X_val=X, y_val=Y[::-1]),
        lambda model: model.predict({"a": X.a, "b": X.b[::-1]}),
        lambda model: woodlot.evaluate(model, X, Y[::-1]),
        lambda model: woodlot.evaluate(model, X, Y, POSITIVE[::-1]),
    ],
)
def test_a_reordered_index_is_refused_elsewhere(call):
    with pytest.raises(ValueError, match="same index labels in a different order"):
        call(small().fit(X, Y))


@pytest.mark.parametrize(
    "index", [Y.index + 1, pd.MultiIndex.from_product([range(30), ["a", "b"]])]
)
def test_an_index_of_other_labels_is_paired_by_position(index):
    expected = small().fit(X, Y.to_numpy()).predict(X)
    assert_array_equal(small().fit(X, Y.set_axis(index)).predict(X), expected)


@pytest.mark.parametrize("unnamed", [np.array, sparse.csr_array, lambda X: X.to_numpy().tolist()])
def test_a_table_without_the_names_of_training_brings_a_warning(unnamed):
    model = small().fit(X, Y)
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        assert_array_equal(model.predict(unnamed(X)), model.predict(X))
