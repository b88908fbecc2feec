"""The one way to train a model, for the estimators, the command line and a cluster alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from woodlot.algorithms.rounds import Progress, WarmStart
from woodlot.arrays import Floats, Rows
from woodlot.backend.binning import without_useless_parts
from woodlot.backend.core_table import is_sparse
from woodlot.backend.cuda.cards import Device, open_device
from woodlot.backend.threads import count_threads
from woodlot.callbacks import Callback, watching
from woodlot.checkpoints.checkpoint import Checkpoint
from woodlot.checkpoints.identity import digests_of, settings_of
from woodlot.config.config import Config, Plan
from woodlot.config.warm_start import EarlierFit
from woodlot.data.features import Feature
from woodlot.data.warning import warn
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.building import Binning, build_dataset, learn_bins
from woodlot.dataset.dataset import Dataset, given_positions
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.pieces import EncodedRows, Piece, Pieces, R, T
from woodlot.dataset.survey import Reading, survey
from woodlot.dataset.target_reader import TargetReader
from woodlot.finishing.contamination import flag_share
from woodlot.finishing.oob_score import with_oob_score
from woodlot.finishing.summary import with_summary
from woodlot.model.ensemble import Model
from woodlot.model.updates import lacking_features, open_columns, with_features
from woodlot.tuning.method import Trained
from woodlot.tuning.warm_start import warm_start


@dataclass(frozen=True, eq=False)
class FitResult:
    """A finished model, whose `measures` hold each round's losses, and what else a fit learnt.

    Rows are numbered by their positions among all the rows that were given.
    """

    model: Model
    resolved: Mapping[str, Any]
    """The configuration's values, with those that depend on the table filled in."""
    warnings: Sequence[str]
    out_of_sample: OutOfSample | None
    """Out-of-bag or out-of-fold scores, if they were asked for and the training has any."""
    beside_copies: OutOfSample | None
    """Where rows may be copies, the scores from trees that saw a row's copies but not the row."""
    trained: Trained | None
    """The training's state, which does not come back from a cluster. A GPU's part of it is gone."""
    out_of_fold: tuple[Rows, Floats] | None = None
    """The rows that a boosted model on one machine held out, and their raw scores."""
    n_given: int = 0
    """The number of rows that were given, with those of weight 0."""
    rows_changed: bool = False
    """True if the table was a query whose rows, or their order, changed between its runs."""


def fit(
    config: Config,
    workers: Workers,
    callbacks: Sequence[Callback] = (),
    earlier: EarlierFit | None = None,
    n_out_of_sample: int | None = 0,
    checkpoint: Checkpoint | None = None,
) -> FitResult:
    """Train a model, and score up to `n_out_of_sample` rows that it held out, or all for None."""
    if checkpoint:
        checkpoint.check_settings(settings_of(config))
    with open_device(config.device) as device:
        job = prepare(config, workers, earlier)
        job = replace(job, n_out_of_sample=n_out_of_sample, device=device, checkpoint=checkpoint)
        numbers = range(job.earlier.n_rounds if job.earlier else 0, job.plan.method.n_rounds)
        with watching(numbers, callbacks, bool(config.verbose)) as progress:
            result = workers.run(job, progress)
        if result.trained:
            result = replace(result, out_of_fold=result.trained.out_of_fold(result.model))
    for message in result.warnings:
        warn(message)
    model, n_given = result.model, job.binning.survey.n_given
    if config.oob_score:
        # This needs every row's score in one place, so it cannot be left to the workers.
        model = with_oob_score(model, result.out_of_sample, n_given, config.oob_score)
    whole = job.binning.survey.whole or job.binning.survey
    if job.binning.survey.whole:
        model = replace(model, n_rows=whole.shape.n_rows)
    if config.contamination != "auto":
        # This scores every row by its own values, which only the pieces have.
        model = flag_share(model, workers, whole, config.contamination)
    return replace(result, model=model, resolved=vars(job.plan.config), n_given=n_given)


def prepare(
    config: Config, workers: Workers, earlier: EarlierFit | None = None, again: Model | None = None
) -> Job:
    """Survey the table, resolve the configuration against its shape, and choose the bins.

    A model that is added to, or that a trace grows `again`, keeps its columns and its features.
    Its trees hold real thresholds, so the bins need only suit this table. One that is added to also
    gains the features that only this table can give.
    """
    if earlier:
        n_rounds, n_folds = earlier.model.n_rounds, len(earlier.model.fold_models)
        config = replace(config, n_fitted_rounds=n_rounds, n_fitted_folds=n_folds)
    known, class_weight = earlier.model if earlier else again, config.class_weight
    reader = TargetReader(
        config.task, None, class_weight, takes_several=config.takes_several_targets
    )
    reading = Reading(
        TargetReader.like(earlier.model, class_weight) if earlier else reader,
        config.categorical_features,
        config.text_features,
        config.cv,
        known.schema if known else None,
        workers.count_threads(config.n_jobs),
        open_columns(earlier.model) if earlier else frozenset(),
        fills_empty_columns=earlier is not None,
        treated=config.treated,
    )
    table = survey(workers, reading)
    plan = config.resolve(table.shape)
    if config.trend and (time := table.shape.row_arguments["time"]) is not None:
        table = table.timed_by(time)
    start = earlier.continued_by(plan, table.shape) if earlier else None
    if plan.most_rows:
        table = table.sampled(plan.most_rows)

    n_threads, features = reading.n_threads, plan.features
    if earlier and start and (lacking := lacking_features(earlier.model, features)):
        # A date's own bins give its span, which decides on its parts.
        dates = {f.column for f in lacking if f.is_derived and f.lookup is None}
        tried = (*lacking, *(Feature(j, "number") for j in sorted(dates)))
        bins = learn_bins(workers, table, tried, plan.config.max_bins, n_threads)
        if added := [f for f in without_useless_parts(tried, bins)[0] if f in lacking]:
            known = start = with_features(start, added)
    if known:
        features = tuple(f for f in known.fold_models[0].features if not f.is_encoding)
    bins = learn_bins(workers, table, features, plan.config.max_bins, n_threads)
    binning = Binning(
        table, *((features, bins) if known else without_useless_parts(features, bins))
    )
    if table.validation:
        binning = binning.widened(table.validation, n_threads)
    return Job(plan, binning, start)


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs besides its rows."""

    plan: Plan[Any]
    binning: Binning
    earlier: Model | None
    """The model that a warm start adds to."""
    n_out_of_sample: int | None = 0
    device: Device | None = None
    checkpoint: Checkpoint | None = None

    def run(self, data: Dataset, progress: Progress, start: WarmStart | None = None) -> FitResult:
        """Train and finish the model. Every worker runs this on its own rows."""
        if self.checkpoint:
            digests = digests_of(self.plan, self.binning.survey.shape, data, start)
            progress.resume(self.checkpoint.resume(digests), self.checkpoint)
        trained = self.plan.method.train(data, progress, start)
        model = trained.model
        for finish in self.plan.finishers:
            model = finish(model, trained)
        model = with_summary(model, data, self.earlier)

        size, unseen, beside_copies = self.n_out_of_sample, None, None
        if size != 0 or self.plan.config.oob_score:
            unseen = trained.out_of_sample(model, None if self.plan.config.oob_score else size)
        if size != 0 and unseen:
            beside_copies = trained.beside_copies(model, size)
        unseen, beside_copies = (
            scored and replace(scored, rows=given_positions(data.origins, scored.rows))
            for scored in (unseen, beside_copies)
        )
        return FitResult(model, {}, trained.warnings, unseen, beside_copies, trained)


class Workers(Pieces, Protocol):
    """Whoever holds a table's pieces and trains on them: this machine, or a cluster."""

    def count_threads(self, n_jobs: int | None) -> int:
        """Return how many threads a task on one piece may use."""

    def run(self, job: Job, progress: Progress) -> FitResult:
        """Build the dataset and run the job on it."""


class OneMachine:
    """The workers of a fit in this process, on pieces that are in memory.

    Unless it `keeps_pieces`, it lets go of its copies of the table before training, and so can
    serve only one fit.
    """

    count_threads = staticmethod(count_threads)

    def __init__(
        self,
        *pieces: FitArguments,
        validation: FitArguments | None = None,
        keeps_pieces: bool = True,
    ) -> None:
        self._keeps_pieces = keeps_pieces
        self._pieces = [Piece(given) for given in pieces]
        self.validation = Piece(validation, "_val") if validation else None
        self.encoded: list[EncodedRows] = []
        """The pieces that have rows, as numbers, once a dataset has been built."""

    def __len__(self) -> int:
        return len(self._pieces)

    def map(self, tasks: Mapping[int, Callable[[Piece], T]], combine: Callable[[list[T]], R]) -> R:
        return combine([task(self._pieces[number]) for number, task in tasks.items()])

    def dataset(self, job: Job) -> Dataset:
        table = job.binning.survey
        self.encoded = [table.encode(at, self._pieces[i]) for i, at in table.places.items()]
        if job.device and any(is_sparse(part.table) for part in self.encoded):
            raise ValueError(
                "A sparse matrix cannot train on a GPU. Make it dense, or train on the CPU."
            )
        data = build_dataset(job.binning, self.encoded, count_threads(job.plan.config.n_jobs))
        return replace(data, device=job.device)

    def run(self, job: Job, progress: Progress) -> FitResult:
        data, start = self.dataset(job), None
        if job.earlier:
            parts = filter(None, [*self.encoded, job.binning.survey.validation])
            start = warm_start(job.earlier, data, (part.table for part in parts))
        if not self._keeps_pieces and job.plan.config.contamination == "auto":
            self._pieces, self.encoded = [], []
        return job.run(data, progress, start)
