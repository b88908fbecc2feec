"""The columns or the features of a very wide matrix, without an object for each plain number."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class LazyTuple(Sequence[T]):
    """A tuple whose items are made on first use, except for a few special ones that are given.

    Item j, unless it is special, stands for the matrix's column j, which holds plain numbers.
    """

    def __init__(self, length: int, make: Callable[[int], T], special: Mapping[int, T]) -> None:
        self.special, self._make = special, make
        self._items: list[T | None] = [None] * length
        for j, item in special.items():
            self._items[j] = item

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, j: Any) -> Any:
        if isinstance(j, slice):
            return tuple(self)[j]
        if (item := self._items[j]) is None:
            item = self._items[j] = self._make(int(j) % len(self))
        return item

    def __iter__(self) -> Iterator[T]:
        return (self[j] if item is None else item for j, item in enumerate(self._items))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, tuple | LazyTuple) and (*self,) == (*other,))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def special_items(items: Sequence[T]) -> Iterable[tuple[int, T]]:
    """List the columns or features that may be more than plain numbers, with their positions."""
    return items.special.items() if isinstance(items, LazyTuple) else enumerate(items)
