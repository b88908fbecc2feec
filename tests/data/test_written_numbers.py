"""Amounts held as text are numbers or an error, and codes that resemble them stay categories."""

import numpy as np
import pandas as pd
import pytest
from data.containers import FRAMES, floats
from data.schemas import learn_and_encode, learn_schema
from numpy.testing import assert_allclose, assert_array_equal

from woodlot.data.profile import merge, profile
from woodlot.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AMOUNTS = np.random.default_rng(0).integers(-90_000, 900_000, 200) / 100
SWAPPED = str.maketrans(".,", ",.")
SPELLINGS = {
    "plain": str,
    "grouped": "{:,.2f}".format,
    "dollars": "${:,.2f}".format,
    "dollars after the sign": lambda a: f"{'−' * (a < 0)}US$ {abs(a):,.2f}",
    "accounts": lambda a: f"(£{-a:,.2f})" if a < 0 else f" £{a:,.2f} ",
    "euros": lambda a: f"{a:,.2f}\u00a0€".translate(SWAPPED),
    "spaces": lambda a: f"{a:,.2f}".replace(",", "\u202f").translate(SWAPPED),
    "francs": lambda a: f"CHF {a:,.2f}".replace(",", "’"),
    "percent": lambda a: f"{a:.0%}",
    "kilograms": "{} kg".format,
    "exponent": "{:.6e}".format,
}


def column_of(cells, name="a"):
    return learn_schema({name: cells}).columns[0]


@pytest.mark.parametrize("container", FRAMES)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_amounts_are_numbers_in_training_and_later(spelling, container):
    texts = [SPELLINGS[spelling](amount) for amount in AMOUNTS.tolist()]
    schema, table = learn_and_encode(FRAMES[container]({"a": [*texts[:100], None, "N/A"]}))
    assert_array_equal(floats(table)[:, 0], [*AMOUNTS[:100], np.nan, np.nan])
    assert schema.columns[0].n_missing == 2
    schema = Schema.from_json(schema.to_json())
    for later in (texts, AMOUNTS):
        assert_array_equal(floats(schema.encode({"a": later}))[:, 0], AMOUNTS)
    assert floats(schema.encode({"a": texts[-1]})) == AMOUNTS[-1]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$5", "$10", "0"] * 20, [5, 10, 0] * 20),
        ([*map(str, range(20)), "?"] * 5, [*range(20), np.nan] * 5),
        ([*range(20), "n/a"] * 5, [*range(20), np.nan] * 5),
        ([str(7 * i) for i in range(90)], [7 * i for i in range(90)]),
        (["950", *(f"{i}.250" for i in range(1, 20))], [950, *range(1250, 20_000, 1000)]),
        ([f"{i}.250" for i in range(20)], np.arange(20) + 0.25),
        (["₹12,34,567", "₹1,000"], [1_234_567, 1000]),
    ],
)
def test_other_columns_of_amounts(cells, numbers):
    assert_allclose(floats(learn_and_encode({"a": cells})[1])[:, 0], numbers)


def test_one_other_text_is_a_missing_value_if_there_is_no_other():
    cells = ["free", *(f"${i}" for i in range(20))]
    with pytest.warns(UserWarning, match="with 'free' as a missing value"):
        assert column_of(cells).missing_texts == ("free",)
    with pytest.raises(ValueError, match="'a' holds numbers apart from 'free'"):
        column_of([*cells, None])


@pytest.mark.parametrize(
    ("others", "message"),
    [(["€3"], "different units, such as '€' and '\\$'"), (["ask", "sold"], "'ask' and 'sold'")],
)
def test_amounts_that_are_not_one_kind_of_number_are_refused(others, message):
    cells = [*others, *(f"${i}" for i in range(20))] * 2
    with pytest.raises(ValueError, match=f"{message}.*categorical_features"):
        column_of(cells)
    assert learn_schema({"a": cells}, ["a"]).columns[0].kind == "category"


@pytest.mark.parametrize(("trained", "later"), [("$5", "€5"), ("5%", "5"), ("5,5 €", "5.5 €")])
def test_a_later_amount_in_another_unit_or_notation_is_refused(trained, later):
    with pytest.raises(ValueError, match="cannot be converted"):
        learn_schema({"a": [trained]}).encode({"a": [later]})


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("a", [f"{i:03}" for i in range(200)] + ["001"]),
        ("a", [str(3 * i) for i in range(200)] * 3),
        ("a", [str(10_000 + 37 * i) for i in range(200)] * 3 + ["unknown", "99999"]),
        ("a", [str(10**17 + i) for i in range(200)] + [str(10**17)]),
        ("a", [f"1.{i}" for i in range(1, 20)] * 3),
        ("a", [f"{i}.1" for i in range(200)] + ["V45.1"] * 2),
        ("a", [f"{i}{letter}" for i in range(1, 40) for letter in "AB"] + ["1A"]),
        ("a", [f"${i}0 - ${i}9" for i in range(1, 20)] * 2),
        ("a", ["1", "2", "3", "4+"]),
        ("a", ["36 months", "60 months"]),
        ("zip", [str(7 * i) for i in range(200)] + ["7"]),
        ("storeId", [str(7 * i) for i in range(200)] + ["7"]),
    ],
    ids=lambda value: value[-1],
)
def test_codes_stay_categories(name, codes):
    assert set(column_of(codes, name).categories) == set(codes)


def test_partitions_agree_with_the_whole_table():
    X = pd.DataFrame({"a": ["1.250 €", "?", "12,5 €", "7 €"]})
    schema = Schema.from_profile(merge(profile(X[row : row + 1]) for row in range(4)))
    assert schema == learn_schema(X)
    assert_array_equal(floats(schema.encode(X[:1])), [[1250]])


def test_a_plural_is_the_same_unit_and_a_later_marker_is_missing():
    schema = learn_schema({"wait": ["1 day", *(f"{n} days" for n in range(2, 40))]})
    later = schema.encode({"wait": ["1 day", "50 days", "N/A"]})
    assert_array_equal(floats(later), [[1], [50], [np.nan]])


def test_a_negative_zero_does_not_make_numbers_categories():
    texts = ["-0.00", *(f"{k / 100:.2f}" for k in range(-20, 20))] * 5
    assert learn_schema({"change": texts}).columns[0].kind == "number"
