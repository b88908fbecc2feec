"""Checking that a table can show a treatment's effect."""

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Mask
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.groups import Groups, groups_of
from woodlot.model.ensemble import Model
from woodlot.tuning.deciding_column import deciding_column

_FEWEST_ROWS, _FEWEST_GROUPS, _ENOUGH_GROUPS, _FEWEST_EVENTS = 10, 5, 10, 5
"""What each arm needs. The arms are the treated rows and the others."""
_SHARE_REFUSED, _SHARE_WARNED_OF = 0.1, 0.04


def check_arms(data: Dataset) -> list[str]:
    """Refuse, or return a warning, if few rows or groups have one of the treatment's values."""

    def finding(counts: NDArray[np.int64], unit: str) -> str:
        value, count = data.targets.treatments[counts.argmin()], int(counts.min())
        return f"The treatment is {value!r:.60} in only {count} {unit}{'s' * (count != 1)}."

    def require(fewest: int, counts: NDArray[np.int64], unit: str) -> None:
        if counts.min() < fewest:
            raise ValueError(
                f"{finding(counts, unit)} An effect needs at least {fewest} with each value."
            )

    require(_FEWEST_ROWS, data.communicator.counts(_arms(data), 2, data.n_threads), "row")
    if groups := groups_of(data):
        require(_FEWEST_GROUPS, n_groups := _groups_by_arm(data, groups), "group")
        if n_groups.min() < _ENOUGH_GROUPS:
            return [f"{finding(n_groups, 'group')} The standard errors may be too small."]
    return []


def has_groups_in_both_arms(data: Dataset, groups: Groups) -> bool:
    """Tell whether each value of the treatment occurs in enough of these groups."""
    return bool(_groups_by_arm(data, groups).min() >= _FEWEST_GROUPS)


def check_overlap(data: Dataset, is_alone: Mask, of_treatment: Model) -> list[str]:
    """Refuse, or return a warning, if many rows have no counterparts in the other arm."""
    arms = _arms(data)
    shares = data.totals(arms, 2, is_alone) / data.totals(arms, 2)
    arm, gains = int(shares.argmax()), of_treatment.gain_by_column()
    deciding = [j for j in np.argsort(-gains)[:3].tolist() if gains[j] >= gains.max() / 4]
    names = " and ".join(repr(of_treatment.schema.names[j]) for j in deciding)
    treatments = data.targets.treatments
    finding = (
        f"{shares[arm]:.0%} of the rows with the treatment {treatments[arm]!r:.60} are like almost "
        f"no row with {treatments[1 - arm]!r:.60}, mostly because of {names}."
    )
    advice = ""
    if "groups" not in data.targets.row_arguments:
        advice = " Pass groups= if whole shops or classes were treated, or a person has many rows."
    if shares[arm] > _SHARE_REFUSED:
        raise ValueError(
            f"There is too little overlap between the treated rows and the rest. {finding} Keep "
            "only the rows that could have had either treatment, and drop any column that repeats "
            f"the treatment or was recorded after it.{advice}"
        )
    if shares[arm] > _SHARE_WARNED_OF:
        return [f"The overlap is poor: {finding} Their effects are taken from other rows.{advice}"]
    return []


def outcome_warnings(data: Dataset) -> list[str]:
    """Return a warning if the outcome is too rare in an arm, and one if a column repeats it."""
    warnings, usual = [], data.quantile(data.targets.y, 0.5)
    events = data.communicator.counts(_arms(data)[data.targets.y != usual], 2, data.n_threads)
    if events.min() < _FEWEST_EVENTS:
        warnings.append(
            f"The outcome is {usual:g} in all {f'but {events.min()} ' if events.min() else ''}of "
            f"the rows with the treatment {data.targets.treatments[events.argmin()]!r:.60}, so the "
            "standard errors and intervals may be far too small."
        )
    if (column := _column_like_outcome(data)) is not None:
        warnings.append(
            f"The column {data.matrix.schema.names[column]!r} all but decides the outcome. Drop it "
            "if it is the outcome or was recorded after the treatment, since it hides the effect."
        )
    return warnings


def check_outcome_is_no_column(data: Dataset) -> None:
    """Refuse a column that has the outcome's name, and puts the rows in the outcome's order."""
    matrix, name, communicator = data.matrix, data.targets.name, data.communicator
    for j, feature in enumerate(matrix.features if name and not matrix.n_sparse else ()):
        if matrix.schema.names[feature.column] == name and not feature.is_derived:
            steps = np.diff(matrix.column(j)[np.argsort(data.targets.y)].astype(np.int64))
            rises, falls = communicator.sum(np.array([(steps > 0).sum(), (steps < 0).sum()]))
            if rises and not falls:
                raise ValueError(
                    f"The outcome {name!r} is also a column of X, which would hide the whole "
                    "effect. Drop it from X."
                )


def _column_like_outcome(data: Dataset) -> int | None:
    """Return a column that all but decides the outcome, if there is one."""
    matrix = data.matrix
    column, groups = deciding_column(data), groups_of(data)
    if column is None or groups is None:
        return column
    # Any column seems to decide the outcome if each of its bins holds the copies of one row.
    n_bins = max(matrix.count_bins(j) for j, f in enumerate(matrix.features) if f.column == column)
    return column if 2 * n_bins <= groups.n_groups else None


def _arms(data: Dataset) -> NDArray[np.int32]:
    assert data.targets.treatment is not None
    return data.targets.treatment.astype(np.int32)


def _groups_by_arm(data: Dataset, groups: Groups) -> NDArray[np.int64]:
    cells = 2 * groups.codes + _arms(data)
    counts = data.communicator.counts(cells, 2 * groups.n_groups, data.n_threads)
    n_groups: NDArray[np.int64] = np.count_nonzero(counts.reshape(-1, 2), axis=0)
    return n_groups
