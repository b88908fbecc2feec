"""The table and the other arguments of `fit`, as the user gave them."""

from dataclasses import dataclass
from typing import Any, get_args

from woodlot.data.targets.row_arguments import column_name, without_columns
from woodlot.model.ensemble import RowArgument


@dataclass(frozen=True, eq=False)
class FitArguments:
    """The arguments for a whole table, or for one partition of it."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    groups: Any = None
    time: Any = None
    treatment: Any = None

    @property
    def row_arguments(self) -> dict[RowArgument, str | None]:
        given = {name: getattr(self, name) for name in get_args(RowArgument)}
        return {name: column_name(value) for name, value in given.items() if value is not None}

    @property
    def features(self) -> Any:
        """X without the columns of the row arguments, but for the time's, which is a feature."""
        others = self.offset, self.groups, self.treatment
        return without_columns(self.X, [column_name(argument) for argument in others])


def validation_arguments(
    given: FitArguments, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any = None
) -> FitArguments | None:
    """Return the validation set, if there is one. By default, it has training's offset column."""
    if X is None and y is None and sample_weight is None and offset is None:
        return None
    if X is None or y is None:
        raise ValueError("A validation set needs both X_val and y_val.")
    offset = column_name(given.offset) if offset is None else offset
    if offset is None and given.offset is not None:
        raise ValueError("With an offset, the validation set needs one too. Pass offset_val.")
    if offset is not None and given.offset is None:
        raise ValueError("offset_val needs an offset for the training rows too.")
    return FitArguments(X, y, sample_weight, offset, groups)
