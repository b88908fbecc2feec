"""A run of boosting, rewritten as one short tree for each of its terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from woodlot.algorithms.boosting import Booster
from woodlot.algorithms.rounds import Round
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.model.ensemble import FoldModel, Model
from woodlot.tuning.additive.merging import MergingPath
from woodlot.tuning.additive.polishing import about_the_average, with_round_cuts
from woodlot.tuning.additive.prices import choose_prices
from woodlot.tuning.additive.tables import TermTable, mean_table, plus_tables, tabulate
from woodlot.tuning.additive.term_trees import trees_of
from woodlot.tuning.run import Run


@dataclass(frozen=True, eq=False, kw_only=True)
class MergedRun(Run):
    """A run whose rounds are the terms, and which keeps one model: the mean of its fold models."""

    tables: Sequence[TermTable]
    tables_by_fold: Sequence[Sequence[TermTable]]

    @property
    def trees_per_round(self) -> int:
        return 1

    @property
    def kept_matrices(self) -> Sequence[BinMatrix]:
        return [self.booster.folds.data.matrix]

    def kept_fold_models(self) -> tuple[FoldModel, ...]:
        return (self._as_trees(self.tables),)

    def fold_model(self, fold: int) -> FoldModel:
        return self._as_trees(self.tables_by_fold[fold])

    def _as_trees(self, tables: Sequence[TermTable]) -> FoldModel:
        folds = self.booster.folds
        return FoldModel(folds.data.matrix.features, trees_of(tables), folds.base)


def merge(result: Run, model: Model, fewest_rows: int) -> MergedRun:
    """Merge the mean of the fold models, and then each of them, at the same prices.

    A fold model may not take the mean's cells, because its validation rows helped to choose those.
    The constant comes first, then the single features and then the pairs, each from the largest.
    """
    by_fold, n_kept = tabulate(result, model), result.booster.validation.n_kept
    constant, *means = map(mean_table, zip(*by_fold[:n_kept], strict=True))
    path_of = partial(MergingPath, fewest_rows=fewest_rows)
    paths = list(map(path_of, means))
    paths_by_fold = [list(map(path_of, tables[1:])) for tables in by_fold]
    prices = choose_prices(result, paths, paths_by_fold)
    merged = {k: table for k, path in enumerate(paths) if (table := path.at(prices[k]))}
    kept = sorted(merged, key=lambda k: (paths[k].n_features, -paths[k].size))
    dropped = [k for k in range(len(paths)) if k not in merged]

    def in_rounds(fold: int) -> list[list[TermTable]]:
        """Merge a fold model's tables. Any that the mean has dropped join the constant's round."""

        def of(terms: Sequence[int]) -> list[TermTable]:
            return list(filter(None, (paths_by_fold[fold][k].at(prices[k]) for k in terms)))

        return [[by_fold[fold][0], *of(dropped)], *(of([k]) for k in kept)]

    rounds_by_fold = list(map(in_rounds, range(len(by_fold))))
    booster, data = (
        Booster(result.booster.settings, result.booster.folds),
        result.booster.folds.data,
    )
    return MergedRun(
        booster,
        _add_in_turn(zip(*rounds_by_fold, strict=True), booster),
        tables=about_the_average(constant, [with_round_cuts(merged[k], data) for k in kept]),
        tables_by_fold=[list(chain(*rounds)) for rounds in rounds_by_fold],
    )


def _add_in_turn(rounds: Iterable[Sequence[Sequence[TermTable]]], booster: Booster) -> list[Round]:
    """Add each round's tables, by fold model, to a new booster. Measure the losses after each."""
    data, scores, measured = booster.folds.data, booster.folds.first_scores(), []
    for by_fold in rounds:
        scores = [plus_tables(*each, data) for each in zip(scores, by_fold, strict=True)]
        booster.backend.set_scores([(1.0, scores)])
        booster.n_rounds += 1
        score = booster.stopping_score(booster.n_rounds)
        measured.append(Round(booster.n_rounds - 1, (), 1.0, *booster.losses(), score))
    return measured
