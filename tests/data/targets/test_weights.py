import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from woodlot.data.targets.weights import read_weights


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("cells", [[0, 1, 2], [1e40, 1e-40, 0.0], [True, False, True]])
def test_weights_are_read_as_given(make, cells):
    assert_array_equal(read_weights(make(cells), 3), np.array(cells, float), strict=True)


def test_no_weights_or_one_for_all():
    assert read_weights(None, 2) is None
    assert read_weights(3, 2).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], "w must not be negative, but row 1 holds -2"),
        (-1, "w must not be negative"),
        ([1, np.nan], "w has a missing value .* row 1"),
        ([None, 1], "w has a missing value .* row 0"),
        ([1, np.inf], "w contains infinity"),
        ([0, 0], "Every weight in w is zero"),
        ([1, 2, 3], "X has 2 rows but w has 3"),
        (np.eye(2), "w should be a 1d array"),
        (["1", "heavy"], "row 1 holds 'heavy'"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        read_weights(weights, 2, "w")
