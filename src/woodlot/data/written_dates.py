"""Dates that are held as text, as `pandas.read_csv` leaves them."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import datetime

from woodlot.data.clock import common_zone, zone_name
from woodlot.data.column import Category, Column

_MONTH = re.compile(r"\d{4}-\d\d", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?", re.ASCII)
"""Python also reads 20240131 and 2024-W05 as dates, but those could as well be codes."""
_CLOCK = r"(?: (?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?: ?(?P<half>[AaPp])[Mm])?)?"
_DAY, _MONTH_NUMBER, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>[12]\d{3})"
_ORDERS = {
    "ymd": re.compile(f"{_YEAR}/{_MONTH_NUMBER}/{_DAY}{_CLOCK}", re.ASCII),
    "dmy": re.compile(f"{_DAY}[-/.]{_MONTH_NUMBER}[-/.]{_YEAR}{_CLOCK}", re.ASCII),
    "mdy": re.compile(f"{_MONTH_NUMBER}[-/]{_DAY}[-/]{_YEAR}{_CLOCK}", re.ASCII),
}
"""The ways of writing a date in digits besides ISO's, by the order of its parts."""
_FEWEST_DATES, _MOST_STRAYS = 12, 0.1
"""With this many dates and at most this share of other values, the others are mistakes."""


def parse_date(text: str, order: str | None = None) -> datetime | None:
    """Read an ISO date or timestamp, or one in this order. A month alone is its first day."""
    text = text.strip()
    if order and (moment := _parse_in_order(text, order)):
        return moment
    if len(text) == len("2024-01") and _MONTH.fullmatch(text):
        text += "-01"
    try:
        return datetime.fromisoformat(text.replace(" UTC", "Z"))
    except ValueError:
        return None


def date_column(name: str, values: Collection[Category]) -> Column | None:
    """Return a column of dates if these distinct values are dates, and otherwise None."""
    return _iso_column(name, values) or ordered_date_column(name, values)


def _iso_column(name: str, values: Collection[Category]) -> Column | None:
    strays, zones = [], set()
    for value in values:
        text = str(value).strip()
        if _ISO_DATE.fullmatch(text) and (moment := parse_date(text)):
            zones.add(moment.tzinfo)
            continue
        strays.append(value)
        if len(strays) > _MOST_STRAYS * len(values):
            return None
    if not zones or all(map(_is_season, values)):
        return None
    if strays:
        if len(values) - len(strays) < _FEWEST_DATES:
            return None
        raise ValueError(
            f"Column {name!r} holds dates, but {min(strays, key=str)!r:.60} is not one. Correct "
            "that value or make it missing, or list the column in categorical_features."
        )
    zone = common_zone(name, set(map(zone_name, zones)))
    return Column(name, "datetime", zone=zone, calendar_zone=None if zone == "UTC" else zone)


def _is_season(value: Category) -> bool:
    """Whether the value names two successive years, as 2011-12 does."""
    text = str(value).strip()
    return bool(_MONTH.fullmatch(text)) and (int(text[:4]) + 1) % 100 == int(text[5:])


def ordered_date_column(name: str, values: Collection[Category]) -> Column | None:
    """Return a column of dates such as 31/01/2024 if exactly one order fits all the values."""
    orders = [o for o in _ORDERS if all(_parse_in_order(str(v).strip(), o) for v in values)]
    if len(orders) == 1:
        return Column(name, "datetime", date_order=orders[0])
    if orders and len(values) >= _FEWEST_DATES:
        raise ValueError(
            f"Column {name!r} holds dates such as {max(values, key=str)!r}, and none shows whether "
            "the day or the month comes first. Convert it to dates, or list it in "
            "categorical_features."
        )
    return None


def _parse_in_order(text: str, order: str) -> datetime | None:
    if not (match := _ORDERS[order].fullmatch(text)):
        return None
    parts = match.group("year", "month", "day", "hour", "minute", "second")
    year, month, day, hour, minute, second = (int(part or 0) for part in parts)
    if half := match["half"]:
        hour = hour % 12 + 12 * (half in "Pp")
    try:
        return datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
