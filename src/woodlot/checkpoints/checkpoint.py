"""A fit's checkpoint: which fit it belongs to, and the rounds that the fit has grown."""

from __future__ import annotations

import errno
import json
import os
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from math import isnan
from pathlib import Path
from typing import Any

from woodlot import __version__
from woodlot.algorithms.rounds import Round
from woodlot.checkpoints.identity import Facts
from woodlot.checkpoints.record_file import RecordFile
from woodlot.checkpoints.round_records import Figures, figures_of, from_record, to_records
from woodlot.data.warning import warn
from woodlot.model.atomic import refuse_model_path

SECONDS_BETWEEN_WRITES = 1.0


@contextmanager
def open_checkpoint(path: Any) -> Iterator[Checkpoint | None]:
    """Yield the checkpoint at a path, or None for no path. It is brought up to date at the end."""
    if path is None:
        yield None
        return
    with closing(Checkpoint(_checked_path(path))) as checkpoint:
        yield checkpoint


class Checkpoint:
    """Keeps a fit's rounds in a file. A thread writes them, so that the fit does not wait.

    The first record says which fit the file belongs to. Nothing is written to an existing file
    before `check_settings` and `resume` have found that this is the same fit.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = RecordFile(path) if Path(path).exists() else None
        self._settings: Facts = {}
        self._expected: defaultdict[str, deque[Figures]] = defaultdict(deque)
        """The figures of each run's rounds that are in the file, but have not yet been repeated."""
        self._unwritten: list[Round] = []
        self._can_write = False
        self._failure: Exception | None = None
        self._writing, self._ended = threading.Lock(), threading.Event()
        self._has_writer = False

    def seed_or(self, seed: int) -> int:
        """Return the seed of the fit that is in the file, or this seed if there is none."""
        identity = self._identity()
        return identity["seed"] if identity else seed

    def check_settings(self, settings: Facts) -> None:
        """Refuse a file from another release or from other settings."""
        self._settings = settings
        if not (identity := self._identity()):
            return
        if identity["version"] != __version__:
            raise self._refusal(f"it is from Woodlot {identity['version']}, not {__version__}")
        before = identity["settings"]
        if changes := [
            f"{name} was {before[name]:.80}, and is now {now:.80}"
            for name, now in settings.items()
            if before.get(name, now) != now
        ]:
            raise self._refusal(f"it has other settings: {'; '.join(changes[:5])}")

    def resume(self, digests: Facts) -> list[Round]:
        """Refuse a file from other data. Return its rounds, and begin to keep the later ones."""
        seed = int(self._settings["random_state"])
        facts = {"version": __version__, "seed": seed, "settings": self._settings, "data": digests}
        record = json.dumps(facts).encode()
        file = self._file = self._file or RecordFile.create(self._path, record)
        if not self._identity():
            file.append([record])
        # Another fit may have made the file since this one first looked.
        self.check_settings(self._settings)
        before = self._identity()["data"]
        if changed := [name for name, digest in digests.items() if before.get(name) != digest]:
            raise self._refusal(f"it was made with a difference in {', and in '.join(changed)}")

        rounds = [
            round_ for kept in islice(file.records(), 1, None) for round_ in from_record(kept)
        ]
        for round_ in rounds:
            self._expected[round_.candidate].append(figures_of(round_))
        self._can_write = True
        with suppress(RuntimeError):  # The system allows no more threads.
            threading.Thread(target=self._write_often, daemon=True).start()
            self._has_writer = True
        return rounds

    def keep(self, round_: Round) -> None:
        """Take a run's next round. One that is in the file must give the same figures again."""
        if expected := self._expected[round_.candidate]:
            pairs = zip(expected.popleft(), figures_of(round_), strict=True)
            if not all(old == new or (isnan(old) and isnan(new)) for old, new in pairs):
                with self._writing:
                    self._can_write = False
                raise self._refusal(
                    "its trees now get other scores, as from another function for scoring or loss"
                )
        else:
            self._unwritten.append(round_)
            if not self._has_writer:
                self._write()
        self._warn_of_failure()

    def flush(self) -> None:
        """Write the rounds that are waiting, and let go of their trees."""
        self._write()
        self._warn_of_failure()

    def close(self) -> None:
        self._ended.set()
        try:
            self.flush()
        finally:
            with self._writing:
                self._can_write = False
                if self._file:
                    self._file.close()

    def _identity(self) -> dict[str, Any]:
        """Return the file's first record, which is empty if there is none yet."""
        if not self._file:
            return {}
        with closing(self._file.records()) as records:
            return json.loads(next(records, b"{}"))

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path!r} is of another fit, since {reason}. It was left as it "
            "is. Delete it to start afresh, or name another file."
        )

    def _write_often(self) -> None:
        while not self._ended.wait(SECONDS_BETWEEN_WRITES):
            self._write()

    def _write(self) -> None:
        with self._writing:
            # After a write that fails or is interrupted, any later rounds would follow a gap.
            could_write, self._can_write = self._can_write, False
            rounds = self._unwritten.copy()
            del self._unwritten[: len(rounds)]
            try:
                if could_write and rounds and self._file:
                    self._file.append(to_records(rounds))
                self._can_write = could_write
            except (OSError, MemoryError) as error:
                self._failure = error

    def _warn_of_failure(self) -> None:
        if failure := self._failure:
            self._failure = None
            reason = getattr(failure, "strerror", None) or "There is not enough memory"
            warn(
                f"The checkpoint {self._path!r} cannot be written: {reason}. The fit goes on "
                "without it. The file keeps the rounds that it already has."
            )


def _checked_path(path: Any) -> str:
    """Refuse a path that cannot become a checkpoint, before any time is spent on the fit."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"checkpoint must be the path of a file, not {path!r:.80}.")
    name = os.fsdecode(path)
    if (Path(name).exists() and not Path(name).is_file()) or name.endswith(("/", os.sep)):
        raise ValueError(f"checkpoint must be the path of an ordinary file, but {name!r} is not.")
    refuse_model_path(name)
    if not Path(name).resolve().parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "There is no folder for the checkpoint", name)
    return name
