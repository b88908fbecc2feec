"""Dates, times of day and durations as people write them. Other cells become null."""

import re

import polars as pl

from woodlot.io.tables.cells.cell_text import map_cells, without

_ISO = {
    r"": ("", pl.Date()),
    r" \d\d:\d\d:\d\d(\.\d+)?": (" %T%.f", pl.Datetime("us")),
    r"T\d\d:\d\d:\d\d(\.\d+)?": ("T%T%.f", pl.Datetime("us")),
    r"T\d\d:\d\d:\d\d(\.\d+)?Z": ("T%T%.fZ", pl.Datetime("us", "UTC")),
}
"""The patterns that may follow the day in ISO's usual forms, each with its layout and type."""
_CLOCK = r"(?:\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?|\d\d\.\d\d\.\d\d)(?:\s?[ap]\.?m\.?)?"
_OFFSET = r"z|utc|gmt|[-+]\d\d(?::?\d\d)?"
_ZONES = {60 * hours: f"Etc/GMT{-hours:+d}" for hours in range(-12, 15) if hours}
_ZONES |= {270: "Asia/Kabul", 330: "Asia/Kolkata", 345: "Asia/Kathmandu", 390: "Asia/Yangon"}
_ZONES |= {570: "Australia/Darwin"}
"""A zone that keeps each offset (in minutes) all year, since polars takes no bare offset."""
_MOMENT = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<day>[^:]{6,20}?)"
    rf"(?:(?:t|,? +(?:at )?)(?<clock>{_CLOCK}) ?(?<zone>{_OFFSET})?)?$"
)
MONTH = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|ember|e|y|ust|tember|t|ober)?"
)
_YEAR = r"(?<year>(?:19|20)[0-9][0-9])"
_PERIODS = {
    rf"^{_YEAR}[-/年](?<month>\d\d?)月?$": "${year}-${month}-1",
    rf"^(?<month>\d\d?)[-/]{_YEAR}$": "${year}-${month}-1",
    rf"^(?<month>{MONTH})[-/., ]+{_YEAR}$": "${year}-${month}-1",
    rf"^{_YEAR}[-/ ](?<month>{MONTH})$": "${year}-${month}-1",
    **{
        shape: f"${{year}}-{3 * quarter - 2}-1"
        for quarter in (1, 2, 3, 4)
        for shape in (f"^{_YEAR}[- ]?q{quarter}$", f"^q{quarter}[-/ ]{_YEAR}$")
    },
}
"""The patterns of a month or a quarter, each with the replacement that gives its first day."""
LIKE_PERIOD = "(?i)" + "|".join(re.sub(r"\?<\w+>", "?:", shape) for shape in _PERIODS)
_DURATION = (
    r"^(?:(?<days>-?[0-9]{1,6}) days?,? ?\+?)?"
    r"(?:-?(?<hours>[0-9]{1,7}):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?)?$"
)
_AMOUNT = r"[0-9]{1,7}(?:\.[0-9]+)?"
_DURATION_IN_WORDS = (
    rf"(?i)^p?(?:(?<days>{_AMOUNT}) ?(?:d|days?)[, ]*)?t?"
    rf"(?:(?<hours>{_AMOUNT}) ?(?:h|hrs?|hours?)[, ]*)?"
    rf"(?:(?<minutes>{_AMOUNT}) ?(?:m|mins?|minutes?)[, ]*)?"
    rf"(?:(?<seconds>{_AMOUNT}) ?(?:s|secs?|seconds?))?$"
)
LIKE_DURATION = r"(?i)^-?\d+(:\d| day.*:| ?[dhm][a-z]*[, ]*[\d.]+ ?[hms])|^p(\d+d)?t\d+[hms]"
"""The rough look of a duration. One in words needs two units, since 5m alone may be metres."""


def parse_iso(cells: pl.Series) -> pl.Series | None:
    """Parse a column of uniform ISO dates quickly, or return None if it is anything else."""
    head = cells.head(1000).drop_nulls()
    for shape, (layout, dtype) in _ISO.items():
        if len(head) and head.str.contains(rf"^\d{{4}}-\d\d-\d\d{shape}$").all():
            parse = pl.first().str.strptime(dtype, f"%F{layout}", strict=False, cache=not shape)
            dates = cells.to_frame().lazy().select(parse).collect(engine="streaming").to_series()
            # The layout also takes 24-01-15, as the year 24.
            years = dates.gather([dates.arg_min() or 0, dates.arg_max() or 0]).dt.year()
            is_whole = dates.count() == cells.count() and years.is_between(1000, 9999).all()
            return dates if is_whole else None
    return None


def parse_dates(text: pl.Series, day_first: bool) -> pl.Series:
    """Parse dates, or datetimes if any cell has a time. Cells with offsets are put in UTC."""
    if (dates := parse_iso(text)) is not None:
        return dates
    distinct = text.unique().drop_nulls()
    # C's ctime and Unix's date put the year after the time.
    lower = distinct.str.to_lowercase().str.replace(r"^(.*\d)( \d\d:.*)( \d{4})$", "${1}${3}${2}")
    parts = lower.str.extract_groups(_MOMENT).struct.unnest()
    moments = _parse_days(parts["day"], day_first)
    if parts["clock"].is_not_null().any():
        clock = parse_times(parts["clock"].fill_null("0:00")).cast(pl.Duration("us"))
        moments = moments.cast(pl.Datetime("us")) + clock
    if parts["zone"].is_not_null().any():
        # Beside cells with an offset, one without names no moment, so it stays null.
        moments = (moments - _parse_offsets(parts["zone"])).dt.replace_time_zone("UTC")
    return map_cells(text, distinct, moments)


def utc_offsets(text: pl.Series) -> tuple[int, ...]:
    """Return the cells' offsets from UTC in minutes: the only one, or the least and greatest."""
    endings = text.str.tail(6).unique().str.to_lowercase()
    offsets = _parse_offsets(endings.str.extract(f"({_OFFSET})$")).dt.total_minutes()
    minutes = sorted(offsets.drop_nulls().unique())
    return tuple(dict.fromkeys(minutes[:1] + minutes[-1:]))


def on_local_clock(in_utc: pl.Series, offsets: tuple[int, ...]) -> pl.Series:
    """Return the same moments in a zone that has the one offset that they were written with."""
    zone = _ZONES.get(offsets[0]) if len(offsets) == 1 else None
    return in_utc if zone is None else in_utc.dt.convert_time_zone(zone)


def _parse_days(text: pl.Series, day_first: bool) -> pl.Series:
    if text.str.contains(LIKE_PERIOD).any():
        for period, first_day in _PERIODS.items():
            text = text.str.replace(period, first_day)
    # Two-digit years need a shape unlike the version 1.2.10, or the range of days March 3-15.
    text = without(text, text.str.contains(r"^(\d[-.]\d\d?|\d\d[-.]\d)[-.]\d\d$"))
    text = without(text, text.str.contains(r"^[a-z]+\.? \d\d? ?[-/] ?\d\d$"))
    text = text.str.replace(r"(\d)(st|nd|rd|th)\b", "${1}").str.replace(MONTH, " ${1} ")
    day = pl.first().str.replace_all(r"[-/., 年月日]+", " ").str.strip_chars()
    order = "%d %m" if day_first else "%m %d"
    layouts = {
        r"\d{4} \d\d? \d\d?": "%Y %m %d",
        r"\d{8}": "%Y%m%d",
        r"\d{4} [a-z]{3} \d\d?": "%Y %b %d",
    }
    for digits, year in ((4, "%Y"), (2, "%y")):
        layouts[rf"\d\d? \d\d? \d{{{digits}}}"] = f"{order} {year}"
        layouts[rf"\d\d? [a-z]{{3}} \d{{{digits}}}"] = f"%d %b {year}"
        layouts[rf"[a-z]{{3}} \d\d? \d{{{digits}}}"] = f"%b %d {year}"
    readings = [
        pl.first().str.extract(f"^({shape})$").str.to_date(layout, strict=False)
        for shape, layout in layouts.items()
    ]
    # Three bare numbers are as likely a code or a size as a date.
    text = without(text, text.str.contains(r"^\d+ +\d+ +\d+$|^\d+,\d+,\d+$"))
    return text.to_frame().select(day).select(pl.coalesce(readings)).to_series()


def _parse_offsets(zones: pl.Series) -> pl.Series:
    digits = zones.str.replace("^[a-z]+$", "+00").str.replace(":", "").str.pad_end(5, "0")
    minutes = digits.str.slice(1, 2).cast(pl.Int64) * 60 + digits.str.slice(3).cast(pl.Int64)
    sign = 1 - 2 * digits.str.starts_with("-").cast(pl.Int64)
    return (sign * minutes * 60_000_000).cast(pl.Duration("us"))


def parse_times(text: pl.Series) -> pl.Series:
    clock = text.str.to_lowercase().str.extract(f"^({_CLOCK})$")
    clock = clock.str.replace(r"\s?([ap])\.?m\.?$", " ${1}m").str.replace(",", ".")
    clock = clock.str.replace(r"^(\d\d)\.(\d\d)\.", "${1}:${2}:")
    clock = clock.str.replace(r"^(\d+:\d\d)( |$)", "${1}:00${2}")
    return clock.str.to_time("%H:%M:%S%.f", strict=False).fill_null(
        clock.str.to_time("%I:%M:%S%.f %p", strict=False)
    )


def parse_durations(text: pl.Series) -> pl.Series:
    """Parse 36:00:00, "1 days 12:00:00" as pandas writes it, "2h 50m", and ISO's PT2H50M."""
    on_clock, in_words = (_duration(text, shape) for shape in (_DURATION, _DURATION_IN_WORDS))
    return on_clock.fill_null(in_words).alias(text.name)


def _duration(text: pl.Series, shape: str) -> pl.Series:
    parts = text.str.extract_groups(shape).struct.unnest()
    days, hours, minutes, seconds = (
        (parts[unit].cast(pl.Float64).fill_null(0) * length * 1e6).round().cast(pl.Int64)
        for unit, length in {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}.items()
    )
    sign = 1 - 2 * text.str.contains(r"-\d+:").cast(pl.Int64)
    total = (days + sign * (hours + minutes + seconds)).cast(pl.Duration("us"))
    return without(total, ~(text.str.contains(shape) & text.str.contains(r"\d")))


def spell_durations(durations: pl.Series) -> pl.Series:
    """Write durations as hours, minutes and seconds, which `parse_durations` can read."""
    total = pl.first().dt.total_microseconds()
    size = total.abs()
    clock = (size % 3_600_000_000 * 1000).cast(pl.Time).dt.to_string("%M:%S%.f")
    sign = pl.when(total < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    text = pl.format("{}{}:{}", sign, size // 3_600_000_000, clock)
    return durations.to_frame().select(text).to_series().alias(durations.name)
