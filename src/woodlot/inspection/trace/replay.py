"""Each family's training loop, run again and watched between its rounds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.adaboost import AdaBoost
from woodlot.algorithms.boosting import Booster
from woodlot.algorithms.forest import Forest
from woodlot.algorithms.rounds import Round
from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.bagging.out_of_bag import out_of_bag_scores
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE
from woodlot.inspection.arguments import columns_in_use, copy_columns
from woodlot.inspection.evaluate.learning_curve import out_of_bag_voters
from woodlot.inspection.trace.regrowth import check_round
from woodlot.inspection.trace.results import Columns, TracedRound, TracedTree
from woodlot.inspection.trace.retraining import Retraining, Stretch
from woodlot.inspection.trace.splits.growth import Growths
from woodlot.inspection.trace.splits.searches import TreeSearches
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.nodes import Node, tree_nodes
from woodlot.model.ensemble import Model

State = TypeVar("State")


class Replay:
    """A tracer of some rounds on some rows. Both ascend from 0, and every row has some weight."""

    def __init__(
        self,
        model: Model,
        again: Retraining,
        growths: Growths,
        rounds: Sequence[int],
        rows: NDArray[np.int64],
    ) -> None:
        self.model, self._growths, self._rounds, self._rows = model, growths, rounds, rows
        self._data, encoded = again.data, again.encoded
        self._predictor = Predictor(model, again.data.n_threads)
        # A copy, since nodes are put in words later and the table may be the caller's memory.
        cells = copy_columns(model, encoded.table.take(rows), columns_in_use(model))
        self._table = Table(tuple(cells), len(rows))
        self._conditions = [
            Conditions(model, i, self._table) for i in range(len(model.fold_models))
        ]
        targets = encoded.targets.take(rows)
        self.known: dict[str, NDArray[Any]] = {
            "row": encoded.as_given(rows) + 1,
            "target": model.classes[targets.y.astype(int)] if model.classes.size else targets.y,
        }
        if targets.event is not None:
            self.known["event"] = targets.event > 0

    def forest(self, forest: Forest) -> Iterator[TracedRound]:
        settings, rows = forest.settings, self._rows
        recording = replace(settings, tree=replace(settings.tree, record_offers=True))
        forest = Forest(recording, forest.data)
        leaves = self._predictor.leaves(self._table)
        for index in self._rounds:
            [round_] = forest.grow([index])
            check_round(self.model, index, round_)
            n_rows = forest.data.n_training
            draws = forest.bootstrap.sample(index).counts() if settings.n_draws else np.ones(n_rows)
            columns = {
                "draws": draws[rows].astype(np.int64),
                "out_of_bag": draws[rows] == 0,
                "leaf": leaves[:, index].astype(np.int64) + 1,
                "prediction": self._answers(self._values(index, leaves[:, index])),
            }
            offered = round_.trees[0].offered
            root = tree_nodes(self.model, index, conditions=self._conditions[0], offered=offered)
            traced = self._round(index, root, {"n_out_of_bag": int(np.sum(draws == 0))}, columns)
            yield traced if settings.n_draws else replace(traced, _unsaid=("draws", "out_of_bag"))

    def out_of_bag(self, forest: Forest) -> Columns:
        if not forest.settings.n_draws:
            return {}
        model, rows, data = self.model, self._rows, forest.data
        scores = out_of_bag_scores(model, forest.bootstrap, data, rows)
        voters = out_of_bag_voters(forest, model.n_rounds, rows)
        columns = {**self.known, "n_trees": voters.sum(axis=0)}
        if not model.task.has_classes:
            return columns | {"prediction": scores[:, 0]}
        leaves = self._predictor.leaves(self._table).T
        votes = np.array([self._values(*pair).argmax(axis=1) for pair in enumerate(leaves)])
        for k, label in enumerate(model.classes):
            columns[f"votes for {label}"] = (voters & (votes == k)).sum(axis=0)
            if not forest.settings.hard_votes:
                columns[f"p({label})"] = scores[:, k]
        answers = np.fromiter(self._answers(scores).tolist(), object)
        return columns | {"prediction": np.where(voters.any(axis=0), answers, np.array(None))}

    def adaboost(self, adaboost: AdaBoost) -> Iterator[TracedRound]:
        state, rows, of_classes = adaboost.state, self._rows, self.model.task.has_classes
        for index, round_, weights in self._watch(adaboost.rounds(), state.weights):
            say, losses, leaves = round_.weight, state.losses()[rows], state.leaves()
            draws = state.draws().astype(np.int64)
            columns: dict[str, NDArray[Any]] = {"weight": weights[rows]}
            if adaboost.settings.resample:
                columns["draws"] = draws[rows]
            columns["leaf"] = leaves[rows].astype(np.int64) + 1
            columns["prediction"] = self._answers(self._values(index, leaves[rows]))
            # The core keeps only ratios, so the step before scaling is spelt out here.
            if of_classes:
                columns["wrong"] = losses > 0
                exponents = say * (2 * losses - 1) * (draws[rows] > 0)
                ties = self._ties(leaves, draws if adaboost.settings.resample else weights)
            else:
                columns["loss"] = losses
                exponents, ties = -2 * say * (1 - losses), set()
            with np.errstate(over="ignore"):
                columns["unscaled_weight"] = weights[rows] * np.exp(exponents)
            columns["new_weight"] = state.weights()[rows]
            root = tree_nodes(self.model, index, conditions=self._conditions[0], ties=ties)
            yield self._round(index, root, {"error": round_.train_loss, "say": say}, columns)

    def boosting(self, stretch: Stretch) -> Iterator[TracedRound]:
        """Trace the chosen rounds of a stretch, with its candidate's scores and losses."""
        if not any(index in stretch.rounds for index in self._rounds):
            return
        model, step, (booster, loop) = self.model, self.model.trees_per_round, stretch.start()
        folds = range(len(model.fold_models))

        def before() -> list[tuple[NDArray[Any], NDArray[Any]]]:
            booster.gradients.compute(booster.backend, booster.n_rounds)
            return [
                (self._chosen(booster.backend.scores(i)), self._residuals(booster, i))
                for i in folds
            ]

        for index, round_, states in self._watch(loop, before, stretch):
            parts = [self._of_fold_model(booster, index, i, *states[i]) for i in folds]
            trees = tuple(
                TracedTree(
                    i + 1,
                    model.classes[k] if step > 1 and self._data.n_classes else None,
                    tree_nodes(model, index * step + k, i, conditions=self._conditions[i]),
                    self._searches(index * step + k, i),
                )
                for i in folds
                for k in range(step)
            )
            figures = {
                "learning_rate": round_.weight,
                "loss": round_.train_loss,
                "held_out_loss": round_.validation_loss,
            }
            columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            name = None
            if stretch.candidate and len(model.candidates) > 1:
                figures["weight"], name = stretch.share, stretch.candidate.name
            yield TracedRound(index + 1, trees, figures, columns, model, name)

    def _of_fold_model(
        self, booster: Booster, index: int, fold: int, scores: Floats, residuals: Floats
    ) -> Columns:
        """Return one fold model's columns, with a line for each row and raw score."""
        model, rows, step = self.model, self._rows, self.model.trees_per_round
        leaves = [
            booster.backend.leaves(fold * step + k)[rows].astype(np.int64) for k in range(step)
        ]
        gamma = [self._values(index * step + k, leaf, fold) for k, leaf in enumerate(leaves)]
        new_scores = self._chosen(booster.backend.scores(fold))
        columns: dict[str, Any] = {"fold_model": fold + 1} if len(model.fold_models) > 1 else {}
        columns |= {name: known.reshape(len(rows), -1) for name, known in self.known.items()}
        if model.link == "softmax":
            columns["class"] = model.classes
        if model.has_several_outputs:
            columns["output"] = np.array(model.output_names)
        settings = booster.settings
        if booster.validation.has_rows or settings.subsample < 1 or settings.refits_leaves:
            roles = self._roles(booster, fold)
            is_drawn = booster.backend.sampled(fold, booster.n_rounds - 1)[rows] > 0
            cases = [is_drawn, roles == TRAIN, roles == VALIDATE]
            names = np.select(cases, ["fitted", "not drawn", "held out"], "unused")
            columns["role"] = names[:, None]
        columns |= {
            "score": scores,
            "prediction": self._predictor.link(scores)[:, -model.n_outputs :],
            "residual": residuals,
            "leaf": np.column_stack(leaves) + 1,
            "gamma": np.hstack(gamma),
            "new_score": new_scores,
            "new_prediction": self._predictor.link(new_scores)[:, -model.n_outputs :],
        }
        return {name: np.broadcast_to(v, scores.shape).ravel() for name, v in columns.items()}

    def _residuals(self, booster: Booster, fold: int) -> Floats:
        """Return the unweighted residuals in the loss's unit, with NaN for rows not trained on."""
        residuals = self._chosen(booster.backend.residuals(fold))
        residuals /= booster.settings.objective.gradient_unit(self._data)
        if self._data.weights is not None:
            residuals /= self._data.weights[self._rows, None]
        residuals[self._roles(booster, fold) != TRAIN] = np.nan
        return residuals

    def _roles(self, booster: Booster, fold: int) -> NDArray[np.uint8]:
        if splits := booster.validation.splits:
            return splits[fold].row_roles[self._rows]
        return np.full(len(self._rows), TRAIN, np.uint8)

    def _chosen(self, by_row_and_output: Floats) -> Floats:
        return by_row_and_output.reshape(-1, self.model.n_outputs)[self._rows]

    def _watch(
        self, loop: Iterator[Round], read: Callable[[], State], stretch: Stretch | None = None
    ) -> Iterator[tuple[int, Round, State]]:
        """Yield each chosen round as it ends, with what `read` found before it began."""
        rounds = stretch.rounds if stretch else range(self.model.n_rounds)
        share = stretch.share if stretch else 1.0
        n_done = rounds.start
        for chosen in filter(rounds.__contains__, self._rounds):
            for index in range(n_done, chosen):
                check_round(self.model, index, next(loop, None), share)
            before = read()
            yield chosen, check_round(self.model, chosen, next(loop, None), share), before
            n_done = chosen + 1

    def _searches(self, tree: int, fold: int = 0) -> TreeSearches:
        return TreeSearches(self.model, self._growths, fold, tree, self._conditions[fold])

    def _values(self, tree: int, leaves: NDArray[Any], fold: int = 0) -> Floats:
        trees = self.model.fold_models[fold].trees
        return trees.values[trees.value_row[trees.leaves_of(tree)][leaves]]

    def _answers(self, values: Floats) -> NDArray[Any]:
        classes = self.model.classes
        return classes[values.argmax(axis=1)] if len(classes) else values[:, 0]

    def _ties(self, leaves: NDArray[np.uint32], weights: NDArray[Any]) -> set[int]:
        """Return the leaves in which the two heaviest classes weigh the same."""
        data = self._data
        totals = np.zeros((leaves.max() + 1, data.n_classes + 1))
        np.add.at(totals, (leaves, data.targets.y), weights)
        *_, second, first = np.sort(totals).T
        return set(np.flatnonzero(first - second <= 1e-12 * first).tolist())

    def _round(
        self, index: int, root: Node, figures: dict[str, float], columns: Columns
    ) -> TracedRound:
        trees = (TracedTree(1, None, root, self._searches(index)),)
        return TracedRound(index + 1, trees, figures, {**self.known, **columns}, self.model)
