"""Lazy predictions, partition by partition."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from woodlot.dask.partitions import PLANNING, by_rows, cut_like
from woodlot.estimators.base import Estimator, model_of
from woodlot.estimators.mixins import offset_option
from woodlot.model.ensemble import Model


def predict(model: Estimator, X: Any, *, offset: Any = None) -> Any:
    """Return a fitted estimator's `predict`, as a lazy collection.

    Parameters
    ----------
    model
        Any fitted Woodlot estimator, wherever it was trained.
    X
        A Dask data frame or array.
    offset
        For a model that was fitted with one: the name of a column, by default the same as then,
        or a Dask series or array whose partitions match those of `X`.

    Returns
    -------
    predictions
        For a data frame, a Dask series with the same index, or a data frame with a column for
        each of several targets, labels or quantiles. For an array, a Dask array.
    """
    fitted = _checked(model, "predict", "estimator")
    names = fitted.output_names if fitted.has_several_outputs else None
    return _lazily(_Question(model, "predict", names), X, offset)


def predict_proba(model: Estimator, X: Any, *, offset: Any = None) -> Any:
    """Return a fitted classifier's `predict_proba`, as a lazy collection.

    Parameters
    ----------
    model, X, offset
        As for `predict`.

    Returns
    -------
    probabilities
        For a data frame, a Dask data frame with the same index and a column named after each
        class. For an array, a Dask array with a column for each of `classes_`. For several
        labels, a list with one of those for each label.
    """
    fitted = _checked(model, "predict_proba", "classifier")
    if not fitted.has_several_outputs:
        return _lazily(_Question(model, "predict_proba", fitted.classes), X, offset)
    width = 2 * fitted.n_outputs
    pairs = _lazily(_Question(model, "predict_proba", range(width)), X, offset)
    if isinstance(pairs, da.Array):
        return [pairs[:, j : j + 2] for j in range(0, width, 2)]
    no, yes = fitted.classes.tolist()
    with PLANNING:
        return [pairs[[j, j + 1]].rename(columns={j: no, j + 1: yes}) for j in range(0, width, 2)]


def predict_survival(model: Estimator, X: Any, times: Any, *, offset: Any = None) -> Any:
    """Return a fitted `GradientBoostingSurvival`'s `predict_survival`, as a lazy collection.

    Parameters
    ----------
    model, X, offset
        As for `predict`.
    times
        A time, or a list of them.

    Returns
    -------
    chances
        As for `predict`. For a list, there is a column for each time.
    """
    _checked(model, "predict_survival", "survival model")
    return _lazily(_Question(model, "predict_survival", times, (times,)), X, offset)


def score_samples(model: Estimator, X: Any) -> Any:
    """Return a fitted `IsolationForest`'s `score_samples`, as a lazy collection.

    Parameters
    ----------
    model, X
        As for `predict`.

    Returns
    -------
    scores
        As for `predict`. A lower score is odder. Below `model.offset_`, a row is an anomaly.
    """
    _checked(model, "score_samples", "isolation forest")
    return _lazily(_Question(model, "score_samples", None), X, None)


def _checked(model: Any, method: str, kind: str) -> Model:
    if not (isinstance(model, Estimator) and hasattr(model, method)):
        raise TypeError(f"{method} needs a Woodlot {kind}, not {type(model).__name__}.")
    return model_of(model)


@dataclass(frozen=True, eq=False)
class _Question:
    """A method of a model, to be called on each partition."""

    model: Estimator
    method: str
    names: Any
    """The names of the answer's columns, if it has any."""
    arguments: tuple[Any, ...] = ()

    def answer(self, X: Any, offset: Any) -> Any:
        found = getattr(self.model, self.method)(X, *self.arguments, **offset_option(offset))
        return np.hstack(found) if isinstance(found, list) else found


def _lazily(question: _Question, X: Any, offset: Any) -> Any:
    # Dask already runs a task on each of its threads.
    question = replace(question, model=copy.copy(question.model))
    question.model.n_jobs = 1
    with PLANNING:
        X = by_rows(X)
        if not (offset is None or isinstance(offset, str)):
            offset = cut_like(X, offset, "offset")
        # As a task of its own, the model reaches each worker once.
        shared = dask.delayed(question, traverse=False, pure=False)
        return (_for_array if isinstance(X, da.Array) else _for_frame)(question, shared, X, offset)


def _for_frame(question: _Question, shared: Any, X: Any, offset: Any) -> Any:
    if isinstance(offset, da.Array):
        offset = dd.from_dask_array(offset, index=X.index)
    # Trying no rows finds a missing column now, and not when the answer is computed.
    meta = _of_frame(X._meta, question, getattr(offset, "_meta", offset))
    return X.map_partitions(_of_frame, shared, offset, meta=meta, enforce_metadata=False)


def _for_array(question: _Question, shared: Any, X: Any, offset: Any) -> Any:
    no_offsets = offset
    if dask.is_dask_collection(offset):
        offset = offset if isinstance(offset, da.Array) else offset.to_dask_array()
        # Dask pairs the blocks of two arrays from their last axes.
        offset = offset[:, None] if offset.ndim == 1 else offset
        no_offsets = np.empty((0, offset.shape[1]))
    meta = _of_array(np.empty((0, X.shape[1]), X.dtype), question, no_offsets)
    shape = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], meta.shape[1:])}
    return X.map_blocks(_of_array, shared, offset, meta=meta, **shape)


def _of_array(X: Any, question: _Question, offset: Any) -> Any:
    return question.answer(X, offset[:, 0] if np.shape(offset)[1:] == (1,) else offset)


def _of_frame(X: Any, question: _Question, offset: Any) -> Any:
    answers = question.answer(X, offset)
    # Left to pandas, the type of labels would depend on whether a partition has any rows.
    classes = model_of(question.model).classes
    are_labels = question.method == "predict" and len(classes)
    dtype = pd.Series(classes if are_labels else answers.ravel()[:0]).dtype
    if answers.ndim == 2:
        return pd.DataFrame(answers, X.index, question.names, dtype)
    is_score = question.method == "score_samples"
    return pd.Series(answers, X.index, dtype, name="score" if is_score else "prediction")
