"""Learning from words, in every family."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import woodlot


def reviews(n=800, seed=0, n_informative=2):
    """Make texts of 300 words, of which `n_informative` favour the label and as many oppose it."""
    rng = np.random.default_rng(seed)
    words = rng.integers(0, 300, (n, 12))
    y = rng.random(n) < 0.5
    words[:, :3] = rng.integers(0, n_informative, (n, 3)) + n_informative * ~y[:, None]
    names = [a + b + c for a in "bcdfghjklm" for b in "aeiou" for c in "nprstv"]
    texts = [" ".join(names[word] for word in rng.permutation(row)) for row in words]
    return pl.DataFrame({"review": texts, "noise": rng.normal(size=n)}), y


@pytest.mark.parametrize("family", ["GradientBoosting", "RandomForest", "AdaBoost", "DecisionTree"])
def test_every_family_learns_from_words_and_credits_the_column(family, tmp_path):
    model = getattr(woodlot, f"{family}Classifier")().fit(*reviews(300))
    X, y = reviews(300, seed=1)
    model.save(tmp_path / "model.woodlot")
    chances = woodlot.load(tmp_path / "model.woodlot").predict_proba(X)
    assert np.array_equal(chances, model.predict_proba(X))
    assert roc_auc_score(y, chances[:, 1]) > 0.9
    assert model.feature_importances_[0] > 0.9


@pytest.mark.parametrize("n_folds", [2, 5])
def test_many_faint_signs_are_added_up(n_folds):
    """Counting the informative words is the best rule, and trees alone are far from it."""
    model = woodlot.GradientBoostingClassifier(n_folds=n_folds, learning_rate=0.1, blend=None)
    model.fit(*reviews(1200, n_informative=50))
    X, y = reviews(seed=1, n_informative=50)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.84


def test_the_words_score_leaks_no_target():
    X, y = reviews(400)
    y = np.random.default_rng(1).permutation(y)
    model = woodlot.GradientBoostingClassifier().fit(X, y)
    assert model.validation_loss_[-1] > 0.97 * log_loss(y, np.full(len(y), y.mean()))


def test_a_pair_of_words_can_say_the_opposite_of_one():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.5
    texts = [
        f"it is {'good not' if is_good else 'not good'} at all {i}" for i, is_good in enumerate(y)
    ]
    X = pl.DataFrame({"review": texts})
    model = woodlot.DecisionTreeClassifier(max_depth=1, text_features=["review"]).fit(X, y)
    assert model.score(X, y) == 1
