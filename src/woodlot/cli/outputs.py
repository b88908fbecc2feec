"""Checking that a result can be written, before any time is spent on it."""

import glob
import os
import sys
import tempfile
from pathlib import Path

import click

_TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".xlsx", ".arff", ".libsvm", ".svm", ".jsonl")


def checked_output(out: str, *inputs: str | None) -> Path:
    """Return the path to write, and refuse one of the inputs, which may be patterns or "-"."""
    if out in ("", "-"):
        raise click.UsageError("This cannot go to standard output. Name a file to write.")
    path = Path(out).expanduser()
    if path.is_dir() or out.endswith((os.sep, "/")):
        raise click.UsageError(f"{out} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        return path
    if path.exists() and any(_is_read(path, name) for name in inputs if name):
        raise click.UsageError(f"{out} is an input, and would be overwritten. Name another file.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise click.UsageError(f"Cannot write {out}: there is no folder {folder}.")
    if path.exists() and not os.access(path, os.W_OK):
        raise click.UsageError(f"Cannot write {out}: it is read-only.")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise click.UsageError(f"Cannot write {out}: {error.strerror}.") from None
    return path


def checked_result_output(out: str, *inputs: str | None) -> Path:
    """Return the path to write predictions or a report to, and refuse a model file."""
    from woodlot.model.atomic import refuse_model_path

    path = checked_output(out, *inputs)
    refuse_model_path(path)
    return path


def checked_model_output(out: str, *inputs: str | None) -> Path:
    path = checked_output(out, *inputs)
    if path.suffix.lower() in _TABLE_ENDINGS:
        raise click.UsageError(
            f"--out names the model file, but {out} is a table's name. Use "
            f"{path.stem}.woodlot; woodlot predict then writes the predictions."
        )
    return path


def checked_checkpoint(checkpoint: str, data: str, model: Path | None) -> Path:
    path = checked_result_output(checkpoint, data)
    if model and path.resolve() == model.resolve():
        raise click.UsageError("--checkpoint and --out name the same file. Name another for one.")
    return path


def _is_read(path: Path, name: str) -> bool:
    if name == "-":
        try:
            return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
        except OSError:
            return False
    source = Path(name).expanduser()
    if source.is_dir():
        return path.resolve().is_relative_to(source.resolve()) and path.suffix == ".parquet"
    return any(map(path.samefile, [source] if source.exists() else glob.glob(str(source))))
