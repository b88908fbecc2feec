"""Amounts that are held as text, such as "$1,200" or "3,5 kg", and the codes that resemble them."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from woodlot.data.column import Category, Column
from woodlot.data.column_names import names_a_code
from woodlot.data.warning import warn

_CURRENCY = r"[A-Z]{0,2}[$¢£¥฿\u20a0-\u20c0]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|Rs\.?|kr\.?"
_MONEY_OR_PERCENT = re.compile(f"{_CURRENCY}|%")
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<currency>{_CURRENCY})? ?(?P<later_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.])?(?:[eE][-+]?[0-9]+)?|[iI]nf)(?P<last_sign>-?)"
    # Capitals that touch the digits, as in seat 12A, are part of a code.
    rf"(?: ?(?P<unit>{_CURRENCY}|%|°[CF]?|[a-z]{{1,8}}|[KM]|(?<= )[^\W\d][^\s0-9]{{0,11}}))?"
)
_PLAIN_SIGNS = str.maketrans("\u00a0\u202f\u2009’−–", "   '--")
_LONGEST_AMOUNT = 60
_NOTATIONS = {
    # The second way of grouping is India's, as in 12,34,567.
    mark: re.compile(
        rf"([1-9]\d{{0,2}}([{group}' ]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}|\d*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?|[iI]nf"
    )
    for mark, group in (".,", ",.")
}
_SIGN_OF_A_CODE = re.compile(r"^0[0-9]|[0-9]{16}$")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*[0-9]).*[^\W\d]")

_FEWEST_NUMBERS = 12
"""A column with fewer different values than this loses nothing by being read as categories."""
_MOST_STRAYS = 0.1
"""The largest share of a numeric column's different values that may be other text."""
_VARIED, _VARIED_FOR_CODES = 0.03, 0.2
"""The share of rows whose value no other row has, from which categories would fail too often.

That share estimates how many later rows would hold an unseen category. Digits of one length, five
or more, look like postcodes and need the second share.
"""


class _Amount(NamedTuple):
    is_negative: bool
    digits: str
    """The digits, with any decimal mark, group separators and exponent."""
    unit: str

    def value(self, decimal_mark: str) -> float | None:
        """Return the number, or None if the digits are not written with this decimal mark."""
        if not _NOTATIONS[decimal_mark].fullmatch(self.digits):
            return None
        group = "," if decimal_mark == "." else "."
        text = self.digits.replace(group, "").replace(" ", "").replace("'", "").replace(",", ".")
        if self.unit == "%":
            # Shifting the exponent gives 0.07 for 7%, where a division would be off by a bit.
            number = float(text + "e-2") if text.replace(".", "").isdigit() else float(text) / 100
        else:
            number = float(text)
        return -number if self.is_negative else number


def parse_amount(text: str, column: Column) -> float | None:
    """Read a text as the column's amounts were written in training, or return None."""
    amount = _split(text)
    if amount is None or column.decimal_mark is None:
        return None
    number = amount.value(column.decimal_mark)
    may_lack_unit = column.unit != "%" or number == 0
    return number if amount.unit == column.unit or (not amount.unit and may_lack_unit) else None


def number_column(
    name: str, counts: Mapping[Category, int], has_markers: bool, has_missing: bool
) -> Column | None:
    """Return a column of numbers if the values are amounts, and None if they are categories.

    `counts` has the number of rows for each value, apart from missing values and their markers.
    """
    amounts = _split_all(counts)
    decimal_mark = _decimal_mark(amounts.values())
    numbers = {
        value: number
        for value, amount in amounts.items()
        if (number := amount.value(decimal_mark) if isinstance(value, str) else value) is not None
    }
    strays = sorted(map(str, counts.keys() - numbers.keys()))
    if not numbers or len(strays) > max(2, _MOST_STRAYS * len(counts)):
        return None
    amounts = {value: amounts[value] for value in numbers}
    units = {amount.unit for value, amount in amounts.items() if amount.unit or numbers[value]}
    is_money = any(map(_MONEY_OR_PERCENT.search, units))
    if is_money and "%" not in units:
        units.discard("")
    if len(numbers) < _FEWEST_NUMBERS and (not is_money or strays or len(units) > 1):
        return None

    digits = [amount.digits for amount in amounts.values()]
    has_marks = any("." in text or "," in text for text in digits)
    share_unique = sum(n == 1 for n in counts.values()) / sum(counts.values())
    if not is_money:
        if _are_codes(name, digits, strays) or (len(units) > 1 and not has_marks):
            return None
        is_plain = not has_marks and not any(units)
        if is_plain and len(set(map(len, digits))) == 1 and len(digits[0]) >= 5:
            if share_unique < _VARIED_FOR_CODES:
                return None
        elif share_unique < _VARIED:
            # Digits that are text for no visible reason were made so on purpose. Two spellings of
            # one number, such as the versions 1.1 and 1.10, may be two things. But rounding
            # writes both 0.00 and -0.00.
            is_deliberate = is_plain and not (has_markers or strays)
            nonzero = [number for number in numbers.values() if number]
            if is_deliberate or len(set(nonzero)) < len(nonzero):
                return None

    if problem := _problem(units, strays, has_missing or has_markers):
        message = f"Column {name!r} holds numbers {problem}"
        way_out = "Correct those values, or list the column in categorical_features."
        if is_money or share_unique >= _VARIED:
            raise ValueError(f"{message}. {way_out}")
        warn(f"{message}, so it is read as categories, which have no order. {way_out}")
        return None
    if strays:
        warn(f"Column {name!r} is read as numbers, with {strays[0]!r:.60} as a missing value.")
    is_whole = all(isinstance(n, int) or float(n).is_integer() for n in numbers.values())
    return Column(
        name,
        "number",
        is_identifier=is_whole and len(set(numbers.values())) == sum(counts.values()),
        missing_texts=tuple(text.strip() for text in strays),
        decimal_mark=decimal_mark,
        unit=next(iter(units), ""),
    )


def _split(text: str) -> _Amount | None:
    """Cut an amount into its parts. Accountants write a negative one as (12.50) or 12.50-."""
    if len(text := text.strip()) > _LONGEST_AMOUNT:
        return None
    text = text if text.isascii() else text.translate(_PLAIN_SIGNS)
    is_bracketed = text.startswith("(") and text.endswith(")")
    if not (match := _AMOUNT.fullmatch(text[1:-1] if is_bracketed else text)):
        return None
    sign, currency, later_sign, digits, last_sign, unit = match.groups("")
    # "1 day" and "2 days" have one unit, but "m" and "ms" do not.
    unit = unit.removesuffix("s") if len(unit) > len("ms") else unit
    signs = sign + later_sign + last_sign + "-" * is_bracketed
    return _Amount(signs == "-", digits, currency + unit) if len(signs) <= 1 else None


def _split_all(values: Collection[Category]) -> dict[Category, _Amount]:
    """Return the parts of each amount, or none at all as soon as too many values are no amounts."""
    amounts, n_others = {}, 0
    for value in values:
        if amount := _split(str(value)):
            amounts[value] = amount
        elif (n_others := n_others + 1) > max(2, _MOST_STRAYS * len(values)):
            return {}
    return amounts


def _decimal_mark(amounts: Collection[_Amount]) -> str:
    """Return the mark that fits more of the amounts. A point wins a tie, with one exception."""
    n_point, n_comma = (
        sum(bool(notation.fullmatch(amount.digits)) for amount in amounts)
        for notation in _NOTATIONS.values()
    )
    if n_point != n_comma:
        return "." if n_point > n_comma else ","
    # Many values such as 1.250, in euros or beside whole hundreds, are thousands.
    has_many_points = sum("." in amount.digits for amount in amounts) >= _FEWEST_NUMBERS / 2
    has_hint = any(a.unit == "€" or (len(a.digits) == 3 and a.digits.isdigit()) for a in amounts)
    return "," if has_many_points and has_hint else "."


def _are_codes(name: str, digits: list[str], strays: list[str]) -> bool:
    """Tell whether digits are codes: by the name, by digits that would be lost, or by a V45."""
    return (
        names_a_code(name)
        or any(_SIGN_OF_A_CODE.search(text.partition(".")[0]) for text in digits)
        or any(map(_LETTERS_AND_DIGITS.match, strays))
    )


def _problem(units: set[str], strays: list[str], has_missing: bool) -> str | None:
    """Say what keeps the amounts from being one column of numbers, if anything does.

    One other text, such as "free", loses nothing as a missing value if there is no other kind: each
    split learns which side it takes.
    """
    if len(units) > 1:
        first, second, *_ = (repr(unit) if unit else "none" for unit in sorted(units, reverse=True))
        return f"in different units, such as {first} and {second}"
    if len(strays) + has_missing > 1:
        return f"apart from {' and '.join(f'{text!r:.60}' for text in strays[:2])}"
    return None
