"""Dates, times and durations as float64 microseconds, and the names of time zones."""

from __future__ import annotations

from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS_IN = {"D": 86_400e6, "h": 3_600e6, "m": 60e6, "s": 1e6, "ms": 1e3, "us": 1.0}
_QUARTER_HOUR = 900e6


def array_microseconds(values: NDArray[Any]) -> NDArray[np.float64]:
    """A datetime64 or timedelta64 array. The same instant gives the same float in every unit."""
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
    """One value. A datetime without a zone counts as UTC; a time is what its clock shows."""
    if isinstance(value, timedelta):
        return value // _MICROSECOND + getattr(value, "nanoseconds", 0) / 1000
    if isinstance(value, time):
        return ((value.hour * 60 + value.minute) * 60 + value.second) * 1e6 + value.microsecond
    if isinstance(value, datetime):
        return microseconds(value - (_EPOCH.replace(tzinfo=UTC) if value.tzinfo else _EPOCH))
    return microseconds(value - _EPOCH.date())


def zone_name(zone: tzinfo | str | None) -> str | None:
    """One spelling for every library: "Europe/Paris", "+05:30" or "UTC"."""
    if zone is None:
        return None
    if isinstance(zone, str):
        return "UTC" if zone.upper() in ("UTC", "ETC/UTC", "+00:00") else zone
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return zone_name(name)
    offset = zone.utcoffset(None)
    return str(timezone(offset)).removeprefix("UTC") if offset else "UTC"


def time_zone(name: str) -> tzinfo:
    """The zone that `zone_name` named."""
    if name == "UTC":
        return UTC
    if name.startswith(("+", "-")):
        return timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())
    try:
        return ZoneInfo(name)
    except (KeyError, OSError) as error:
        raise ValueError(f"The time zone {name!r} is not known on this machine.") from error


def clock_to_utc(clock: NDArray[np.float64], zone: str) -> NDArray[np.float64]:
    """The instants at which clocks in `zone` showed these times; the first, if they did twice."""
    rules = time_zone(zone)
    # Clocks change on the quarter hour, so one look-up serves all the times within one.
    quarters, positions = np.unique(np.nan_to_num(clock) // _QUARTER_HOUR, return_inverse=True)
    offsets = [
        microseconds(rules.utcoffset(_EPOCH + timedelta(minutes=15 * quarter)) or timedelta())
        for quarter in quarters.tolist()
    ]
    return clock - np.array(offsets)[positions]
