"""A fit in its two halves, for the tests that look at training between them."""

from woodlot.estimators.fitting import prepare

from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import fit_settings, set_model


def prepared(estimator, X, y, weights=None, **row_arguments):
    return prepare(fit_settings(estimator), FitArguments(X, y, weights, **row_arguments))


def completed(estimator, fitting):
    return adopt(estimator, fitting.run(), fitting.params)


def adopt(estimator, model, params):
    set_model(estimator, model, params)
    return estimator
