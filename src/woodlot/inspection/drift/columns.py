"""Comparing one column's new values with its summary, and naming the likely cause of a change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.column import Column
from woodlot.data.text.tokens import WHOLE
from woodlot.data.text.words import Words
from woodlot.inspection.drift.shares import Shares
from woodlot.inspection.printing.abbreviation import brief_cell, percent, rounded, short
from woodlot.inspection.printing.formatting import category_text
from woodlot.model.summary import ColumnSummary
from woodlot.model.units import unit_factor

_LEAST_UNUSUAL, _LEAST_MISSING, _LEAST_CATEGORY, _LEAST_SHIFT = 0.01, 0.02, 0.05, 0.1
"""The smallest change in each kind of share that is reported."""
_GROUPS_SHOWN = 5
_FAR_AHEAD = 100
"""A time that is this many times the latest in training has not just moved on."""


class Finding(NamedTuple):
    """One way in which a column may differ. It has a cause only if it stands out."""

    distance: float
    cause: str | None = None
    detail: str = ""


class Group(NamedTuple):
    """Some of a column's values, with their share of the training rows and of the new rows."""

    label: str
    before: float
    now: float


Outcome = tuple[list[Finding], list[Group]]


@dataclass(frozen=True, eq=False)
class ColumnComparison:
    column: Column
    summary: ColumnSummary
    least_evidence: float
    moves_on: bool
    """True for a column such as a date, whose later values are no change."""
    baseline: str
    """What the summary describes, in the words of a sentence: "training" or "the reference"."""

    def of_numbers(self, cells: Floats) -> Outcome:
        values = np.sort(cells[~np.isnan(cells)])
        missing = self._missing(len(cells) - len(values), len(cells))
        change = self._misplaced(values) if self.moves_on else self._moved(values)
        return [self._of_missing(missing), change], [
            *self._ranges(values, len(cells)),
            *_missing_group(missing),
        ]

    def of_categories(self, codes: Floats, new: Sequence[str]) -> Outcome:
        """Compare codes, of which -1 stands for a missing value or for one of the `new` names."""
        summary, known = self.summary, codes[codes >= 0].astype(np.intp)
        n_present, keys = len(known) + len(new), summary.keys.astype(np.intp)
        missing = self._missing(len(codes) - n_present, len(codes))
        findings = [self._of_missing(missing)]
        if self.moves_on:
            return findings, _missing_group(missing)

        unusual = Shares.of(summary.n_unusual, summary.n_present, len(new), n_present)
        counts = np.bincount(known, minlength=self.column.n_codes)[keys]
        mix = Shares.of(summary.counts, summary.n_present, counts, n_present)
        labels = [short(category_text(self.column.categories[k]), 32) for k in keys]
        distance = max(mix.distance, unusual.change[0])
        # New categories come first, since they may be old ones under other names.
        if self._has_risen(unusual, _LEAST_UNUSUAL):
            [(name, _)] = Counter(new).most_common(1)
            detail = f"{percent(len(new) / n_present)} are new, such as {short(name, 32)!r}"
            findings.append(Finding(distance, "new categories", detail))
        else:
            shift = self._of_mix(mix, labels, _LEAST_CATEGORY, "a shift")
            findings.append(shift._replace(distance=distance))

        groups = _most_changed(
            Shares.of(summary.counts, summary.n_rows, counts, len(codes)), labels
        )
        groups += [Group("new categories", 0.0, len(new) / len(codes))] * bool(new)
        return findings, groups + _missing_group(missing)

    def of_text(self, words: Words, n_blank: int) -> Outcome:
        summary, keys, n_rows = self.summary, self.summary.keys.astype(np.intp), len(words.lengths)
        n_unknown = int(np.count_nonzero(words.lengths == 0))
        expected = summary.n_missing + summary.n_unusual
        unknown = Shares.of(expected, summary.n_rows, n_unknown, n_rows)
        findings = [Finding(max(0.0, unknown.change[0]))]
        if self._has_risen(unknown, _LEAST_MISSING):
            cause = "more missing values" if 2 * n_blank >= n_unknown else "other words"
            findings.append(
                Finding(unknown.distance, cause, self._sentence(unknown, "have no known word"))
            )
        counts = np.bincount(words.words, minlength=len(self.column.words))[keys]
        mix = Shares.of(summary.counts, summary.n_present, counts, n_rows - n_unknown)
        labels = [f'"{short(self.column.words[k].removeprefix(WHOLE), 32)}"' for k in keys]
        findings.append(self._of_mix(mix, labels, _LEAST_SHIFT, "other words"))
        groups = _most_changed(Shares.of(summary.counts, summary.n_rows, counts, n_rows), labels)
        return findings, groups + _missing_group(self._missing(n_unknown, n_rows), "no known word")

    def _sentence(self, shares: Shares, what: str, k: int = 0) -> str:
        now, before = percent(shares.now[k]), percent(shares.before[k])
        return f"{now} {what}, against {before} in {self.baseline}"

    def _missing(self, n_missing: int, n_rows: int) -> Shares:
        return Shares.of(self.summary.n_missing, self.summary.n_rows, n_missing, n_rows)

    def _has_risen(self, share: Shares, least_change: float) -> bool:
        return bool(share.change[0] > 0 and share.stand_out(least_change, self.least_evidence)[0])

    def _of_missing(self, missing: Shares) -> Finding:
        if not missing.stand_out(_LEAST_MISSING, self.least_evidence)[0]:
            return Finding(missing.distance)
        cause = "more missing values" if missing.change[0] > 0 else "fewer missing values"
        return Finding(missing.distance, cause, self._sentence(missing, "are missing"))

    def _of_mix(self, mix: Shares, labels: Sequence[str], least: float, cause: str) -> Finding:
        stand_out = mix.stand_out(least, self.least_evidence)
        if not stand_out.any():
            return Finding(mix.distance)
        k = int((np.abs(mix.change) * stand_out).argmax())
        verb = "contain" if self.column.kind == "text" else "are"
        return Finding(mix.distance, cause, self._sentence(mix, f"{verb} {labels[k]}", k))

    def _outside(self, values: Floats, low: float, high: float) -> Shares:
        """Compare the shares outside a range. Bins do not show whether training had infinities."""
        n_outside = np.count_nonzero(((values < low) | (values > high)) & np.isfinite(values))
        return Shares.of(self.summary.n_unusual, self.summary.n_present, n_outside, len(values))

    def _misplaced(self, values: Floats) -> Finding:
        """Look for times from before training, or far beyond any likely future."""
        low, high = self.summary.keys[[0, -1]].tolist()
        outside = self._outside(values, low, _FAR_AHEAD * max(abs(high), high - low))
        if not self._has_risen(outside, _LEAST_SHIFT):
            return Finding(max(0.0, outside.change[0]))
        side = "before" if 2 * np.mean(values < low) >= outside.now[0] else "far beyond"
        detail = f"{percent(outside.now[0])} are {side} the range of {self.baseline}"
        return self._in_another_unit(values, outside.distance) or Finding(
            outside.distance, "out of range", detail
        )

    def _below(self, values: Floats) -> Shares:
        """Compare the shares up to each inner end of the summary's ranges."""
        summary = self.summary
        n_below = values.searchsorted(summary.keys[1:-1], "right")
        return Shares.of(summary.counts.cumsum()[1:-1], summary.n_present, n_below, len(values))

    def _moved(self, values: Floats) -> Finding:
        summary, ends = self.summary, self.summary.keys[1:-1]
        outside = self._outside(values, *summary.keys[[0, -1]])
        below = self._below(values)
        distance = max(below.distance, outside.change[0])
        is_outside = self._has_risen(outside, _LEAST_UNUSUAL)
        # In a column that is mostly zeros, even a single value or another unit moves few rows.
        if not (is_outside or below.stand_out(_LEAST_UNUSUAL, self.least_evidence).any()):
            return Finding(distance)
        if values[0] == values[-1]:
            detail = f"every value is {brief_cell(self.column, values[0])}"
            return Finding(distance, "a single value", detail)
        if finding := self._in_another_unit(values, distance):
            return finding
        stand_out = below.stand_out(_LEAST_SHIFT, self.least_evidence)
        if not (is_outside or stand_out.any()):
            return Finding(distance)
        if is_outside and (outside.now[0] > 0.5 or not stand_out.any() or self._has_strays(values)):
            return Finding(distance, "out of range", self._outside_text(values))
        k = int((np.abs(below.change) * stand_out).argmax())
        if self.column.kind == "boolean":
            return Finding(distance, "a shift", self._sentence(below, "are False", k))
        if below.change[k] > 0:
            side, shares = "at most", below
        else:
            side, shares = "above", Shares(1 - below.before, 1 - below.now, 0, 0)
        detail = self._sentence(shares, f"are {side} {self._end_text(ends[k])}", k)
        return Finding(distance, "a shift", detail)

    def _beyond_range(self, values: Floats) -> Floats:
        low, high = self.summary.keys[[0, -1]]
        return values[((values < low) | (values > high)) & np.isfinite(values)]

    def _has_strays(self, values: Floats) -> bool:
        """Tell whether the values out of range are a group apart, such as -999, and not a tail.

        They are if most of them lie far away, or if the values in range have not shifted.
        """
        low, high = self.summary.keys[[0, -1]]
        beyond = self._beyond_range(values)
        if np.median(np.maximum(low - beyond, beyond - high)) > high - low:
            return True
        inside = self._below(values[(values >= low) & (values <= high)])
        return not inside.stand_out(_LEAST_SHIFT, self.least_evidence).any()

    def _outside_text(self, values: Floats) -> str:
        beyond = self._beyond_range(values)
        low, high = map(self._end_text, self.summary.keys[[0, -1]])
        text = f"{percent(len(beyond) / len(values))} are outside {low} to {high}"
        distinct, counts = np.unique(beyond, return_counts=True)
        if 2 * counts.max() > len(beyond):
            text += f", such as {brief_cell(self.column, distinct[counts.argmax()])}"
        return text

    def _in_another_unit(self, values: Floats, distance: float) -> Finding | None:
        has_unit = self.column.kind in ("number", "duration")
        if not has_unit or (factor := unit_factor(self.summary, values)) is None:
            return None
        times, size = (factor, "larger") if factor > 1 else (1 / factor, "smaller")
        times_text = f"{float(f'{times:.2g}'):,.10g}"
        return Finding(distance, "another unit", f"values are about {times_text} times {size}")

    def _end_text(self, end: float) -> str:
        if self.column.kind != "number":
            return brief_cell(self.column, end)
        keys = self.summary.keys[np.isfinite(self.summary.keys)]
        text = rounded(end, like=min(abs(end), np.ptp(keys)) if len(keys) else None)
        return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text

    def _ranges(self, values: Floats, n_rows: int) -> list[Group]:
        """Return a few wide ranges, and those beyond training's if any value lies there."""
        summary, so_far = self.summary, self.summary.counts.cumsum()
        wanted = np.arange(1, _GROUPS_SHOWN) * summary.n_present / _GROUPS_SHOWN
        nearest = np.abs(so_far - wanted[:, None]).argmin(axis=1)
        inner = nearest[(so_far[nearest] > 0) & (so_far[nearest] < summary.n_present)]
        chosen = np.unique([0, *inner, len(so_far) - 1])
        texts = [self._end_text(end) for end in summary.keys[chosen]]
        labels = [f"below {texts[0]}", *map("{} to {}".format, texts, texts[1:])]
        labels.append(f"above {texts[-1]}")
        if self.column.kind == "boolean" and len(labels) == 4:
            labels[1:3] = "False", "True"
        before = np.diff([0, *so_far[chosen], summary.n_present]) / summary.n_rows
        now = np.diff([0, *values.searchsorted(summary.keys[chosen], "right"), len(values)])
        groups = map(Group, labels, before.tolist(), (now / n_rows).tolist())
        return [group for group in groups if group.before or group.now]


def _missing_group(missing: Shares, label: str = "missing") -> list[Group]:
    before, now = float(missing.before[0]), float(missing.now[0])
    return [Group(label, before, now)] if before or now else []


def _most_changed(mix: Shares, labels: Sequence[str]) -> list[Group]:
    chosen = np.sort(np.argsort(-np.abs(mix.change), kind="stable")[:_GROUPS_SHOWN])
    return [Group(labels[k], float(mix.before[k]), float(mix.now[k])) for k in chosen]
