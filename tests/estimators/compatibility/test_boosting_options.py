"""loss="exponential", init="zero" and monitor=, against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor

RNG = np.random.default_rng(0)
X = RNG.integers(20, size=(400, 3)).astype(float)
Y = X[:, 0] / 5 + np.sin(X[:, 1]) + RNG.normal(size=400)
LABELS, WEIGHTS = Y > 2.5, RNG.uniform(0.5, 2, 400)
SMALL = {"n_estimators": 8, "max_depth": 2}


@pytest.mark.parametrize("init", [None, "zero"])
def test_exponential_loss_gives_scikit_learns_model(init):
    ours, theirs = (
        cls(loss="exponential", init=init, **SMALL, **extra).fit(X, LABELS, WEIGHTS)
        for cls, extra in (
            (Classifier, {"preset": "textbook"}),
            (ensemble.GradientBoostingClassifier, {}),
        )
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-6)


def test_exponential_loss_is_validated_saved_and_traced(tmp_path):
    offset = X[:, 2] / 10
    model = Classifier(loss="exponential", preset="best", learning_rate=0.3, n_iter_no_change=5)
    validation = {"X_val": X[300:], "y_val": LABELS[300:], "offset_val": offset[300:]}
    model.fit(X[:300], LABELS[:300], offset=offset[:300], **validation).save(tmp_path / "m")
    model = woodlot.load(tmp_path / "m")
    scores = model.decision_function(X[300:], offset=offset[300:])
    assert model.validation_loss_[-1] == pytest.approx(np.exp((0.5 - LABELS[300:]) * scores).mean())
    start = woodlot.explain(model, X[:1], offset=0).base
    signs = 0.5 - LABELS[:300]
    assert (signs * np.exp(signs * (start + offset[:300]))).mean() == pytest.approx(0, abs=1e-9)
    assert str(woodlot.trace(model, X[:300], LABELS[:300], offset=offset[:300], **validation))


@pytest.mark.parametrize(
    ("ours", "y", "method"),
    [(Regressor, Y, "predict"), (Classifier, np.digitize(Y, [1, 3]), "predict_proba")],
)
def test_a_start_from_zero_gives_scikit_learns_model(ours, y, method):
    theirs = getattr(ensemble, ours.__name__)(init="zero", **SMALL).fit(X, y)
    model = ours(preset="textbook", init="zero", **SMALL).fit(X, y)
    assert_allclose(getattr(model, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (Classifier(loss="exponential"), np.digitize(Y, [1, 3]), "two classes"),
        (Classifier(loss="exponential"), np.c_[LABELS, ~LABELS], "one column"),
        (Regressor(init="zero"), Y, "textbook"),
        (Regressor(init=Regressor()), Y, "offset="),
    ],
)
def test_what_they_cannot_do_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_a_monitor_ends_the_fit_and_never_sees_an_earlier_one():
    model = Regressor(**SMALL).fit(X, Y, monitor=lambda i, seen, _: i == seen.n_estimators - 4)
    assert model.n_estimators_ == 5
    with pytest.raises(AttributeError, match="callbacks="):
        model.fit(X, Y, monitor=lambda i, seen, _: seen.train_score_[i] < 1)
