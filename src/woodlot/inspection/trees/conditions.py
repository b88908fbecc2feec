"""What a split asks, in the user's words."""

import calendar
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.core_table import read_features
from woodlot.data.clock import DAY, HOUR
from woodlot.data.column import Column
from woodlot.data.features import ORDER, Feature, contains
from woodlot.data.table import Table
from woodlot.inspection.printing.abbreviation import short_labels
from woodlot.inspection.printing.formatting import (
    TIME_OF_DAY,
    category_text,
    cell_text,
    listed,
    new_category_text,
    number_text,
    places_for,
)
from woodlot.model.ensemble import Model
from woodlot.model.thresholds import nominal_thresholds

_MOST_CATEGORIES = 6
_BRIEF_NAME, _BRIEF_CATEGORY = 48, 32


class Question(NamedTuple):
    """A split as `Trees` describes it, whether or not a tree has it."""

    feature: int
    threshold: float
    missing_left: bool
    categories: NDArray[np.integer[Any]] = np.empty(0, np.uint16)
    """The codes that go the other way from the missing values, if the feature is a category."""


class Conditions:
    """The wording of one fold model's splits. Each statement is true of `rows`, if they are given.

    A statement says where missing values go if those rows have any or, unless `of_rows_only`, if
    training had. `new` has, by column, a lone row's category that training never saw.
    """

    def __init__(
        self,
        model: Model,
        fold_model: int = 0,
        rows: Table | None = None,
        of_rows_only: bool = False,
        new: Mapping[int, str] | None = None,
    ) -> None:
        self._schema, self._rows, self._of_rows_only = model.schema, rows, of_rows_only
        self._features = model.fold_models[fold_model].features
        self._trees = model.fold_models[fold_model].trees
        self._values: dict[int, Floats] = {}
        self._limits: dict[tuple[int, float], str] = {}
        self._whole_days: dict[int, bool] = {}
        self._new = new or {}
        self._codes: dict[int, Floats] = {}
        self._labels: dict[tuple[int, bool], list[str]] = {}

    def values(self, feature: int) -> Floats:
        """Return the rows' values of one feature, as `read_features` gives them."""
        if feature not in self._values:
            self._values[feature] = self._read(self._features[feature])
        return self._values[feature]

    def name(self, index: int) -> str:
        feature = self._features[index]
        name, column = feature.name(self._schema), self._schema.columns[feature.column]
        is_in_utc = column.zone not in (None, "UTC") and not column.calendar_zone
        return f"{name[:-1]} in UTC)" if feature.is_derived and is_in_utc else name

    def question(self, split: int) -> Question:
        """Return what a split asks. Splits are numbered over all the trees."""
        trees, index = self._trees, int(self._trees.feature[split])
        asked = Question(index, float(trees.threshold[split]), bool(trees.missing_left[split]))
        if self._features[index].reading == "category":
            return asked._replace(categories=trees.categories_of(split))
        return asked

    def missing_left(self, split: int) -> bool:
        """Tell whether a missing value goes left. A target encoding has a number for it."""
        return self._missing_left(self.question(split))

    def categories(self, split: int, left: bool) -> tuple[str, ...]:
        """Return all the categories of a statement whose list is cut short, or else none."""
        feature = self._features[self._trees.feature[split]]
        if not self._is_of_categories(feature):
            return ()
        codes, _ = self._listed(self.question(split), self.missing_left(split) == left)
        names = self._category_names(feature.column, brief=False)
        is_cut_short = len(codes) > _MOST_CATEGORIES
        return tuple(names[code] for code in codes.tolist()) if is_cut_short else ()

    def of(self, split: int, left: bool, *, brief: bool = False) -> str:
        """Say what is true of the rows on one side of a split, numbered over all the trees.

        If `brief`, long names of columns and categories are shortened.
        """
        return self.side(self.question(split), left, brief=brief)

    def side(
        self, asked: Question, left: bool, *, brief: bool = False, as_encoded: bool = False
    ) -> str:
        """Say what is true of the rows on one side of any question, as `of` does for a split.

        With `as_encoded`, a cut of an encoding gives its threshold and not its categories.
        """
        index, threshold = asked.feature, asked.threshold
        feature = self._features[index]
        column = self._schema.columns[feature.column]
        title = self._brief_names[feature.column] if brief else column.name
        if feature.reading == "word":
            return f"{title} {contains(column.words[feature.word], not left)}"
        name = title + self.name(index).removeprefix(column.name)
        if as_encoded and feature.is_encoding and math.isfinite(threshold):
            return f"{name} {'≤' if left else '>'} {threshold:.6g}"
        takes_missing = self._missing_left(asked) == left
        if takes_missing and feature.column in self._new:
            return f"{title} is {new_category_text(self._new[feature.column])}, as if missing"
        if self._is_of_categories(feature):
            name, test = title, self._among_categories(asked, takes_missing, brief)
        elif threshold == math.inf:
            test = "is present" if left else ""
        elif column.kind == "boolean" and 0 <= threshold < 1:
            test = f"is {not left}"
        else:
            if (index, threshold) not in self._limits:
                self._limits[index, threshold] = self._limit(index, threshold, column)
            test = f"{'≤' if left else '>'} {self._limits[index, threshold]}"
        if not test:
            return f"{name} is missing"
        or_missing = " or missing" if takes_missing and self._has_missing(index) else ""
        return f"{name} {test}{or_missing}"

    @cached_property
    def _brief_names(self) -> list[str]:
        return short_labels(self._schema.names, _BRIEF_NAME)

    def _missing_left(self, asked: Question) -> bool:
        feature = self._features[asked.feature]
        if self._is_of_categories(feature) and feature.lookup is not None:
            return bool(feature.lookup[0] <= asked.threshold)
        return asked.missing_left

    def _is_of_categories(self, feature: Feature) -> bool:
        """Tell whether the feature's splits choose categories, as a target encoding's do too."""
        is_category = self._schema.columns[feature.column].kind == "category"
        return is_category and feature.reading in ("category", "lookup") and feature.label != ORDER

    def _has_missing(self, index: int) -> bool:
        feature = self._features[index]
        if self._is_of_categories(feature):
            missing = self._codes_of(feature.column) < 0
        elif feature.reading == "word_sum":
            return False  # A missing text is one without words.
        else:
            missing = np.isnan(self.values(index))
        in_training = self._schema.columns[feature.column].n_missing != 0
        return bool(missing.any()) or (in_training and not self._of_rows_only)

    def _codes_of(self, column: int) -> Floats:
        if column not in self._codes:
            self._codes[column] = self._read(Feature(column, "category"))
        return self._codes[column]

    def _read(self, feature: Feature) -> Floats:
        rows = self._rows
        return np.empty(0) if rows is None else read_features(rows, [feature], self._schema)[0]

    def _category_names(self, j: int, brief: bool) -> list[str]:
        """Return the name of each code of column j."""
        if (j, brief) not in self._labels:
            column = self._schema.columns[j]
            names = list(map(category_text, column.categories[: column.n_codes]))
            if len(column.categories) > column.n_codes:
                names[-1] = "a rare category"
            self._labels[j, brief] = short_labels(names, _BRIEF_CATEGORY) if brief else names
        return self._labels[j, brief]

    def _listed(self, asked: Question, takes_missing: bool) -> tuple[NDArray[np.intp], bool]:
        """Return the codes to list for one side, and whether they are the other side's."""
        feature = self._features[asked.feature]
        if feature.lookup is None:
            is_apart = np.zeros(self._schema.columns[feature.column].n_codes, np.bool_)
            is_apart[asked.categories] = True
        else:
            goes_left = feature.lookup <= asked.threshold
            is_apart = goes_left[1:] != goes_left[0]
        codes, others = np.flatnonzero(is_apart != takes_missing), np.flatnonzero(is_apart)
        are_others_fewer = len(others) <= max(_MOST_CATEGORIES, len(codes) // 2)
        if takes_missing and len(codes) > _MOST_CATEGORIES and are_others_fewer:
            return others, True
        if len(codes) > _MOST_CATEGORIES:
            # The rows' own categories come first, so that shortening the list leaves them in it.
            is_absent = ~np.isin(codes, self._codes_of(feature.column))
            codes = codes[np.argsort(is_absent, kind="stable")]
        return codes, False

    def _among_categories(self, asked: Question, takes_missing: bool, brief: bool) -> str:
        codes, are_others = self._listed(asked, takes_missing)
        if not len(codes):
            return "is present" if are_others else ""
        names = self._category_names(self._features[asked.feature].column, brief)
        shown = [names[code] for code in codes[:_MOST_CATEGORIES].tolist()]
        text = listed(shown + [""] * (len(codes) - len(shown)), _MOST_CATEGORIES)
        if len(codes) == 1:
            return f"is not {text}" if are_others else f"is {text}"
        return f"not in {{{text}}}" if are_others else f"in {{{text}}}"

    def _limit(self, index: int, threshold: float, column: Column) -> str:
        """Return the shortest spelling of a threshold that leaves each row on its side."""
        reading, values = self._features[index].reading, self.values(index)
        if self._features[index].label == ORDER:
            return category_text(column.categories[column.ranks.index(int(threshold))])
        # An isolation tree's guard may lie beyond all that a weekday or a time of day can be.
        if reading == "weekday" and not 1 <= threshold < 8:
            return "Sunday" if threshold > 1 else "the start of the week"
        a_day = 24 if reading == "hour" else DAY if column.kind == "time" else None
        if a_day and not 0 <= threshold < a_day:
            return "the end of the day" if threshold > 0 else "the start of the day"
        if reading == "month":
            return calendar.month_name[int(threshold)]
        if reading == "weekday":
            return calendar.day_name[int(threshold) - 1]
        if reading in ("day", "day_of_year"):
            return str(int(threshold))
        if reading == "hour":
            column = TIME_OF_DAY
            threshold, values = round(threshold * HOUR), np.round(values * HOUR)
        is_clock = column.kind in ("datetime", "time", "duration") and math.isfinite(threshold)
        if is_clock:
            is_date = self._is_in_whole_days(index, column) and not threshold % (DAY / 2)
            roundings = iter([threshold // DAY * DAY] if is_date else [])
        else:
            roundings = _roundings(threshold)
        sides = values <= threshold
        shown = next((r for r in roundings if np.array_equal(values <= r, sides)), threshold)
        return cell_text(column, shown) if is_clock else number_text(shown)

    def _is_in_whole_days(self, index: int, column: Column) -> bool:
        """Tell whether all thresholds are at midnight or noon, as those between plain dates are."""
        if index not in self._whole_days:
            thresholds = self._trees.threshold[self._trees.feature == index]
            is_plain = not (thresholds[np.isfinite(thresholds)] % (DAY / 2)).any()
            self._whole_days[index] = is_plain and column.kind == "datetime" and not column.zone
        return self._whole_days[index]


def _roundings(number: float) -> Iterator[float]:
    """Yield ever finer roundings of a number."""
    if (nominal := float(nominal_thresholds(number))) != number:
        shortest = float(str(np.float32(nominal)))
        yield round(shortest, places_for(shortest)) if shortest else 0.0
        yield shortest
    if number and math.isfinite(number):
        first = places_for(number)
        yield from (round(number, places) for places in range(first, first + 11))
