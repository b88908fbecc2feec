from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from data.containers import TABLES
from data.schemas import learn_schema
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from woodlot.data.profile import MAX_CELLS_SCANNED, merge, profile
from woodlot.data.reading.source import take_rows
from woodlot.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore:Column .* is ignored")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=10)

N_ROWS = 90
MATRICES = {"array": np.array, "sparse": sparse.csr_array}


def random_table(container, seed):
    random = np.random.default_rng(seed)

    def draw(*values):
        return [values[i] for i in random.integers(len(values), size=N_ROWS)]

    columns = {
        "code": draw(3, 4, 5, None),
        "number": draw(0.0, 0.5, 2.0, None),
        "id": random.permutation(N_ROWS).tolist(),
        "almost id": [*range(N_ROWS - 1), 0],
        "late": [None] * (N_ROWS - 2) + [1.5, 2.5],
        "empty": [None] * N_ROWS,
    }
    if container in MATRICES:
        return MATRICES[container](np.array(list(columns.values()), float).T)
    columns |= {
        "text": draw("a", "b", "c", None),
        "text id": [f"id{i}" for i in range(N_ROWS)],
        "flag": draw(True, False, None),
        "day": draw(date(2020, 1, 1), None),
    }
    return TABLES[container](columns)


@pytest.mark.parametrize("container", [*TABLES, *MATRICES])
@seeded
@given(seed=st.integers(0, 1000), cuts=st.lists(st.integers(1, N_ROWS - 1), max_size=4))
def test_partitions_merge_to_the_schema_of_the_whole(container, seed, cuts):
    X = random_table(container, seed)
    edges = [0, *sorted(cuts), N_ROWS]
    parts = [profile(X, [0], np.arange(start, stop)) for start, stop in pairwise(edges)]
    whole = learn_schema(X, [0])
    assert Schema.from_profile(merge(parts)) == whole
    assert Schema.from_profile(merge([merge(parts[::-2]), *parts[-2::-2]])) == whole


@pytest.mark.parametrize("container", [*TABLES, *MATRICES])
@seeded
@given(seed=st.integers(0, 1000), n_kept=st.integers(1, N_ROWS))
def test_rows_left_out_leave_no_trace(container, seed, n_kept):
    X = random_table(container, seed)
    rows = np.sort(np.random.default_rng(seed).choice(N_ROWS, n_kept, replace=False))
    assert learn_schema(X, [0], rows) == learn_schema(take_rows(X, rows), [0])


def test_partitions_may_differ_in_dtype():
    parts = [{"a": ["x", "y"], "b": [1, 2]}, {"a": [np.nan], "b": [0.5]}, {"a": [], "b": []}]
    merged = Schema.from_profile(merge(profile(pd.DataFrame(part)) for part in parts))
    assert merged == learn_schema(pd.DataFrame({"a": ["x", "y", None], "b": [1, 2, 0.5]}))


def test_small_partitions_of_a_table_too_large_to_count_its_missing_values():
    X = np.zeros((MAX_CELLS_SCANNED // 2 + 2, 2), np.float32)
    X[:-1, 1] = np.nan
    whole = learn_schema(X)
    assert [(c.kind, c.n_missing) for c in whole.columns] == [("number", None)] * 2
    assert Schema.from_profile(merge(map(profile, np.split(X, 2)))) == whole


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([{"a": [1]}, {"b": [1]}], "columns differ"),
        ([{"a": [1]}, {"a": ["x"]}], "Column 'a' holds categories in one partition and numbers"),
        ([], "no partitions"),
    ],
)
def test_partitions_that_make_no_table_are_refused(parts, message):
    with pytest.raises(ValueError, match=message):
        merge(profile(pd.DataFrame(part)) for part in parts)
