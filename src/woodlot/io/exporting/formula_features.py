"""The formulas that make the trees' features from a program's inputs."""

from functools import cached_property

import numpy as np

from woodlot.data.categories import CategoryIndex
from woodlot.data.clock import DAY, utc_offsets
from woodlot.data.column import Column
from woodlot.data.features import Feature
from woodlot.io.exporting.calendar_parts import MOST_DAYS, calendar_parts
from woodlot.io.exporting.formula import Formula, Program
from woodlot.io.exporting.portable_types import TextCodes, is_read_as_text


class Input:
    """A program's input for one column. Each step is added when a feature first needs it."""

    def __init__(self, program: Program, column: Column, position: int) -> None:
        self._program, self._column, self._position = program, column, position

    def feature(self, feature: Feature) -> Formula:
        if feature.reading == "number":
            return self.number
        if feature.reading == "category":
            return self._code
        if feature.lookup is None:
            return self._program.named(self._calendar[feature.reading])
        codes = np.arange(len(feature.lookup) - 1.0)
        return self._program.named(self._program.look_up(self._code, codes, feature.lookup))

    @cached_property
    def number(self) -> Formula:
        return self._program.named(self._program.read_number(self._position))

    @cached_property
    def _code(self) -> Formula:
        """The category's code, or -1 for a missing value."""
        program, column = self._program, self._column
        if is_read_as_text(column):
            return program.named(program.read_code(self._position, TextCodes.of(column)))
        x = self.number
        if column.code_rule:
            whole = program.formula("floor({})", x)
            toward_zero = program.choose([(x >= 0.0, whole), (x > -1.0, 0.0)], whole)
            x = program.named(toward_zero if column.code_rule == "truncate" else whole)
        unseen = column.n_codes - 1 if column.last_takes_unseen else -1
        numbers, codes = np.array(sorted(_codes_by_number(column).items()), float).T
        # The number is a category if it is no more than the nearest one below it.
        is_known = x <= program.look_up(x, numbers, np.r_[-np.inf, numbers])
        code = program.look_up(x, numbers, np.r_[unseen, codes])
        return program.named(program.choose([(is_known, code), (x <= np.inf, unseen)], -1.0))

    @cached_property
    def _calendar(self) -> dict[str, Formula]:
        program, clock = self._program, self.number
        if zone := self._column.calendar_zone:
            starts, offsets = utc_offsets(zone)
            clock = program.named(clock + program.look_up(clock, starts[1:], offsets))
        days = clock // DAY
        days = program.choose([(days <= -MOST_DAYS, np.nan), (days < MOST_DAYS, days)], np.nan)
        return calendar_parts(clock, program.named(days), program.named)


def _codes_by_number(column: Column) -> dict[float, int]:
    """Return the code of each category, which is a number, and of its forms as a float32."""
    index, numbers = CategoryIndex(column), [float(category) for category in column.categories]
    singles = [np.float32(number) for number in numbers if not number.is_integer()]
    forms = [float(form) for single in singles for form in (single, str(single))]
    codes = {number: index.code(number) for number in numbers}
    # Two categories that are the same as a float32 have only their exact forms.
    if len(set(singles)) == len(singles):
        codes |= {form: code for form in forms if (code := index.code(form)) >= 0}
    return codes
