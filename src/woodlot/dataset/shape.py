"""The facts about a training table that a setting may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass

from woodlot.data.schema import TINY_TABLE, Schema
from woodlot.dataset.splitting.splitters import GivenSplits
from woodlot.model.ensemble import RowArgument
from woodlot.tasks import Task

MOST_GROUPS_COUNTED = 100


@dataclass(frozen=True, kw_only=True)
class Shape:
    task: Task
    schema: Schema
    n_rows: int
    n_classes: int
    """The number of classes of a y of one column, and otherwise 0."""
    n_targets: int
    n_groups: int
    """The number of groups, counted only as far as `MOST_GROUPS_COUNTED`."""
    row_arguments: Mapping[RowArgument, str | None]
    """The row arguments, each with its column's name, or None if it is an array."""
    has_weights: bool
    has_validation: bool
    given_splits: GivenSplits | None
    """The rows that `cv` comes to."""

    @property
    def is_tiny(self) -> bool:
        """True if there are too few rows to hold any out, or to be cautious with."""
        return self.n_rows < TINY_TABLE

    @property
    def has_time(self) -> bool:
        return "time" in self.row_arguments
