"""An offset is one more input in ONNX, and is refused in Treelite."""

import numpy as np
import polars as pl
import pytest

import woodlot
from woodlot.estimators.base import model_of, predictor_of
from woodlot.io.exporting import onnx_file

FEW = {"n_estimators": 5, "n_jobs": 1, "random_state": 0}


def with_exposure(X, seed):
    return X.with_columns(log_exposure=np.random.default_rng(seed).normal(size=len(X)))


def input_names(session):
    return [value.name for value in session.get_inputs()]


@pytest.mark.parametrize("loss", ["poisson", "squared_error", "log_loss"])
def test_an_offset_column_is_an_input_of_its_name(loss, mixed, assert_agrees):
    X, signal, new = mixed
    if loss == "log_loss":
        model, y = woodlot.GradientBoostingClassifier(**FEW), signal > 4
    else:
        model, y = woodlot.GradientBoostingRegressor(loss=loss, **FEW), np.abs(signal).round()
    model.fit(with_exposure(X, 0), y, offset="log_exposure")
    session = assert_agrees(model, with_exposure(new, 1))
    assert input_names(session) == [*X.columns, "log_exposure"]


def test_twice_the_exposure_gives_twice_the_count(mixed, session_of, run):
    X, signal, new = mixed
    model = woodlot.GradientBoostingRegressor(loss="poisson", **FEW)
    session = session_of(model.fit(X, np.abs(signal).round(), offset=np.zeros(len(X))))
    [once], [twice] = (run(session, new.with_columns(offset=np.log(n))) for n in (1, 2))
    np.testing.assert_allclose(twice, 2 * once, rtol=1e-12)


def test_three_classes_take_three_offsets_beside_a_feature_of_that_name(session_of):
    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=(200, 1)), rng.normal(size=(200, 3))
    X, y = pl.DataFrame({"offset": x[:, 0]}), np.digitize(x[:, 0], [-0.5, 0.5])
    model = woodlot.GradientBoostingClassifier(**FEW).fit(X, y, offset=offset)
    with pytest.warns(UserWarning, match="input is 'offset_'"):
        session = session_of(model)
    labels, probabilities = session.run(None, {"offset": x, "offset_": offset})
    np.testing.assert_allclose(probabilities, model.predict_proba(X, offset=offset), atol=1e-12)
    np.testing.assert_array_equal(labels, model.predict(X, offset=offset))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_the_self_check_catches_an_offset_that_is_subtracted(scale, mixed):
    X, signal, _ = mixed
    model = woodlot.GradientBoostingRegressor(**FEW).fit(X, signal * scale, offset=np.zeros(len(X)))
    proto = onnx_file.build(model_of(model))
    onnx_file.check(proto.SerializeToString(), predictor_of(model))
    next(node for node in proto.graph.node if "offset" in node.input).op_type = "Sub"
    with pytest.raises(ValueError, match="differs from Woodlot"):
        onnx_file.check(proto.SerializeToString(), predictor_of(model))


def test_treelite_refuses_an_offset(mixed, tmp_path):
    X, signal, _ = mixed
    model = woodlot.GradientBoostingRegressor(**FEW).fit(X[["size"]], signal, offset=signal / 2)
    with pytest.raises(ValueError, match=r"no input for an offset.*\.onnx"):
        woodlot.export(model, tmp_path / "m.tl")
    assert not list(tmp_path.iterdir())


def test_a_model_with_a_custom_loss_is_exported_before_and_after_saving(
    mixed, assert_agrees, tmp_path
):
    X, signal, new = mixed
    model = woodlot.GradientBoostingRegressor(
        loss=lambda y, raw_score: (raw_score - y, np.ones_like(y)), **FEW
    )
    model.fit(X, signal).save(tmp_path / "m.woodlot")
    for fitted in (model, woodlot.load(tmp_path / "m.woodlot")):
        assert input_names(assert_agrees(fitted, new)) == X.columns
