"""Which words of a text column a model relies on, and what they do to one row."""

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.predictor import Predictor
from woodlot.data.features import WORD_COUNT, Feature
from woodlot.data.table import Table
from woodlot.data.text.tokens import WHOLE, terms_of
from woodlot.data.text.words import TermNumbers, Words
from woodlot.inspection.arguments import columns_in_use, copy_columns
from woodlot.model.ensemble import Model

_MOST_TRIED = 200
"""The most words of one row whose effect is measured. Each costs a copy of the row."""


def informative_words(model: Model, column: int, rows: Words) -> NDArray[np.intp]:
    """Return the rows' words that the model uses, by their share of its gain, greatest first.

    A linear score's gain is shared among its words as their variances in these rows are.
    """
    counts = np.bincount(rows.words, minlength=len(model.schema.columns[column].words))
    gains = np.zeros(len(counts))
    for fold_model in model.fold_models:
        trees, features = fold_model.trees, fold_model.features
        by_tree = trees.gain if model.family == "boosting" else np.ones(len(trees))
        by_split = np.repeat(by_tree, np.diff(trees.split_start)) * trees.gain_share
        by_feature = np.bincount(trees.feature, by_split, len(features))
        for feature, gain in zip(features, by_feature, strict=True):
            if feature.column != column or feature.label == WORD_COUNT:
                continue
            if feature.lookup is None:
                gains[feature.word] += gain
            else:
                variances = feature.lookup[1:] ** 2 * counts * (1 - counts / len(rows.starts))
                gains += gain * variances / (variances.sum() or 1.0)
    gains[counts == 0] = 0
    return np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]


def with_word(model: Model, column: int, rows: Words, word: int) -> Words:
    """Return each text with this term added, and so with the words of a pair as well.

    A term that is a whole text replaces each text instead.
    """
    described, numbers = model.schema.columns[column], model.schema.word_numbers[column]
    term, n_terms = described.words[word], len(described.words)
    each_row = np.zeros(len(rows.lengths), np.intp)
    if term.startswith(WHOLE):
        return Words.of([term.removeprefix(WHOLE)], numbers, described.keeps_signs).take(each_row)
    parts = {part: numbers[part] for part in terms_of(term, described.keeps_signs) & numbers.keys()}
    added = Words.of([term], TermNumbers(parts), described.keeps_signs).take(each_row)
    return Words.of_matrix(rows.matrix(n_terms) + added.matrix(n_terms))


def word_effects(predictor: Predictor, row: Table, output: int) -> dict[str, float]:
    """Return how much each term raises one output's prediction, the largest effect first."""
    model, effects = predictor.model, {}
    used = columns_in_use(model)
    for j in set(used).intersection(row.texts):
        terms = row.words(j)
        tried = informative_words(model, j, terms)[:_MOST_TRIED]
        # The first copy of the row keeps all its words.
        copies = np.zeros(len(tried) + 1, np.intp)
        columns = [cells.take(copies) for cells in copy_columns(model, row, used)]
        variants = [terms.words, *(terms.words[terms.words != word] for word in tried)]
        starts = np.cumsum([0, *map(len, variants)], dtype=np.int64)
        columns[j] = Words(starts, np.concatenate(variants))
        offset = None if row.offset is None else row.offset[copies]
        scores = predictor.scores(Table(tuple(columns), len(copies), offset=offset))
        whole, *others = predictor.link(scores)[:, output].tolist()
        for word, without in zip(tried.tolist(), others, strict=True):
            if whole != without:
                effects[Feature(j, "word", word=word).name(model.schema)] = whole - without
    return dict(sorted(effects.items(), key=lambda item: (-abs(item[1]), item[0])))
