"""A file that only grows, and that a kill or a power cut leaves with whole records.

The file begins with a head, which says where the last whole record ends. New records go after that
end and are flushed to the disk, and only then does one small write move the end. So bytes beyond
the end are an unfinished write, and any fault before the end is damage.
"""

import errno
import os
import secrets
import struct
import sys
import zlib
from collections.abc import Generator, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_SIGNATURE = b"woodlot checkpoint\n\0"
_NUMBER = struct.Struct("<QI")
"""A count of bytes, and a CRC-32. In the head they are the end, and in a record its size."""
_HEAD_SIZE = len(_SIGNATURE) + _NUMBER.size


class RecordFile:
    """An open checkpoint file, which no other fit can open until it is closed."""

    def __init__(self, path: str) -> None:
        self._path = path
        # Without a buffer, a write that failed is not tried again when the file is closed.
        self._file = open(path, "r+b", buffering=0)  # noqa: SIM115
        try:
            self._lock()
            self._end = self._read_head()
        except BaseException:
            self._file.close()
            raise

    @classmethod
    def create(cls, path: str, first_record: bytes) -> "RecordFile":
        """Open a new file that has this record, or the file that another fit has just made."""
        final = Path(path).resolve()
        draft = final.with_name(f".woodlot-{secrets.token_hex(8)}.tmp")
        try:
            with open(draft, "xb") as file:
                file.write(_head(_HEAD_SIZE + _NUMBER.size + len(first_record)))
                file.write(_label(first_record) + first_record)
                file.flush()
                os.fsync(file.fileno())
            try:
                os.link(draft, final)  # Unlike a rename, this never replaces a file.
            except OSError:
                if not final.exists():  # This file system has no links.
                    draft.rename(final)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
        finally:
            draft.unlink(missing_ok=True)
        _flush_folder(final.parent)
        return cls(path)

    def records(self) -> Generator[bytes]:
        """Yield the records from the first on, and refuse a damaged one."""
        position = _HEAD_SIZE
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(position)
            while position < self._end:
                size, crc = _NUMBER.unpack(file.read(_NUMBER.size).ljust(_NUMBER.size))
                position += _NUMBER.size + size
                if position > self._end or zlib.crc32(record := file.read(size)) != crc:
                    raise self._damage("a record does not match its checksum")
                yield record

    def append(self, records: Iterable[bytes]) -> None:
        """Add all these records, or none if that fails or is cut short."""
        file = self._file
        if not self._end:
            self._move_end(_HEAD_SIZE)
        file.truncate(self._end)
        file.seek(self._end)
        try:
            for record in records:
                _write(file, _label(record))
                _write(file, record)
            os.fsync(file.fileno())
        except OSError:
            file.truncate(self._end)  # A full disk gets this room back.
            raise
        self._move_end(file.tell())
        if sys.platform == "linux":
            # Nothing reads these pages again, and the next write is cheaper if it can reuse them.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def close(self) -> None:
        if sys.platform != "win32":
            import fcntl

            # A process that was forked during the fit would otherwise keep the lock.
            with suppress(OSError):
                fcntl.flock(self._file, fcntl.LOCK_UN)
        self._file.close()

    def _damage(self, fault: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path!r} is damaged: {fault}. It was left as it is. Delete it "
            "to start afresh, or name another file."
        )

    def _lock(self) -> None:
        """Take a lock, which the system gives up if the process dies."""
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(self._file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error means that this file system has no locks.
            if error.errno in (errno.EAGAIN, errno.EACCES):
                raise ValueError(
                    f"Another fit is using the checkpoint {self._path!r}. Give each fit its own."
                ) from None

    def _read_head(self) -> int:
        """Return where the records end. An empty file has nothing to lose, and ends at 0."""
        head = self._file.read(_HEAD_SIZE)
        if not head:
            return 0
        if not head.startswith(_SIGNATURE):
            raise ValueError(
                f"{self._path!r} is not a Woodlot checkpoint, and will not be overwritten. Name "
                "another file."
            )
        end, _ = _NUMBER.unpack_from(head.ljust(_HEAD_SIZE), len(_SIGNATURE))
        if head != _head(end):
            raise self._damage("its head does not match its checksum")
        if os.fstat(self._file.fileno()).st_size < end:
            raise self._damage("it has been cut short")
        return end

    def _move_end(self, end: int) -> None:
        """Rewrite the head. It lies within one sector, which a disk writes whole or not at all.

        It need not be flushed: a power cut may bring back the old head, which is still true.
        """
        self._file.seek(0)
        _write(self._file, _head(end))
        self._end = end


def _head(end: int) -> bytes:
    return _SIGNATURE + _NUMBER.pack(end, zlib.crc32(end.to_bytes(8, "little")))


def _label(record: bytes) -> bytes:
    return _NUMBER.pack(len(record), zlib.crc32(record))


def _write(file: BinaryIO, data: bytes) -> None:
    """Write all the data. A file without a buffer may take only part of it at a time."""
    left = memoryview(data)
    while left:
        left = left[file.write(left) :]


def _flush_folder(folder: Path) -> None:
    """Make a new file's name survive a power cut, where the system allows that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
