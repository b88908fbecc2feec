"""The rows that a splitter chooses."""

from reference.internals import prepared

import woodlot
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE


def dataset_of(X, y, **row_arguments):
    kind = woodlot.DecisionTreeClassifier if y.dtype == bool else woodlot.DecisionTreeRegressor
    return prepared(kind(), X, y, **row_arguments)[1]


def splits_of(splitter, X, y, **row_arguments):
    """Return the training and the validation rows of each model."""
    splits = splitter.split(dataset_of(X, y, **row_arguments), 0)
    return [(split.rows(TRAIN), split.rows(VALIDATE)) for split in splits]
