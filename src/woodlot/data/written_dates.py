"""ISO dates that are held as text, as `pandas.read_csv` leaves them."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import datetime

from woodlot.data.clock import common_zone, zone_name
from woodlot.data.column import Category, Column

_MONTH = re.compile(r"\d{4}-\d\d", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?", re.ASCII)
"""Python also reads 20240131 and 2024-W05 as dates, but those could as well be codes."""
_FEWEST_DATES, _MOST_STRAYS = 12, 0.1
"""With this many dates and at most this share of other values, the others are mistakes."""


def parse_date(text: str) -> datetime | None:
    """Read an ISO date or timestamp. A month, such as 2024-01, is its first day."""
    text = text.strip()
    if len(text) == len("2024-01") and _MONTH.fullmatch(text):
        text += "-01"
    try:
        return datetime.fromisoformat(text.replace(" UTC", "Z"))
    except ValueError:
        return None


def date_column(name: str, values: Collection[Category]) -> Column | None:
    """Return a column of dates if these distinct values are ISO dates, and otherwise None."""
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
