"""The rows that a splitter chooses."""

from woodlot.estimators.fitting import prepare

import woodlot
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE
from woodlot.estimators.base import fit_settings


def dataset_of(X, y, **row_arguments):
    kind = woodlot.DecisionTreeClassifier if y.dtype == bool else woodlot.DecisionTreeRegressor
    return prepare(fit_settings(kind()), FitArguments(X, y, **row_arguments)).training.data


def splits_of(splitter, X, y, **row_arguments):
    """The training and the validation rows of each model."""
    splits = splitter.split(dataset_of(X, y, **row_arguments), 0)
    return [(split.rows(TRAIN), split.rows(VALIDATE)) for split in splits]
