"""How often `drift` raises a false alarm on real tables, and how often it finds a real fault."""

import argparse
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from measure import print_header, print_row
from tables import catalogue, real

import woodlot

N_ROWS, MOST_COLUMNS = 500, 10
FAULTS = {
    "multiplied by 1,000": (lambda cells, _: cells * 1000, {"another unit"}),
    "divided by 1,000": (lambda cells, _: cells / 1000, {"another unit"}),
    "emptied": (lambda cells, _: cells * np.nan, {"more missing values"}),
    "raised by 0.5 sd": (lambda cells, sd: cells + sd / 2, {"a shift", "out of range"}),
    "lowered by 0.5 sd": (lambda cells, sd: cells - sd / 2, {"a shift", "out of range"}),
}


def quick_model(split):
    """Fit a small model. The summary does not depend on the trees, except in a wide table."""
    is_regression = split.task == "regression"
    kind = woodlot.RandomForestRegressor if is_regression else woodlot.RandomForestClassifier
    return kind(n_estimators=5, max_depth=8, n_jobs=1).fit(split.X, split.y)


def warns(model, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(X)
    return any("In this batch" in str(warning.message) for warning in caught)


def count_false_alarms(model, split, counts):
    """Try the whole test split, and then its first batches of 20, 100 and 500 rows."""
    for size in (len(split.X_test), 20, 100, N_ROWS):
        for start in range(0, min(len(split.X_test) - size + 1, 3 * size), size):
            batch = split.X_test[start : start + size]
            label = "the whole test split" if size == len(split.X_test) else f"{size} rows"
            counts[label].update(
                tried=1,
                drift=bool(woodlot.drift(model, batch).drifted),
                predict=warns(model, batch),
            )


def count_faults_found(model, split, counts):
    """Spoil each of the numeric columns that the model uses most, one at a time."""
    batch, gains = split.X_test[:N_ROWS], pd.Series(model.feature_importances_, split.X.columns)
    numeric = gains[split.X.select_dtypes("number").columns]
    for name in numeric[numeric > 0].nlargest(MOST_COLUMNS).index:
        for fault, (spoil, causes) in FAULTS.items():
            spoilt = batch.assign(**{name: spoil(batch[name].astype(float), split.X[name].std())})
            result = woodlot.drift(model, spoilt)
            is_found = name in result.drifted
            [cause] = (column.cause for column in result.columns if column.name == name)
            counts[fault].update(tried=1, found=is_found, named=cause in causes)
            if not is_found or cause not in causes:
                yield f"{name} {fault}: {cause}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of real tables")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the split")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    labels = "the whole test split", f"{N_ROWS} rows", "100 rows", "20 rows"
    alarms, found = ({key: Counter() for key in keys} for keys in (labels, FAULTS))
    for folder in options.folders:
        for name in catalogue(folder):
            split = real(folder, name, options.seed)
            model = quick_model(split)
            count_false_alarms(model, split, alarms)
            if missed := list(count_faults_found(model, split, found)):
                print(f"{name}: {'; '.join(missed)}")
    print_header(["unchanged rows", "batches", "flagged by drift", "warned of by predict"])
    for label, counts in alarms.items():
        print_row([label, *(str(counts[key]) for key in ("tried", "drift", "predict"))])
    print_header(["fault", "columns", "found", "with the right cause"])
    for fault, counts in found.items():
        print_row([fault, *(str(counts[key]) for key in ("tried", "found", "named"))])


if __name__ == "__main__":
    main()
