"""Turning text into UTF-8 with no byte-order mark, and with a line feed after each line."""

import codecs
import io
from collections import deque
from collections.abc import Iterator
from itertools import chain

from woodlot.io.tables.errors import Fix, TableError
from woodlot.io.tables.formats.large_text import LargeText


def as_utf8(data: bytes, source: str, encoding: str) -> bytes:
    _check_encoding(encoding)
    try:
        if encoding != "utf-8" or not data.isascii():
            data = data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        raise _not_decoded(source, encoding, data.count(b"\n", 0, error.start) + 1) from None
    _check_is_text(data[:4], source, encoding)
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    return data if data.endswith(b"\n") else data + b"\n"


def large_as_utf8(text: LargeText, source: str, encoding: str) -> LargeText:
    """Check the text, and copy it to a temporary file only if anything must change."""
    _check_encoding(encoding)
    blocks = _converted(text, source, encoding)
    if encoding != "utf-8" or text[:3] == codecs.BOM_UTF8 or text[-1:] != b"\n" or b"\r" in text:
        text = LargeText(blocks)
    elif not all(block.isascii() for block in text.blocks()):
        deque(blocks, maxlen=0)
    _check_is_text(text[:4], source, encoding)
    return text


def _converted(text: LargeText, source: str, encoding: str) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    n_lines, last = 0, ""
    for block in chain(text.blocks(), [b""]):
        try:
            decoded = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            line = n_lines + error.object.count(b"\n", 0, error.start) + 1
            raise _not_decoded(source, encoding, line) from None
        yield (decoded if last else decoded.removeprefix("\ufeff")).encode()
        n_lines, last = n_lines + block.count(b"\n"), decoded[-1:] or last
    yield b"" if last == "\n" else b"\n"


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise TableError(f"There is no text encoding called {encoding!r}.") from None


def _check_is_text(first_bytes: bytes, source: str, encoding: str) -> None:
    if b"\0" in first_bytes:
        fix = Fix("encoding", "utf-16-le", "if it is UTF-16")
        raise TableError(f"{source} is not {encoding} text, Parquet or xlsx.", fix)


def _not_decoded(source: str, encoding: str, line: int) -> TableError:
    return TableError(
        f"{source}, line {line}: the text is not {encoding}.",
        Fix("encoding", "cp1252", "for a Western Windows file"),
        Fix("encoding", "utf-16", "for a spreadsheet's Unicode text, or another encoding"),
    )
