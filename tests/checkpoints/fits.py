"""Small fits that between them take every path through training, and ways to cut one short."""

import numpy as np
import polars as pl
import pytest
from tuning.samples import daily, noisy

import woodlot
from woodlot.checkpoints.checkpoint import Checkpoint

QUICK = {"learning_rate": 0.4, "n_folds": 2, "n_iter_no_change": 4}


def squared(y, scores):
    return scores - y, np.ones(len(y))


def mixed(n_classes=0):
    """Return a table with many categories, missing values and text."""
    (X, y), rng = noisy(400), np.random.default_rng(1)
    shop, word = rng.integers(20, size=400), rng.integers(30, size=400)
    X[::7, 1] = np.nan
    texts = [f"a note on w{w} from day {i}" for i, w in enumerate(word)]
    frame = pl.DataFrame(X).with_columns(shop=np.char.add("s", shop.astype(str)))
    y = y + shop % 3 + word % 2
    y = np.digitize(y, [0, 3][: n_classes - 1]) if n_classes else y
    return {"X": frame.with_columns(note=pl.Series(texts)), "y": y}


def plain(target=lambda y: y, **others):
    X, y = noisy(400)
    return {"X": X, "y": target(y), **others}


def with_outliers(y):
    return np.where(np.arange(len(y)) % 150 == 0, 1e4, y)


def events(y):
    return np.rec.fromarrays([np.arange(len(y)) % 3 > 0, np.exp(y / 4)])


def in_time():
    X, y = daily(100, a_day=4)
    return {"X": X, "y": y, "time": "day"}


BOOSTED = woodlot.GradientBoostingRegressor
FITS = {
    "blend": (BOOSTED, QUICK, mixed()),
    "classes": (woodlot.GradientBoostingClassifier, QUICK, mixed(3)),
    "refit": (
        woodlot.GradientBoostingClassifier,
        {"learning_rate": 0.5},
        plain(lambda y: np.digitize(y, [0, 3])),
    ),
    "textbook": (
        woodlot.GradientBoostingClassifier,
        {"preset": "textbook", "n_estimators": 9, "subsample": 0.5},
        mixed(3),
    ),
    "by gradient": (BOOSTED, QUICK | {"sampling": "gradient", "subsample": 0.3}, plain()),
    "outliers": (BOOSTED, QUICK, plain(with_outliers)),
    "time": (BOOSTED, {"learning_rate": 0.4, "n_estimators": 9, "trend": True}, in_time()),
    "quantiles": (BOOSTED, QUICK | {"quantile": [0.2, 0.7], "n_estimators": 9}, plain()),
    "huber": (BOOSTED, QUICK | {"loss": "huber", "n_estimators": 9}, plain()),
    "function": (BOOSTED, QUICK | {"loss": squared}, plain()),
    "scorer": (BOOSTED, QUICK | {"scoring": "r2", "n_estimators": 9}, plain()),
    "ranker": (
        woodlot.GradientBoostingRanker,
        QUICK,
        plain(lambda y: np.digitize(y, [0, 3]), groups=np.arange(400) // 10),
    ),
    "survival": (woodlot.GradientBoostingSurvival, QUICK, plain(events)),
    "forest": (woodlot.RandomForestRegressor, {"n_estimators": 9, "oob_score": True}, mixed()),
    "forest in time": (woodlot.RandomForestRegressor, {"n_estimators": 5}, in_time()),
    "extra trees": (woodlot.ExtraTreesClassifier, {"n_estimators": 9}, mixed(3)),
    "adaboost": (woodlot.AdaBoostClassifier, {"n_estimators": 9, "sampling": "resample"}, mixed(2)),
}


def fitted(name, checkpoint=None, arguments=(), **changes):
    cls, params, given = FITS[name]
    estimator = cls(**{"random_state": 0, "n_jobs": 1} | params | changes)
    return estimator.fit(**given | dict(arguments), checkpoint=checkpoint)


def saved(estimator, folder):
    """Return the bytes of the model file, apart from the settings that are free to differ."""
    estimator.set_params(n_jobs=1, verbose=False).params_.update(n_jobs=1, verbose=False)
    estimator.save(path := folder / "model.woodlot")
    return path.read_bytes()


def interrupt(n_rounds, fit, *arguments, **params):
    """Call the function, with a Ctrl-C once it has this many rounds, counting those of trials."""
    keep, kept = Checkpoint.keep, []

    def keep_until(checkpoint, round_):
        keep(checkpoint, round_)
        kept.append(round_)
        if len(kept) == n_rounds:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoint, "keep", keep_until)
        with pytest.raises(KeyboardInterrupt):
            fit(*arguments, **params)
    return kept
