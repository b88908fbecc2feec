"""Each family's own training loop, run again and watched between its rounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.adaboost import AdaBoostTraining
from woodlot.algorithms.boosting import BoostingTraining
from woodlot.algorithms.forest import ForestTraining
from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.bagging.out_of_bag import out_of_bag_scores
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE
from woodlot.estimators.fitting import Fitting
from woodlot.inspection.arguments import columns_in_use, copy_columns
from woodlot.inspection.evaluate.learning_curve import out_of_bag_voters
from woodlot.inspection.trace.regrowth import check_round
from woodlot.inspection.trace.results import Columns, TracedRound, TracedTree
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.nodes import Node, tree_nodes
from woodlot.model.ensemble import Model
from woodlot.training.plan import Round
from woodlot.tuning.blend import Part

State = TypeVar("State")


class Replay:
    """`rounds` and `rows` ascend from 0. `rows` are positions among those of positive weight."""

    def __init__(
        self, model: Model, fitting: Fitting, rounds: Sequence[int], rows: NDArray[np.int64]
    ) -> None:
        self.model, self._rounds, self._rows = model, rounds, rows
        self._training, self._predictor = (
            fitting.training,
            Predictor(model, fitting.training.data.n_threads),
        )
        encoded = fitting.encoded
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

    def forest(self, training: ForestTraining) -> Iterator[TracedRound]:
        plan, rows = training.plan, self._rows
        recording = replace(plan, tree=replace(plan.tree, record_offers=True))
        training = ForestTraining(recording, training.data, None)
        leaves = self._predictor.leaves(self._table)
        for index in self._rounds:
            [round_] = training.grow([index])
            check_round(self.model, index, round_)
            n_rows = training.data.n_training
            draws = training.bootstrap.sample(index).counts() if plan.n_draws else np.ones(n_rows)
            columns = {
                "draws": draws[rows].astype(np.int64),
                "out_of_bag": draws[rows] == 0,
                "leaf": leaves[:, index].astype(np.int64) + 1,
                "prediction": self._answers(self._values(index, leaves[:, index])),
            }
            offered = round_.trees[0].offered
            root = tree_nodes(self.model, index, conditions=self._conditions[0], offered=offered)
            yield self._round(index, root, {"n_out_of_bag": int(np.sum(draws == 0))}, columns)

    def out_of_bag(self, training: ForestTraining) -> Columns:
        if not training.plan.n_draws:
            return {}
        model, rows, data = self.model, self._rows, training.data
        scores = out_of_bag_scores(model, training.bootstrap, data, rows)
        voters = out_of_bag_voters(training, model.n_rounds, rows)
        columns = {**self.known, "n_trees": voters.sum(axis=0)}
        if not model.task.has_classes:
            return columns | {"prediction": scores[:, 0]}
        leaves = self._predictor.leaves(self._table).T
        votes = np.array([self._values(i, own).argmax(axis=1) for i, own in enumerate(leaves)])
        for k, label in enumerate(model.classes):
            columns[f"votes for {label}"] = (voters & (votes == k)).sum(axis=0)
            if not training.plan.hard_votes:
                columns[f"p({label})"] = scores[:, k]
        answers = np.fromiter(self._answers(scores).tolist(), object)
        return columns | {"prediction": np.where(voters.any(axis=0), answers, np.array(None))}

    def adaboost(self, training: AdaBoostTraining) -> Iterator[TracedRound]:
        state, rows, of_classes = training.state, self._rows, self.model.task.has_classes
        for index, round_, weights in self._watch(training.rounds(), state.weights):
            say, losses, leaves = round_.weight, state.losses()[rows], state.leaves()
            draws = state.draws().astype(np.int64)
            columns: dict[str, NDArray[Any]] = {"weight": weights[rows]}
            if training.plan.resample:
                columns["draws"] = draws[rows]
            columns["leaf"] = leaves[rows].astype(np.int64) + 1
            columns["prediction"] = self._answers(self._values(index, leaves[rows]))
            # The engine keeps only ratios, so the step before scaling is spelt out here.
            if of_classes:
                columns["wrong"] = losses > 0
                exponents = say * (2 * losses - 1) * (draws[rows] > 0)
                ties = self._ties(leaves, draws if training.plan.resample else weights)
            else:
                columns["loss"] = losses
                exponents, ties = -2 * say * (1 - losses), set()
            with np.errstate(over="ignore"):
                columns["unscaled_weight"] = weights[rows] * np.exp(exponents)
            columns["new_weight"] = state.weights()[rows]
            root = tree_nodes(self.model, index, conditions=self._conditions[0], ties=ties)
            yield self._round(index, root, {"error": round_.train_loss, "say": say}, columns)

    def boosting(self, part: Part) -> Iterator[TracedRound]:
        """In a blend, the scores and losses are the candidate's own."""
        if not any(index in part.rounds for index in self._rounds):
            return
        model, step, (training, loop) = self.model, self.model.trees_per_round, part.start()
        folds = range(len(model.fold_models))

        def before() -> list[tuple[NDArray[Any], NDArray[Any]]]:
            training.gradients.compute(training.state, training.n_done)
            return [
                (self._chosen(training.state.scores(i)), self._residuals(training, i))
                for i in folds
            ]

        for index, round_, states in self._watch(loop, before, part):
            parts = [self._of_fold_model(training, index, i, *states[i]) for i in folds]
            trees = tuple(
                TracedTree(
                    i + 1,
                    model.classes[k] if step > 1 and training.data.n_classes else None,
                    tree_nodes(model, index * step + k, i, conditions=self._conditions[i]),
                )
                for i in folds
                for k in range(step)
            )
            figures = {
                "learning_rate": round_.weight,
                "loss": round_.train_loss,
                "held_out_loss": round_.validation_loss,
            }
            columns = {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}
            name = None
            if part.candidate and len(model.candidates) > 1:
                figures["weight"], name = part.share, part.candidate.name
            yield TracedRound(index + 1, trees, figures, columns, model, name)

    def _of_fold_model(
        self,
        training: BoostingTraining,
        index: int,
        fold: int,
        scores: Floats,
        residuals: Floats,
    ) -> Columns:
        """A line for each row and raw score."""
        model, state, rows, step = (
            self.model,
            training.state,
            self._rows,
            self.model.trees_per_round,
        )
        leaves = [state.leaves(fold * step + k)[rows].astype(np.int64) for k in range(step)]
        gamma = [self._values(index * step + k, own, fold) for k, own in enumerate(leaves)]
        new_scores = self._chosen(state.scores(fold))
        columns: dict[str, Any] = {"fold_model": fold + 1} if len(model.fold_models) > 1 else {}
        columns |= {name: own.reshape(len(rows), -1) for name, own in self.known.items()}
        if model.link == "softmax":
            columns["class"] = model.classes
        if model.has_several_outputs:
            columns["output"] = np.array(model.output_names)
        if training.validation.has_rows or training.plan.subsample < 1:
            roles = self._roles(training, fold)
            is_drawn = state.sampled(fold, training.n_done - 1)[rows] > 0
            cases = [is_drawn, roles == TRAIN, roles == VALIDATE]
            columns["role"] = np.select(cases, ["fitted", "not drawn", "held out"], "unused")[
                :, None
            ]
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

    def _residuals(self, training: BoostingTraining, fold: int) -> Floats:
        """The core's, without the row's weight or the loss's unit. NaN if it is not trained on."""
        residuals = self._chosen(training.state.residuals(fold))
        residuals /= training.plan.objective.gradient_unit(training.data)
        if training.data.weights is not None:
            residuals /= training.data.weights[self._rows, None]
        residuals[self._roles(training, fold) != TRAIN] = np.nan
        return residuals

    def _roles(self, training: BoostingTraining, fold: int) -> NDArray[np.uint8]:
        splits = training.validation.splits
        return (
            splits[fold].row_roles[self._rows]
            if splits
            else np.full(len(self._rows), TRAIN, np.uint8)
        )

    def _chosen(self, by_row_and_output: Floats) -> Floats:
        return by_row_and_output.reshape(-1, self.model.n_outputs)[self._rows]

    def _watch(
        self, loop: Iterator[Round], read: Callable[[], State], part: Part | None = None
    ) -> Iterator[tuple[int, Round, State]]:
        """Each chosen round as it ends, with what `read` found before it began."""
        own, share = (part.rounds, part.share) if part else (range(self.model.n_rounds), 1.0)
        n_done = own.start
        for chosen in filter(own.__contains__, self._rounds):
            for index in range(n_done, chosen):
                check_round(self.model, index, next(loop, None), share)
            before = read()
            yield chosen, check_round(self.model, chosen, next(loop, None), share), before
            n_done = chosen + 1

    def _values(self, tree: int, leaves: NDArray[Any], fold: int = 0) -> Floats:
        trees = self.model.fold_models[fold].trees
        return trees.values[trees.value_row[trees.leaves_of(tree)][leaves]]

    def _answers(self, values: Floats) -> NDArray[Any]:
        classes = self.model.classes
        return classes[values.argmax(axis=1)] if len(classes) else values[:, 0]

    def _ties(self, leaves: NDArray[np.uint32], weights: NDArray[Any]) -> set[int]:
        """The leaves in which the two heaviest classes weigh the same."""
        data = self._training.data
        totals = np.zeros((leaves.max() + 1, data.n_classes + 1))
        np.add.at(totals, (leaves, data.targets.y), weights)
        *_, second, first = np.sort(totals).T
        return set(np.flatnonzero(first - second <= 1e-12 * first).tolist())

    def _round(
        self, index: int, root: Node, figures: dict[str, float], columns: Columns
    ) -> TracedRound:
        trees = (TracedTree(1, None, root),)
        return TracedRound(index + 1, trees, figures, {**self.known, **columns}, self.model)
