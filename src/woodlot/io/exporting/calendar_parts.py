"""A date's calendar parts by arithmetic alone, so that every runtime finds the same ones."""

from collections.abc import Callable
from typing import Protocol, Self, TypeVar

from woodlot.data.clock import DAY, HOUR

MOST_DAYS = 1e7
"""The most days from 1970. Beyond that, the core reads a calendar part as a missing value."""


class Arithmetic(Protocol):
    """A double in another runtime. `//` and `%` round down, as Python's do."""

    def __add__(self, other: Self | float, /) -> Self: ...
    def __sub__(self, other: Self | float, /) -> Self: ...
    def __mul__(self, other: Self | float, /) -> Self: ...
    def __truediv__(self, other: Self | float, /) -> Self: ...
    def __floordiv__(self, other: Self | float, /) -> Self: ...
    def __mod__(self, other: Self | float, /) -> Self: ...


Number = TypeVar("Number", bound=Arithmetic)


def calendar_parts(
    clock: Number, days: Number, named: Callable[[Number], Number] = lambda value: value
) -> dict[str, Number]:
    """Return the parts of a local time in microseconds, which is `days` whole days from 1970.

    `named` is called on each value that is used several times.
    """
    # Years that begin on 1 March end with their leap day, and repeat every 146,097 days.
    in_cycle = named((days + 719_468.0) % 146_097.0)
    year = named(
        (in_cycle - in_cycle // 1460.0 + in_cycle // 36_524.0 - in_cycle // 146_096.0) // 365.0
    )
    leap_days = _leap_days(year)
    leap = named(leap_days - _leap_days(year - 1.0))
    since_march = named(in_cycle - year * 365.0 - leap_days)
    months = (since_march * 5.0 + 2.0) // 153.0
    return {
        "month": (months + 2.0) % 12.0 + 1.0,
        "day": since_march - (months * 153.0 + 2.0) // 5.0 + 1.0,
        "weekday": (days + 3.0) % 7.0 + 1.0,
        "day_of_year": (since_march + leap + 59.0) % (leap + 365.0) + 1.0,
        "hour": (clock - days * DAY) / HOUR,
    }


def _leap_days(year: Number) -> Number:
    return year // 4.0 - year // 100.0 + year // 400.0
