"""The progress bar."""

from __future__ import annotations

import math
from collections.abc import Iterable

from woodlot.algorithms.training import Round


def collect(rounds: Iterable[Round], most: int, verbose: bool) -> list[Round]:
    """Runs the rounds, with a bar on standard error if `verbose`."""
    if not verbose:
        return list(rounds)

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (
        "Training",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "{task.description}",
    )
    done: list[Round] = []
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=most)
        for round_ in rounds:
            done.append(round_)
            loss = round_.held_out_loss
            bar.update(
                task, advance=1, description="" if math.isnan(loss) else f"held-out loss {loss:.5g}"
            )
        bar.update(task, total=len(done))
    return done
