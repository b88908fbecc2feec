"""The text of a file that is too large to hold in memory."""

from __future__ import annotations

import io
import mmap
import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from woodlot.data.reading.stored import naming_temporary_folder, temporary_file

READ_BYTES = 1 << 22


class LargeText:
    """Bytes that stay on disk, with the few methods of `bytes` that the reader of records uses."""

    def __init__(self, content: Path | Iterable[bytes]) -> None:
        """Open a file, or write these blocks to a temporary one."""
        self._file: io.BufferedReader | io.BufferedRandom
        if isinstance(content, Path):
            self._file = content.open("rb")
            weakref.finalize(self, self._file.close)
        else:
            self._file = temporary_file(self)
            with naming_temporary_folder():
                self._file.writelines(content)
                self._file.flush()
        self._size = os.fstat(self._file.fileno()).st_size
        self._counts: dict[tuple[bytes, int, int | None], int] = {}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))

    def __contains__(self, byte: bytes) -> bool:
        return self.count(byte) > 0

    def count(self, byte: bytes, start: int = 0, end: int | None = None) -> int:
        if (byte, start, end) not in self._counts:
            blocks = (block for block in self.blocks(start, end) if byte in block)
            found = (np.count_nonzero(np.frombuffer(b, np.uint8) == ord(byte)) for b in blocks)
            self._counts[byte, start, end] = int(sum(found))
        return self._counts[byte, start, end]

    def blocks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        end = self._size if end is None else end
        return (self[at : min(at + READ_BYTES, end)] for at in range(start, end, READ_BYTES))

    def lines(self, n_bytes: int = 0) -> Iterator[bytes]:
        """Yield whole lines, as many at a time as are needed to make more than `n_bytes`."""
        start = 0
        while start < self._size:
            lines = self[start : start + n_bytes] + self._file.readline()
            start += len(lines)
            yield lines

    def substituted(self, pattern: bytes, spell: Callable[[re.Match[bytes]], bytes]) -> LargeText:
        """Return the text that `re.sub` would. A match may span blocks, so the file is mapped."""

        def parts() -> Iterator[bytes]:
            mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
            done = released = 0
            for match in re.finditer(pattern, mapped):
                yield from self.blocks(done, match.start())
                yield spell(match)
                done = match.end()
                if done > released + READ_BYTES and hasattr(mmap, "MADV_DONTNEED"):
                    mapped.madvise(mmap.MADV_DONTNEED)
                    released = done
            yield from self.blocks(done)

        return LargeText(parts())


Text = bytes | LargeText


def bytes_at(text: Text, positions: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Return the byte at each of these ascending positions."""
    if isinstance(text, bytes):
        return np.frombuffer(text, np.uint8).take(positions)
    found, done = np.empty(len(positions), np.uint8), 0
    while done < len(positions):
        start = positions[done]
        end = int(np.searchsorted(positions, start + READ_BYTES))
        found[done:end] = bytes_at(text[start : start + READ_BYTES], positions[done:end] - start)
        done = end
    return found
