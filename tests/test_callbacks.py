import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tuning.samples import noisy

import woodlot

(X, Y), (X_VAL, Y_VAL) = noisy(300), noisy(100, 1)
KINDS = woodlot.GradientBoostingRegressor, woodlot.RandomForestRegressor, woodlot.AdaBoostRegressor


def test_boosting_tells_each_rounds_number_and_losses():
    seen = []
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=4, scoring="r2")
    model.fit(X, Y, X_val=X_VAL, y_val=Y_VAL, callbacks=[seen.append])
    train, held = (
        np.array([np.mean((p - y) ** 2) for p in model.staged_predict(rows)])
        for rows, y in ((X, Y), (X_VAL, Y_VAL))
    )
    got = [(r.number, r.train_loss, r.validation_loss, r.validation_score) for r in seen]
    assert_allclose(got, np.column_stack([[1, 2, 3, 4], train, held, 1 - held / Y_VAL.var()]))


@pytest.mark.parametrize("kind", KINDS)
def test_true_ends_the_fit_with_the_rounds_so_far(kind):
    seen = []
    model = kind(n_estimators=50).fit(X, Y, callbacks=[lambda r: r.number == 3, seen.append])
    assert_array_equal(model.predict(X_VAL), kind(n_estimators=3).fit(X, Y).predict(X_VAL))
    assert [result.number for result in seen] == [1, 2, 3]
    assert np.isnan([seen[0].validation_loss, seen[0].validation_score]).all()


def test_true_ends_the_default_too_and_it_still_has_intervals():
    seen = []
    model = woodlot.GradientBoostingRegressor()
    model.fit(X, Y, callbacks=[seen.append, lambda r: r.number == 5])
    assert [result.number for result in seen] == [1, 2, 3, 4, 5]
    assert model.n_estimators_ == 5
    assert (np.diff(model.predict_interval(X_VAL)) > 0).all()


def test_only_true_ends_it():
    model = woodlot.AdaBoostRegressor(n_estimators=3)
    assert model.fit(X, Y, callbacks=[lambda r: r.train_loss, lambda r: 1]).n_estimators_ == 3
    assert model.fit(X, Y, callbacks=[lambda r: np.True_]).n_estimators_ == 1


@pytest.mark.parametrize("kind", KINDS)
def test_an_exception_propagates_and_the_estimator_stays_as_it_was(kind):
    model = kind(n_estimators=3).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, -Y, callbacks=[lambda r: 1 / (2 - r.number)])
    assert_array_equal(model.predict(X), before)


def test_a_warm_start_counts_on():
    seen = []
    model = woodlot.RandomForestRegressor(n_estimators=2, warm_start=True).fit(X, Y)
    model.set_params(n_estimators=4).fit(X, Y, callbacks=[seen.append])
    assert [result.number for result in seen] == [3, 4]


@pytest.mark.parametrize("callbacks", [print, [print, 3], "print"])
def test_callbacks_are_a_list_of_functions(callbacks):
    with pytest.raises(TypeError, match="list of functions"):
        woodlot.AdaBoostRegressor().fit(X, Y, callbacks=callbacks)
