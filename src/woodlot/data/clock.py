"""Dates, times and durations as float64 microseconds, and the names of time zones."""

import os
import re
from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.warning import warn

HOUR, DAY = 3_600e6, 86_400e6
"""The lengths of an hour and of a day, in microseconds."""
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS_IN = {"D": DAY, "h": HOUR, "m": 60e6, "s": 1e6, "ms": 1e3, "us": 1.0}
_QUARTER_HOUR = 900e6
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_NUMPY_UNITS = {"H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_YEARS_OF_CLOCK_CHANGES = 1900, 2100
_SECONDS_BETWEEN_CHANGES = 3 * 86_400
"""The step in the search for clock changes. A change that is undone sooner may be missed."""


def array_microseconds(values: NDArray[Any]) -> Floats:
    """Convert a datetime64 or timedelta64 array, to the same floats whatever its unit."""
    unit, _ = np.datetime_data(values.dtype)
    if unit not in _MICROSECONDS_IN:
        unit = "s" if unit in ("Y", "M", "W") else "ns"
    values = values.astype(f"{values.dtype.kind}8[{unit}]", copy=False)
    ticks: NDArray[Any] = values.view(np.int64)
    if unit == "ns":
        whole = ticks // 1000
        result = whole + (ticks - whole * 1000) / 1000
    else:
        result = ticks * _MICROSECONDS_IN[unit]
    result[np.isnat(values)] = np.nan
    return result


def microseconds(value: date | time | timedelta) -> float:
    """Convert one value. A datetime without a zone counts as UTC, and a time from midnight."""
    if isinstance(value, timedelta):
        return value // _MICROSECOND + getattr(value, "nanoseconds", 0) / 1000
    if isinstance(value, time):
        return ((value.hour * 60 + value.minute) * 60 + value.second) * 1e6 + value.microsecond
    if isinstance(value, datetime):
        return microseconds(value - (_EPOCH.replace(tzinfo=UTC) if value.tzinfo else _EPOCH))
    return microseconds(value - _EPOCH.date())


def zone_name(zone: tzinfo | str | None) -> str | None:
    """Return a zone's name, the same for every library: "Europe/Paris", "+05:30" or "UTC"."""
    if zone is None:
        return None
    if isinstance(zone, str):
        # The only spelling that polars has for a fixed offset. Its sign is the reverse of ISO's.
        if fixed := re.fullmatch(r"Etc/GMT([-+]\d+)", zone):
            zone = f"{-int(fixed[1]):+03d}:00"
        return "UTC" if zone.upper() in ("UTC", "ETC/UTC", "+00:00") else zone
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return zone_name(name)
    # dateutil 2 keeps only the path of the zone's file, which may be a link such as /etc/localtime.
    if path := getattr(zone, "_filename", None):
        is_named = "zoneinfo/" in path or not os.path.isabs(path)
        _, folder, name = (path if is_named else os.path.realpath(path)).rpartition("zoneinfo/")
        if is_named or folder:
            return zone_name(name)
    offset = zone.utcoffset(None)
    if offset is None:
        warn(
            f"The time zone {zone!r} has no name, so its times are taken as those of UTC. "
            "Convert them to a named zone, such as 'Europe/Paris'."
        )
    return str(timezone(offset)).removeprefix("UTC") if offset else "UTC"


def common_zone(name: str, zones: set[str | None] | frozenset[str | None]) -> str | None:
    """Return the one time zone of a column's dates, or UTC if they have several."""
    if len(zones) <= 1:
        return next(iter(zones), None)
    if None in zones:
        raise ValueError(
            f"Column {name!r} mixes dates with and without a time zone. Give a zone to all or none."
        )
    return "UTC"


def time_zone(name: str) -> tzinfo:
    """Return the time zone that has this name from `zone_name`."""
    if name == "UTC":
        return UTC
    if name.startswith(("+", "-")):
        return timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())
    try:
        return ZoneInfo(name)
    except (KeyError, OSError) as error:
        raise ValueError(f"The time zone {name!r} is not known on this machine.") from error


@cache
def utc_offsets(zone: str) -> Floats:
    """Return two rows of microseconds: ascending instants from -inf, and the offset after each."""
    rules = time_zone(zone)

    def offset_at(second: int) -> float:
        moment = (_EPOCH + timedelta(seconds=second)).replace(tzinfo=UTC)
        return microseconds(moment.astimezone(rules).utcoffset() or timedelta())

    first, last = (int(microseconds(date(year, 1, 1)) / 1e6) for year in _YEARS_OF_CLOCK_CHANGES)
    changes = [(-np.inf, offset_at(first))]
    for start, end in pairwise(range(first, last, _SECONDS_BETWEEN_CHANGES)):
        while offset_at(end) != changes[-1][1]:
            seconds = range(start, end + 1)
            start += bisect_left(seconds, True, key=lambda at: offset_at(at) != changes[-1][1])
            changes.append((start * 1e6, offset_at(start)))
    return np.ascontiguousarray(np.transpose(changes))


def period_starts(
    ordinals: NDArray[np.int64], is_missing: NDArray[np.bool_], frequency: str
) -> NDArray[np.datetime64]:
    """Return when pandas' periods begin, given the numbers that Arrow and Parquet store."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if months := {"Y": 12, "A": 12, "Q": 3, "M": 1}.get(unit):
        # A fiscal year has the number of the calendar year in which it ends.
        starts = (ordinals * months + _MONTHS.index(anchor or "DEC") - 11).astype("M8[M]")
    elif unit == "W":
        starts = (ordinals * 7 + _WEEKDAYS.index(anchor or "SUN") - 10).astype("M8[D]")
    elif unit == "B":
        starts = np.busday_offset([_EPOCH.date()], ordinals)
    else:
        starts = ordinals.astype(f"M8[{_NUMPY_UNITS.get(unit, unit)}]")
    return np.where(is_missing, np.datetime64("NaT"), starts.astype("M8[us]"))


def clock_to_utc(clock: Floats, zone: str) -> Floats:
    """Convert clock times in `zone` to UTC. A time that occurred twice is the earlier one."""
    rules = time_zone(zone)
    # Clocks change on the quarter hour, so one look-up serves all the times within one.
    quarters, positions = np.unique(np.nan_to_num(clock) // _QUARTER_HOUR, return_inverse=True)
    offsets = [
        microseconds(rules.utcoffset(_EPOCH + timedelta(minutes=15 * quarter)) or timedelta())
        for quarter in quarters.tolist()
    ]
    return clock - np.array(offsets)[positions]
