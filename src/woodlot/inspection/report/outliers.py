"""The few rows whose errors are so large that they would drown those of all the others."""

import numpy as np

from woodlot.arrays import Mask
from woodlot.inspection.evaluate.scored_rows import ScoredRows

_FAR = 3
_FEW_ROWS = 5


def find_outliers(scored: ScoredRows) -> Mask:
    """Mark the rows whose error is far beyond both the predictions' range and all but a few errors.

    Where many errors are that large, as with insurance claims, they are part of the job.
    """
    if scored.outputs:
        outputs = map(scored.one_output, range(len(scored.outputs)))
        return np.logical_or.reduce(list(map(find_outliers, outputs)))
    errors = scored.errors
    n_ordinary = len(errors) - max(_FEW_ROWS, len(errors) // 1000)
    if n_ordinary < _FEW_ROWS:
        return np.zeros(len(errors), np.bool_)
    usual = max(np.ptp(scored.predicted), np.sort(errors)[n_ordinary - 1])
    return errors > _FAR * (usual or np.inf)
