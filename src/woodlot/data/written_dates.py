"""Dates that are held as text, as `pandas.read_csv` leaves them."""

import re
from collections.abc import Collection
from datetime import datetime

from woodlot.data.clock import common_zone, zone_name
from woodlot.data.column import Category, Column

_YEAR_AND_MONTH = re.compile(r"(1[6-9]|2[01])\d\d-\d\d", re.ASCII)
"""A likely year and a month, such as 2024-03. A text such as 4711-03 is a code."""
_ISO_DATE = re.compile(rf"\d{{4}}-\d\d-\d\d([T ]\d\d:\d\d.*)?|{_YEAR_AND_MONTH.pattern}", re.ASCII)
"""An ISO date with dashes. Python also reads 20240131 and 2024-W05, but those may be codes."""
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4], f"{number}", f"{number:02}")
}
_CLOCK = r"(?: (?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?: ?(?P<half>[AaPp])[Mm])?)?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?|[A-Za-z]{3,9})", r"(?P<year>[12]\d{3})"
_ORDERS = {
    "ymd": re.compile(f"{_YEAR}[-/]{_MONTH}[-/]{_DAY}{_CLOCK}", re.ASCII),
    "dmy": re.compile(f"{_DAY}[-/. ]{_MONTH}[-/. ]{_YEAR}{_CLOCK}", re.ASCII),
    "mdy": re.compile(f"{_MONTH}[-/ ]{_DAY}(?:[-/ ]|, ){_YEAR}{_CLOCK}", re.ASCII),
}
"""The ways of writing a date besides ISO's, by the order of its parts."""
_FEWEST_DATES, _MOST_STRAYS = 12, 0.1
"""A column with this many dates, and at most this share of other values, is a column of dates."""


def parse_date(text: str, order: str | None = None) -> datetime | None:
    """Read an ISO date or timestamp, or one in this order. A month alone is its first day."""
    text = text.strip()
    if order and (moment := _parse_in_order(text, order)):
        return moment
    if len(text) == len("2024-01") and _YEAR_AND_MONTH.fullmatch(text):
        text += "-01"
    try:
        return datetime.fromisoformat(text.replace(" UTC", "Z"))
    except ValueError:
        return None


def date_column(name: str, values: Collection[Category]) -> Column | None:
    """Return a column of dates if these distinct values are dates, and otherwise None."""
    texts = [str(value).strip() for value in values]
    found: dict[str | None, list[str] | None] = {None: _strays(texts, None)}
    if found[None] != []:
        found |= {order: _strays(texts, order) for order in _ORDERS}
    strays_by_order = {order: strays for order, strays in found.items() if strays is not None}
    if not strays_by_order or all(map(_is_season, texts)):
        return None
    order, strays = min(strays_by_order.items(), key=lambda item: len(item[1]))
    is_ambiguous = order == "dmy" and found["mdy"] == strays
    if (strays or is_ambiguous) and len(texts) - len(strays) < _FEWEST_DATES:
        return None
    if strays:
        raise ValueError(
            f"Column {name!r} holds dates, but {min(strays)!r:.60} is not one. Correct "
            "that value or make it missing, or list the column in categorical_features."
        )
    if is_ambiguous:
        raise ValueError(
            f"Column {name!r} holds dates such as {max(texts)!r}, and none shows whether "
            "the day or the month comes first. Convert it to dates, or list it in "
            "categorical_features."
        )
    if order:
        return Column(name, "datetime", date_order=order)
    zones = {moment.tzinfo for moment in map(parse_date, texts) if moment}
    zone = common_zone(name, set(map(zone_name, zones)))
    return Column(name, "datetime", zone=zone, calendar_zone=None if zone == "UTC" else zone)


def _strays(texts: list[str], order: str | None) -> list[str] | None:
    """Return the texts that are no dates in this order, or in ISO's, unless they are too many."""
    strays = []
    for text in texts:
        is_iso = not order and _ISO_DATE.fullmatch(text) and parse_date(text)
        if not (is_iso or (order and _parse_in_order(text, order))):
            strays.append(text)
            if len(strays) > _MOST_STRAYS * len(texts):
                return None
    return strays


def _is_season(text: str) -> bool:
    """Tell whether the text names two successive years, as 2011-12 does."""
    return bool(_YEAR_AND_MONTH.fullmatch(text)) and (int(text[:4]) + 1) % 100 == int(text[5:])


def _parse_in_order(text: str, order: str) -> datetime | None:
    if not (match := _ORDERS[order].fullmatch(text)):
        return None
    parts = match.group("year", "day", "hour", "minute", "second")
    year, day, hour, minute, second = (int(part or 0) for part in parts)
    month = _MONTH_NUMBERS.get(match["month"].lower(), 0)
    if half := match["half"]:
        hour = hour % 12 + 12 * (half in "Pp")
    try:
        return datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
