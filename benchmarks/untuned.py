"""The accuracy benchmark's contestants. A library is imported only when asked for.

A contestant is a function of a split. It returns an estimator for one thread, the split in the form
that the estimator takes, and any further arguments of `fit`.
"""

import time
from functools import partial

import numpy as np


def _pick(module, prefix, split):
    return getattr(module, prefix + ("Regressor" if split.task == "regression" else "Classifier"))


def ours(family, split, **settings):
    import woodlot

    return _pick(woodlot, family, split)(n_jobs=1, **settings), split, {}


def scikit_learn(family, split):
    from sklearn import ensemble

    split = split.recoded("codes")
    model = _pick(ensemble, family, split)(random_state=0)
    return model, split.filled() if family == "AdaBoost" else split, {}


def _with_text(split):
    split = split.recoded("text")
    return split, {"cat_features": list(split.X.select_dtypes(exclude="number"))}


def catboost(split):
    import catboost

    quiet = {"verbose": False, "allow_writing_files": False}
    return _pick(catboost, "CatBoost", split)(thread_count=1, **quiet), *_with_text(split)


def chimeraboost(split):
    import chimeraboost

    model = _pick(chimeraboost, "ChimeraBoost", split)(thread_count=1, random_state=0)
    return model, *_with_text(split)


def ebm(split):
    from interpret import glassbox

    model = _pick(glassbox, "ExplainableBoosting", split)(n_jobs=1)
    return model, split.recoded("text"), {}


def lightgbm_default(split):
    import lightgbm

    return _pick(lightgbm, "LGBM", split)(n_jobs=1, verbose=-1), split.recoded("category"), {}


class TunedLightGBM:
    """Tunes LightGBM with Optuna on five folds, and averages the best trial's fold models."""

    def __init__(self, task, seconds):
        self.task, self.seconds = task, seconds

    def fit(self, X, y):
        import lightgbm
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        fixed = {"objective": self.task, "num_threads": 1, "verbose": -1, "bagging_freq": 1}
        if self.task == "multiclass":
            fixed["num_class"] = y.max() + 1
        study, least = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)), np.inf
        end = time.process_time() + self.seconds
        while time.process_time() < end:
            trial = study.ask()
            found = lightgbm.cv(
                fixed | _suggest(trial),
                lightgbm.Dataset(X, y),
                2000,
                stratified=self.task != "regression",
                callbacks=[lightgbm.early_stopping(50, verbose=False)],
                return_cvbooster=True,
            )
            loss = next(losses[-1] for name, losses in found.items() if name.endswith("-mean"))
            study.tell(trial, loss)
            if loss < least:
                least, self.fold_models = loss, found["cvbooster"]

    def predict(self, X):
        rounds = self.fold_models.best_iteration
        return np.mean(self.fold_models.predict(X, num_iteration=rounds), axis=0)

    def predict_proba(self, X):
        p = self.predict(X)
        return p if p.ndim == 2 else np.column_stack([1 - p, p])


def _suggest(trial):
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.15, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 100, log=True),
        "lambda_l2": trial.suggest_float("lambda_l2", 1e-3, 30, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.2, 1.0),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.5, 1.0),
        "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
    }


def tuned_lightgbm(split):
    """Give the search ten times as much CPU time as preset="best" takes."""
    best, _, _ = CONTESTANTS["best"](split)
    start = time.process_time()
    best.fit(split.X, split.y)
    seconds = 10 * (time.process_time() - start)
    return TunedLightGBM(split.task, seconds), split.recoded("category"), {}


_FAMILIES = {"forest": "RandomForest", "extra-trees": "ExtraTrees", "adaboost": "AdaBoost"}

CONTESTANTS = {
    "default": partial(ours, "GradientBoosting"),
    "best": partial(ours, "GradientBoosting", preset="best"),
    "compact": partial(ours, "GradientBoosting", preset="compact"),
    "additive": partial(ours, "GradientBoosting", preset="additive"),
    "additive-no-pairs": partial(ours, "GradientBoosting", preset="additive", n_interactions=0),
    "EBM": ebm,
    "LightGBM": lightgbm_default,
    "CatBoost": catboost,
    "ChimeraBoost": chimeraboost,
    "tuned-LightGBM": tuned_lightgbm,
    **{name: partial(ours, family) for name, family in _FAMILIES.items()},
    **{f"sklearn-{name}": partial(scikit_learn, family) for name, family in _FAMILIES.items()},
}
