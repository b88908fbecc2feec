"""How the training file was written, so that a later file can be read in the same way."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

_MINUTES_IN_A_DAY = 1440


@dataclass(frozen=True, slots=True)
class Notation:
    """The way one column's cells were spelt. A field is None if the cells did not show it."""

    column: str
    decimal: str | None = None
    day_first: bool | None = None
    is_percent: bool | None = None
    utc_offsets: tuple[int, ...] = ()
    """The times' offsets from UTC in minutes: the only one, or the least and the greatest."""


@dataclass(frozen=True, slots=True)
class TrainingFile:
    notations: tuple[Notation, ...] = ()
    separator: str | None = None
    width_without_header: int | None = None
    """The number of columns, if the file had no header. They are called column_1 and so on."""
    roles: tuple[str, ...] = ()
    """The columns that were asked for by name, such as the target and the weights."""
    is_libsvm: bool = False
    """True for a LIBSVM file, where each feature's position is its index in the file."""
    event_values: tuple[str, ...] = ()
    """The values of a survival model's event column that were said to mean the event."""
    weight: str | None = None
    """The column that --weight named."""

    def to_json(self) -> dict[str, Any]:
        notations = [asdict(one) | {"utc_offsets": list(one.utc_offsets)} for one in self.notations]
        lists = {"roles": list(self.roles), "event_values": list(self.event_values)}
        return asdict(self) | lists | {"notations": notations}

    @classmethod
    def from_json(cls, data: Any) -> TrainingFile:
        """Read the entry from a model file, checking every field, since the file is untrusted."""
        _require(isinstance(data, dict))
        file = cls(**_entries(cls, {"event_values": [], "weight": None} | data))
        notations = tuple(Notation(**_entries(Notation, one)) for one in _tuple(file.notations))
        width = file.width_without_header
        _require(
            all(map(_is_valid, notations))
            and isinstance(file.separator, str | None)
            and (width is None or (type(width) is int and 0 < width < 2**24))
            and all(
                isinstance(name, str) for name in _tuple(file.roles) + _tuple(file.event_values)
            )
            and isinstance(file.is_libsvm, bool)
            and isinstance(file.weight, str | None)
        )
        return replace(file, notations=notations)


def with_weight(file: TrainingFile | None, weight: str | None) -> TrainingFile | None:
    """Add the name of the weights' column. Return None if there is then nothing to remember."""
    file = replace(file or TrainingFile(), weight=weight)
    return None if file == TrainingFile() else file


def _is_valid(notation: Notation) -> bool:
    return (
        isinstance(notation.column, str)
        and notation.decimal in (None, ".", ",")
        and isinstance(notation.day_first, bool | None)
        and isinstance(notation.is_percent, bool | None)
        and all(type(n) is int and abs(n) < _MINUTES_IN_A_DAY for n in _tuple(notation.utc_offsets))
    )


def _entries(cls: Any, data: Any) -> dict[str, Any]:
    _require(isinstance(data, dict) and data.keys() == {field.name for field in fields(cls)})
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}


def _tuple(value: Any) -> tuple[Any, ...]:
    _require(isinstance(value, tuple))
    return value


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("A schema's account of the training file is not valid.")
