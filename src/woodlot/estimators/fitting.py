"""A fit on one machine, from the user's arguments to a model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from woodlot.arrays import Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.binning import learn_bins, widen_bins, without_useless_parts
from woodlot.backend.core_table import is_mostly_zero
from woodlot.backend.predictor import Predictor
from woodlot.data.reading.source import count_rows
from woodlot.data.schema import Schema, learn_and_encode
from woodlot.data.table import Table
from woodlot.data.text.words import join_words
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.heavy_rows import warn_of_heavy_row
from woodlot.dataset.targets import (
    FitArguments,
    TargetReader,
    Targets,
    check_target_size,
    check_width,
)
from woodlot.estimators.oob_score import with_oob_score
from woodlot.estimators.settings.cv import given_splits
from woodlot.estimators.settings.parameters import Params
from woodlot.estimators.warm_start import model_to_continue
from woodlot.finishing.finishing import finish
from woodlot.model.ensemble import Model
from woodlot.tasks import Task
from woodlot.training.callbacks import Callback, run_rounds
from woodlot.training.plan import OutOfSample, Plan, Shape, Training, ValidatedTraining, WarmStart


@dataclass(frozen=True, eq=False)
class FitSettings:
    """All that a fit needs from an estimator."""

    task: Task
    takes_several_targets: bool
    params: Params
    """Checked copies, which `plan` resolves in place."""
    plan: Callable[[Params, Shape], Plan]
    n_threads: int
    earlier: tuple[Model, Params] | None
    """For a warm start, the fitted model and its parameters."""
    again: Model | None = None
    """The model that a trace grows again, whose schema and features are then taken as they are."""

    def reader(self, class_weight: Any = None) -> TargetReader:
        return TargetReader(self.task, None, class_weight, takes_several=self.takes_several_targets)


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """The rows of positive weight."""

    schema: Schema
    table: Table
    targets: Targets
    rows: Rows | None
    """Their positions among the rows given, if any were dropped."""
    n_given: int

    def as_given(self, rows: Rows) -> Rows:
        return rows if self.rows is None else self.rows[rows]


@dataclass(frozen=True, eq=False)
class Fitting:
    """A fit that is ready for its first round."""

    params: Params
    plan: Plan
    encoded: EncodedRows
    training: Training
    n_earlier_rounds: int

    def run(self, callbacks: Sequence[Callback] = ()) -> Model:
        params, training = self.params, self.training
        numbers = range(self.n_earlier_rounds + 1, self.plan.n_rounds + 1)
        rounds = run_rounds(training.rounds(), numbers, callbacks, params["verbose"])
        model = finish(training, rounds, self.plan.seed)
        if choice := params.get("oob_score"):
            model = with_oob_score(model, self.out_of_sample(model), self.encoded.n_given, choice)
        if params.get("warm_start"):
            model = replace(model, bins=training.data.matrix.bins)
        return model

    def out_of_sample(self, model: Model) -> OutOfSample | None:
        """After `run`, of a fit without a validation set. Its rows count as they were given."""
        return self._as_given(self.training.out_of_sample(model))

    def beside_copies(self, model: Model) -> OutOfSample | None:
        """After `out_of_sample`, return the rows' scores from trees that saw their copies."""
        if not isinstance(self.training, ValidatedTraining):
            return None
        return self._as_given(self.training.beside_copies(model))

    def _as_given(self, found: OutOfSample | None) -> OutOfSample | None:
        return found and replace(found, rows=self.encoded.as_given(found.rows))


def prepare(
    settings: FitSettings, given: FitArguments, validation: FitArguments | None = None
) -> Fitting:
    params, n_threads = settings.params, settings.n_threads
    parts = _read(settings, given, validation)
    first = parts[0]
    splits = None if params.get("cv") is None else given_splits(params["cv"], given, first.rows)
    shape = Shape.of(
        first.schema,
        len(first.targets),
        first.targets,
        has_validation=bool(validation),
        given_splits=splits,
    )
    plan = settings.plan(params, shape)
    earlier = settings.earlier and model_to_continue(*settings.earlier, params, given)
    data = Dataset.of(
        _bin(plan, parts, earlier, settings.again, n_threads),
        first.targets,
        n_threads,
        class_weight=params.get("class_weight"),
        validation=parts[1].targets if validation else None,
        texts=join_words([part.table.all_words() for part in parts]),
    )
    training = plan.start(data, _warm_start(earlier, parts, n_threads) if earlier else None)
    return Fitting(params, plan, first, training, earlier.n_rounds if earlier else 0)


def _read(
    settings: FitSettings, given: FitArguments, validation: FitArguments | None
) -> list[EncodedRows]:
    """The training rows, and then any for validation."""
    params, class_weight = settings.params, settings.params.get("class_weight")
    reader, schema = (
        settings.reader(class_weight),
        settings.again.schema if settings.again else None,
    )
    if settings.earlier:
        reader, schema = (
            TargetReader.like(settings.earlier[0], class_weight),
            settings.earlier[0].schema,
        )
    first = _encode(given, reader, schema, params)
    if settings.earlier:
        check_width(first.targets, len(settings.earlier[0].prior))
    warn_of_heavy_row(first.targets, first.rows)
    if validation is None:
        return [first]
    reader = TargetReader.like(first.targets, class_weight)
    try:
        second = _encode(validation, reader, first.schema, params, "_val")
        check_width(second.targets, first.targets.n_raw_scores)
    except ValueError as error:
        raise ValueError(f"In the validation set: {error}") from None
    return [first, second]


def _encode(
    given: FitArguments,
    reader: TargetReader,
    schema: Schema | None,
    params: Params,
    suffix: str = "",
) -> EncodedRows:
    """The schema is learnt, unless it is given."""
    n_rows = count_rows(given.X)
    if not n_rows:
        raise ValueError(f"X{suffix} has no rows (0 samples), so there is nothing to learn from.")
    targets, rows = reader.read(given, suffix)
    if schema is None:
        schema, table = learn_and_encode(
            given.features,
            params["categorical_features"],
            rows,
            params["text_features"],
            targets.for_schema,
        )
    else:
        table = schema.encode(given.features)
    check_target_size(targets.y)
    return EncodedRows(schema, table if rows is None else table.take(rows), targets, rows, n_rows)


def _bin(
    plan: Plan,
    parts: Sequence[EncodedRows],
    earlier: Model | None,
    again: Model | None,
    n_threads: int,
) -> BinMatrix:
    schema, tables = parts[0].schema, [part.table for part in parts]
    if known := earlier or again:
        features = tuple(f for f in known.fold_models[0].features if not f.is_encoding)
    else:
        features = plan.features(schema)
    if earlier and earlier.bins:
        bins, others = earlier.bins, tables
    else:
        bins, others = learn_bins(tables[0], features, schema, plan.max_bins, n_threads), tables[1:]
    if not known:
        features, bins = without_useless_parts(features, bins)
    for table in others:
        bins = widen_bins(bins, table, features, schema, n_threads)

    n_rows, first_row = sum(table.n_rows for table in tables), 0
    matrix = BinMatrix(schema, features, bins, n_rows, sparse=is_mostly_zero(tables[0]))
    for table in tables:
        matrix.fill(table, first_row, n_threads)
        first_row += table.n_rows
    return matrix


def _warm_start(earlier: Model, parts: Sequence[EncodedRows], n_threads: int) -> WarmStart:
    if earlier.family != "boosting":
        return WarmStart(earlier, None)
    predictor = Predictor(earlier, n_threads)
    return WarmStart(earlier, np.concatenate([predictor.scores(part.table) for part in parts]))
