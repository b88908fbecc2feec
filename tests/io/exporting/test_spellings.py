"""The ONNX graph forgives case and surrounding spaces exactly where `predict` does."""

import itertools
import re

import numpy as np
import polars as pl
import pytest

import woodlot
from woodlot.io.exporting import onnx_categories
from woodlot.io.exporting.spellings import any_spelling_of

pytestmark = pytest.mark.filterwarnings("ignore:In column 'c'")


def test_an_expression_matches_what_folds_to_its_text():
    texts = [
        "".join(letters) for n in range(1, 5) for letters in itertools.product("sSßfﬁﬃi ", repeat=n)
    ]
    for spelling in ("s", "ss", "sss", "ssss", "ffi", "fffi", "sffis", "s i"):
        pattern = re.compile(any_spelling_of([spelling]))
        found = {text for text in texts if pattern.fullmatch(text)}
        assert found == {text for text in texts if text.strip().casefold() == spelling} != set()


@pytest.mark.parametrize("characters", [10_000, 5])
def test_categories_in_other_spellings(characters, assert_agrees, monkeypatch):
    monkeypatch.setattr(onnx_categories, "_CHARACTERS_AN_EXPRESSION", characters)
    categories = ["Bath", "York ", "New  York", "a", "A", "Straße", "İzmir", "ΟΔΟΣ", "a\0b", "青"]
    categories += ["a.b", "(x|y]*", "\\d", "^-$", "two\nlines", "café", "None"]
    X = pl.DataFrame({"c": categories * 2})
    model = woodlot.DecisionTreeRegressor(text_features=None).fit(X, [*range(len(categories))] * 2)
    ways = (str.upper, str.lower, str.casefold, str.strip, "{} ".format, "\u3000\t{}\xa0".format)
    new = [way(text) for text in categories for way in ways]
    new += ["New York", "axb", "x", "1", "cafe", "izmir", "Ba th", "Bath x", "", " ", None]
    assert model.predict(pl.DataFrame({"c": ["Bath ", "BATH", "york", "STRASSE"]})).tolist() == [
        0,
        0,
        1,
        5,
    ]
    assert_agrees(model, pl.DataFrame({"c": new}))


def test_numbers_with_spaces(session_of, run):
    X = pl.DataFrame({"c": [7, 8, 9] * 2})
    model = woodlot.DecisionTreeRegressor(categorical_features=["c"]).fit(X, X["c"])
    answers = run(session_of(model), pl.DataFrame({"c": [" 7", "8.0 ", "9"]}))[0]
    np.testing.assert_array_equal(answers, [7, 8, 9])
