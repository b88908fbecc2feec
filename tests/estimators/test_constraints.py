"""The ways to spell constraints. tests/algorithms/test_constraints.py checks that they hold."""

import numpy as np
import pandas as pd
import pytest
from estimators.cases import assert_same, mixed, numbers, of_family

import woodlot

X, SIGNAL = numbers()
SIGNAL = SIGNAL + 2 * X[:, 0] * X[:, 2] + 2 * X[:, 0] * X[:, 1]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.fixture(params=of_family("GradientBoosting"), ids=str)
def case(request):
    return request.param


@pytest.mark.parametrize(
    ("names", "constraint"),
    [
        ("abc", {"b": -1, "a": 1}),
        ("abc", {1: -1, "a": 1}),
        ("abc", np.array([1, -1, 0])),
        ("abc", pd.Series({"c": 0, "b": -1, "a": 1})),
        ([2, 0, 1], {2: 1, 0: -1}),
        ([2, 0, 1], (1, -1, 0)),
    ],
)
def test_every_spelling_of_directions_means_the_same(case, names, constraint):
    y, frame = case.target(SIGNAL), pd.DataFrame(X, columns=list(names))
    expected = case.small(monotonic_cst=[1, -1, 0]).fit(X, y)
    assert_same(case.small(monotonic_cst=constraint).fit(frame, y), frame, expected, X)


@pytest.mark.parametrize(
    ("constraint", "apart"),
    [
        (None, []),
        ("no_interactions", ["ab", "ac"]),
        ([["a", "b"]], ["ac"]),
        ([{0, 2}, (1,)], ["ab"]),
        ("pairwise", []),
    ],
)
def test_columns_of_different_groups_only_add_up(case, constraint, apart):
    model = case.small(interaction_cst=constraint).fit(FRAME, case.target(SIGNAL))
    score = getattr(model, "decision_function", model.predict)
    for pair in ("ab", "ac"):
        low_low, low_high, high_low, high_high = (
            score(FRAME.assign(**{pair[0]: i, pair[1]: j})) for i in (-1, 1) for j in (-1, 1)
        )
        assert np.allclose(high_high - high_low, low_high - low_low) == (pair in apart)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "2 values, but X has 3 columns"),
        ({"monotonic_cst": {"size": 1}}, "names 'size', which is not among"),
        ({"monotonic_cst": {"count": 2}}, "'count' has 2"),
        ({"monotonic_cst": {"count": 1, 0: -1}}, "names 'count' twice"),
        ({"monotonic_cst": {"colour": 1}}, "'colour', whose categories"),
        ({"monotonic_cst": {"count": 1}}, "two classes .* y has 3"),
        ({"interaction_cst": ["count", "colour"]}, "a list of lists"),
        ({"interaction_cst": [[0, 3]]}, "names 3, which is not among"),
        ({"interaction_cst": [[True, False, True]]}, "names True, which is not among"),
    ],
)
def test_a_bad_constraint_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        woodlot.GradientBoostingClassifier(**params).fit(mixed()[0], np.arange(200) % 3)
