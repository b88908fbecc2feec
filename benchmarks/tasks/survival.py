"""Compares the survival model with XGBoost and scikit-survival, by scikit-survival's metrics."""

from functools import partial

import numpy as np
import pandas as pd
import tables
from measure import print_table
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from xgboost import XGBRegressor

import woodlot
from tasks import fit_time, over_splits
from tasks.ranking import SAME_SETTINGS

# The event, the time, and the columns that are only known later or that name a person.
TABLES = {
    "light_chain": ("death", "futime", ["chapter"]),
    "rotterdam": ("death", "dtime", ["pid", "rtime", "recur"]),
}
MODELS = {
    "Woodlot": partial(woodlot.GradientBoostingSurvival, n_jobs=1),
    "XGBoost": partial(XGBRegressor, objective="survival:cox", n_jobs=1),
    "scikit-survival": partial(GradientBoostingSurvivalAnalysis, random_state=0),
}


def real(folder, name):
    """Read a real table as plain numbers, which every library takes."""
    event, time, left_out = TABLES[name]
    X = pd.read_parquet(folder / "jobs" / f"{name}.parquet").drop(columns=left_out, errors="ignore")
    y = Surv.from_arrays(X.pop(event) > 0, X.pop(time))
    X = pd.get_dummies(X, dtype=float)
    return X.fillna(X.median()).to_numpy(float), y


def synthetic(n_rows, n_test=10_000):
    split = tables.synthetic(n_rows + n_test, task="regression", n_test=0)
    lasts, leaves = np.random.default_rng(1).exponential(size=(2, len(split.y)))
    lasts *= np.exp(-split.y / 2)
    y = Surv.from_arrays(lasts < leaves, np.ceil(np.minimum(lasts, leaves) * 1000))
    return split.X[:n_rows], split.X[n_rows:], y[:n_rows], y[n_rows:]


def measure(library, X, X_test, y, y_test, **settings):
    model = MODELS[library](**settings)
    if library == "XGBoost":
        y = np.where(y["event"], 1, -1) * np.maximum(y["time"], 0.5)
    seconds = fit_time(model, X, y)
    risks = model.predict(X_test)
    return concordance_index_censored(y_test["event"], y_test["time"], risks)[0], seconds


def distance_from_kaplan_meier(X, X_test, y, y_test):
    """Return the mean and the largest distance of the predicted curves from Kaplan–Meier's.

    The curves are compared in each third of the test rows by risk, at the quartiles of event times.
    """
    model = MODELS["Woodlot"]().fit(X, y)
    times = np.quantile(y["time"][y["event"]], [0.25, 0.5, 0.75])
    distances = []
    for rows in np.array_split(np.argsort(model.predict(X_test)), 3):
        steps, observed = kaplan_meier_estimator(y_test["event"][rows], y_test["time"][rows])
        observed = np.r_[1.0, observed][steps.searchsorted(times, "right")]
        distances.append(abs(model.predict_survival(X_test[rows], times).mean(axis=0) - observed))
    return np.mean(distances), np.max(distances)


def cell(concordance, seconds):
    return f"{concordance:.4f} in {seconds:.1f} s"


def run(folder):
    rows = []
    for name in TABLES:
        X, y = real(folder, name)
        cells = [cell(*over_splits(partial(measure, library), X, y)) for library in MODELS]
        mean, most = over_splits(distance_from_kaplan_meier, X, y)
        rows.append([name, *cells, f"{mean:.3f}, at most {most:.3f}"])
    large = synthetic(300_000)
    settings = {"Woodlot": SAME_SETTINGS["Woodlot"], "XGBoost": SAME_SETTINGS["XGBoost"]}
    cells = [cell(*measure(library, *large, **params)) for library, params in settings.items()]
    rows.append(["synthetic, 300,000 rows, the same settings", *cells, "", ""])
    print_table(["Concordance", *MODELS, "Woodlot's curves from Kaplan–Meier's"], rows)
