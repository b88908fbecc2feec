"""A reader of the part of Universal Binary JSON that XGBoost writes.

XGBoost's own reader can crash the process on a file that is cut short.
"""

from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.model.archive import Damage

_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_NUMBERS = {
    b"i": ">i1",
    b"U": ">u1",
    b"I": ">i2",
    b"l": ">i4",
    b"L": ">i8",
    b"d": ">f4",
    b"D": ">f8",
}


def read_ubjson(contents: bytes) -> Any:
    """Parse UBJSON as `json.loads` parses JSON. A list of one type of number becomes an array."""
    reader = _Reader(contents)
    return reader.value(reader.take(1))


class _Reader:
    def __init__(self, contents: bytes) -> None:
        self._stream, self._size = BytesIO(contents), len(contents)

    def take(self, n_bytes: int) -> bytes:
        if not 0 <= n_bytes <= self._size - self._stream.tell():
            raise Damage("it has been cut short or altered")
        return self._stream.read(n_bytes)

    def value(self, marker: bytes) -> Any:
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self._text(self.take(1))
        if marker == b"[":
            return self._list()
        if marker == b"{":
            markers = iter(lambda: self.take(1), b"}")
            return {self._text(marker): self.value(self.take(1)) for marker in markers}
        return self._numbers(marker, 1).item()

    def _list(self) -> Any:
        marker = self.take(1)
        if marker == b"$":
            kind, _, length = self.take(1), self.take(1), self.take(1)
            return self._numbers(kind, self._length(length))
        if marker == b"#":
            return [self.value(self.take(1)) for _ in range(self._length(self.take(1)))]
        self._stream.seek(-1, 1)
        return [self.value(marker) for marker in iter(lambda: self.take(1), b"]")]

    def _text(self, marker: bytes) -> str:
        return self.take(self._length(marker)).decode()

    def _length(self, marker: bytes) -> int:
        return int(self._numbers(marker, 1).item())

    def _numbers(self, marker: bytes, count: int) -> NDArray[Any]:
        if marker not in _NUMBERS:
            raise Damage("it is not Universal Binary JSON throughout")
        dtype = np.dtype(_NUMBERS[marker])
        return np.frombuffer(self.take(count * dtype.itemsize), dtype)
