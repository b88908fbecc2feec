"""What runs after each round: the user's callbacks, and the progress bar."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from woodlot.algorithms.rounds import Progress, Round


@dataclass(frozen=True, slots=True)
class RoundResult:
    """What a callback is told. A figure that the fit does not have is NaN.

    Attributes
    ----------
    number
        The number of this round, or of a forest's tree, counted from 1. In a blend, the count goes
        on from one candidate to the next, and the other figures are those of the candidate.
    train_loss
        Boosting's mean loss on its training rows, or the total error of AdaBoost's latest tree.
    validation_loss
        Boosting's mean loss on its validation rows.
    validation_score
        The score that early stopping watches. More is better.
    """

    number: int
    train_loss: float
    validation_loss: float
    validation_score: float


Callback = Callable[[RoundResult], Any]


def checked_callbacks(callbacks: Any) -> list[Callback]:
    if callbacks is None:
        return []
    if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
        raise TypeError(f"callbacks must be a list of functions, not {callbacks!r:.80}.")
    return list(callbacks)


@contextmanager
def watching(numbers: range, callbacks: Sequence[Callback], verbose: bool) -> Iterator[Progress]:
    """Report a fit's rounds, which have at most these numbers from 0, to the callbacks and bar."""
    counter = count(numbers.start + 1)

    def on_round(round_: Round) -> bool:
        draw(round_)
        if not callbacks:
            return False
        figures = round_.train_loss, round_.validation_loss, round_.validation_score
        result = RoundResult(next(counter), *figures)
        answers = [callback(result) for callback in callbacks]
        return any(isinstance(answer, bool | np.bool_) and answer for answer in answers)

    with _progress_bar(len(numbers), verbose) as draw:
        yield Progress(on_round, only_watches=not callbacks)


@contextmanager
def _progress_bar(most: int, verbose: bool) -> Iterator[Callable[[Round], None]]:
    """Draw a bar on standard error. Each candidate of a blend has a line, of unknown length."""
    if not verbose:
        yield lambda round_: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    def end_line() -> None:
        bar.update(bar.task_ids[-1], total=bar.tasks[-1].completed)

    def draw(round_: Round) -> None:
        if round_.candidate and round_.candidate != bar.tasks[-1].description:
            if bar.tasks[-1].completed:
                end_line()
            else:
                bar.remove_task(bar.task_ids[-1])
            bar.add_task(round_.candidate, total=None, loss="")
        loss = round_.validation_loss
        text = "" if math.isnan(loss) else f"validation loss {loss:.5g}"
        bar.update(bar.task_ids[-1], advance=1, loss=text)

    columns = "{task.description}", BarColumn(None), MofNCompleteColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Bar(*columns, "{task.fields[loss]}", console=console, redirect_stdout=False) as bar:
        bar.add_task("Training", total=most, loss="")
        yield draw
        end_line()
