"""A fit in its separate steps, for the tests that look at training between them."""

from woodlot.algorithms.adaboost import AdaBoost
from woodlot.algorithms.boosting import Booster
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import config_of, fit_estimator, set_model
from woodlot.fit import OneMachine, prepare


def prepared(estimator, X, y, weights=None, **row_arguments):
    """Return the job that `fit` would run, and its dataset."""
    machine = OneMachine(FitArguments(X, y, weights, **row_arguments))
    job = prepare(config_of(estimator), machine)
    return job, machine.dataset(job)


def dataset_of(*arguments, **row_arguments):
    return prepared(*arguments, **row_arguments)[1]


def started(*arguments, **row_arguments):
    """Return the estimator's AdaBoost, Forest or Booster, before its first round."""
    job, data = prepared(*arguments, **row_arguments)
    method = job.plan.method
    if hasattr(method, "folds"):
        return Booster(method.settings, method.folds(data)[0])
    return method.start(data) if hasattr(method, "start") else AdaBoost(method.settings, data)


def fit_result(estimator, X, y, weights=None, n_out_of_sample=0):
    """Fit the estimator, and return all that the fit learnt."""
    machine = OneMachine(FitArguments(X, y, weights))
    return fit_estimator(estimator, machine, n_out_of_sample=n_out_of_sample)


def adopt(estimator, model, params):
    set_model(estimator, model, params)
    return estimator
