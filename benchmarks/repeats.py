"""Measures the default on tables in which every row occurs three times.

The model is tested on new rows, as if the repeats were copies made by mistake. It is also tested on
the same rows, as if they will recur.
"""

import argparse
import warnings
from dataclasses import replace

import lightgbm
import numpy as np
import tables
from measure import print_header, print_row
from sklearn.model_selection import KFold

import woodlot

TABLES = "adult", "telco_churn", "california_housing", "concrete", "salaries"
N_ROWS = 2_700
"""The number of rows taken from a table. Three quarters of them are for training."""


def loss_of(model, split):
    return split.loss(getattr(model, "predict_proba", model.predict)(split.X_test))


def figures(once):
    rows = np.tile(np.arange(len(once.y)), 3)
    copies = replace(once, X=once.X.iloc[rows], y=once.y[rows])
    repeats = replace(copies, X_test=once.X, y_test=once.y)
    if is_number := once.task == "regression":
        kind, peer = woodlot.GradientBoostingRegressor, lightgbm.LGBMRegressor
    else:
        kind, peer = woodlot.GradientBoostingClassifier, lightgbm.LGBMClassifier
    model = kind(n_jobs=1).fit(copies.X, copies.y)
    plain = kind(n_jobs=1, cv=KFold(5, shuffle=True, random_state=0)).fit(copies.X, copies.y)
    coded = copies.recoded("category")
    theirs = peer(verbose=-1, n_jobs=1).fit(coded.X, coded.y)

    loss, covers = loss_of(model, copies), "–"
    reported = model.validation_loss_[-1] ** (0.5 if is_number else 1)
    if is_number:
        low, high = model.predict_interval(once.X_test).T
        covers = f"{np.mean((low <= once.y_test) & (once.y_test <= high)):.1%}"
    on_new = f"{loss / loss_of(theirs, coded):.3f}", f"{reported / loss:.2f}", covers
    on_same = loss_of(model, repeats), loss_of(plain, repeats)
    on_same += (loss_of(theirs, replace(coded, X_test=coded.X, y_test=coded.y)),)
    return [*on_new, *(f"{value:.3g}" for value in on_same)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="folders of real tables")
    warnings.simplefilter("ignore")
    on_new = "new: ÷ LightGBM", "new: reported ÷ test", "new: covers"
    print_header(["table", *on_new, "same: loss", "same: plain folds", "same: LightGBM"])
    for folder in parser.parse_args().data:
        for name in filter(TABLES.__contains__, tables.catalogue(folder)):
            print_row([name, *figures(tables.real(folder, name, 0, N_ROWS))])


if __name__ == "__main__":
    main()
