"""The model file's container: a zip of one JSON document and some .npy arrays."""

import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from woodlot.model.atomic import replacing
from woodlot.model.sparse_arrays import (
    MAX_SPARSITY,
    NONZERO,
    Arrays,
    with_dense_tables,
    with_sparse_tables,
)

FORMAT = "woodlot"
VERSION = 3

MAX_UNPACKED_BYTES = 256 << 30
FREE_BYTES = 16 << 20
MAX_EXPANSION = 32
"""Beyond `FREE_BYTES`, a file unpacks to at most this many times its own size."""

_DOCUMENT = "woodlot.json"
_CHUNK = 1 << 20
_NPY_MAGIC = b"\x93NUMPY\x01\x00"
# NumPy's own reader evaluates the header, and allocates whatever that declares.
_NPY_HEADER = re.compile(
    rb"\{'descr': '(<[fiu][248]|\|[iu]1)', 'fortran_order': False, "
    rb"'shape': \((\d{1,12}),(?: (\d{1,12}))?\), \} *\n"
)

PathOrBuffer = str | os.PathLike[str] | BytesIO
"""A model file's path, or a buffer for the bytes that a pickle holds."""


class Damage(ValueError):
    """A fault in a file's contents. The message is a clause that says what is wrong."""


def write_archive(target: PathOrBuffer, document: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a model file. The same contents always give the same bytes."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, allow_nan=False)
    entries = {_DOCUMENT: (b"", memoryview(text.encode()))}
    entries |= {
        f"{name}.npy": _npy_parts(array) for name, array in with_sparse_tables(arrays).items()
    }
    sizes = {name: len(header) + len(body) for name, (header, body) in entries.items()}
    n_bytes = max(sum(sizes.values()), sum(array.nbytes for array in arrays.values()))
    if n_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"The model takes {n_bytes:,} bytes; the limit for a model file is "
            f"{MAX_UNPACKED_BYTES:,}. Use fewer or smaller trees."
        )
    # A sparse table's cells keep their size, so that the file's own size bounds the table's.
    deflated = {
        name
        for name, (header, body) in entries.items()
        if not name.endswith(f"{NONZERO}.npy") and _repays_deflating(header, body)
    }
    if sum(sizes.values()) > _most_unpacked(sum(sizes[name] for name in sizes.keys() - deflated)):
        deflated = set()

    opened = (
        nullcontext(target) if isinstance(target, BytesIO) else replacing(target, is_model=True)
    )
    with opened as file, zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        for name, (header, body) in entries.items():
            # An entry that is opened by name has the archive's compression and a fixed date.
            archive.compression = zipfile.ZIP_DEFLATED if name in deflated else zipfile.ZIP_STORED
            with archive.open(name, "w", force_zip64=sizes[name] > 1 << 30) as entry:
                entry.write(header)
                for start in range(0, len(body), _CHUNK):
                    entry.write(body[start : start + _CHUNK])


@contextmanager
def reading_archive(source: PathOrBuffer) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield a model file's document and arrays.

    If the `with` block raises `Damage`, that becomes an error that names the file.
    """
    name = "in this pickle" if isinstance(source, BytesIO) else repr(os.fspath(source))
    try:
        with source if isinstance(source, BytesIO) else open(source, "rb") as file:
            contents = _read(file if file.seekable() else BytesIO(file.read()), name)
        yield contents
    except Damage as error:
        raise ValueError(f"The model file {name} is damaged: {error}.") from None


def _most_unpacked(file_size: int) -> int:
    return min(FREE_BYTES + MAX_EXPANSION * file_size, MAX_UNPACKED_BYTES)


def _repays_deflating(header: bytes, body: memoryview) -> bool:
    """Tell whether these bytes are worth deflating. It is slow on data that hardly shrinks."""
    sample = body[: 1 << 16]
    # Narrow integers have few bytes to go through, so a smaller saving is enough.
    least_ratio = 1.25 if re.search(rb"[iu][12]'", header) else 3
    return least_ratio * len(zlib.compress(sample, 1)) < len(sample)


def _npy_parts(array: NDArray[Any]) -> tuple[bytes, memoryview]:
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    text = f"{{'descr': '{array.dtype.str}', 'fortran_order': False, 'shape': {array.shape}, }}"
    header = f"{text:117}\n".encode()
    body = array.reshape(-1).view(np.uint8).data
    return _NPY_MAGIC + len(header).to_bytes(2, "little") + header, body


def _read(file: BinaryIO, name: str) -> tuple[dict[str, Any], Arrays]:
    foreign = ValueError(
        f"The file {name} is not a Woodlot model file. For LightGBM's or XGBoost's, use "
        "woodlot.import_model."
    )
    if file.read(4) != b"PK\x03\x04":
        raise foreign
    size = file.seek(0, os.SEEK_END)
    with _unzipping():
        archive = zipfile.ZipFile(file)
    if _DOCUMENT not in archive.namelist():
        raise foreign
    _check_entries(archive.infolist(), size, name)
    document = _read_document(archive)
    if document.pop("format", None) != FORMAT:
        raise foreign
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise Damage("it has no format version")
    if version > VERSION:
        raise ValueError(
            f"The model file {name} has format version {version}, but this release of Woodlot "
            f"reads up to version {VERSION}. Upgrade Woodlot."
        )
    entries = (entry for entry in archive.infolist() if entry.filename.endswith(".npy"))
    with _unzipping():
        stored = {e.filename.removesuffix(".npy"): _read_array(archive, e) for e in entries}
    try:
        return document, with_dense_tables(stored, min(MAX_SPARSITY * size, MAX_UNPACKED_BYTES))
    except ValueError as error:
        raise Damage(str(error)) from None


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise Damage("it has been cut short or altered") from error


def _check_entries(entries: list[zipfile.ZipInfo], size: int, name: str) -> None:
    if len({entry.filename for entry in entries}) < len(entries):
        raise Damage("two of its entries have the same name")
    for entry in entries:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damage("an entry is neither stored nor deflated")
        if not 0 <= entry.header_offset <= size - entry.compress_size:
            raise Damage("it has been cut short or altered")
    unpacked = sum(entry.file_size for entry in entries)
    if unpacked > _most_unpacked(size):
        raise ValueError(
            f"The model file {name} would unpack to {unpacked:,} bytes; the limit for a file of "
            f"its size is {_most_unpacked(size):,}."
        )


def _read_document(archive: zipfile.ZipFile) -> dict[str, Any]:
    with _unzipping(), archive.open(_DOCUMENT) as entry:
        # Without a size, zipfile would inflate beyond the one that the entry declares.
        text = entry.read(archive.getinfo(_DOCUMENT).file_size + 1)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise Damage(f"{_DOCUMENT} is not a JSON object")
    return document


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(info) as entry:
        magic = entry.read(len(_NPY_MAGIC))
        header = _NPY_HEADER.fullmatch(entry.read(int.from_bytes(entry.read(2), "little")))
        if magic != _NPY_MAGIC or header is None:
            raise Damage(f"{info.filename!r:.80} is not an array of numbers")
        dtype = np.dtype(header[1].decode())
        shape = tuple(int(length) for length in header.groups()[1:] if length)
        n_bytes = math.prod(shape) * dtype.itemsize
        if n_bytes != info.file_size - entry.tell():
            raise Damage(f"{info.filename!r:.80} does not hold as much as its shape says")
        array = np.empty(n_bytes // dtype.itemsize, dtype)
        for start in range(0, n_bytes, _CHUNK):
            chunk = np.frombuffer(entry.read(_CHUNK), np.uint8)
            if len(chunk) != min(_CHUNK, n_bytes - start):
                raise EOFError
            array.view(np.uint8)[start : start + _CHUNK] = chunk
    array = array.reshape(shape).astype(dtype.newbyteorder("="), copy=False)
    array.flags.writeable = False
    return array
