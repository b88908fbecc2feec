from pathlib import Path

import numpy as np
import polars as pl
import pytest

import woodlot

TRAIN = "train claims.csv --target claims --task regression --set loss=poisson --set n_estimators=8"
READERS = ["predict", "evaluate", "explain --row 1", "trace", "report --out r.html"]


@pytest.fixture
def claims():
    rng = np.random.default_rng(0)
    age, log_exposure = rng.uniform(18, 80, 300), rng.normal(size=300)
    counts = rng.poisson(np.exp(log_exposure + age / 40))
    frame = pl.DataFrame({"age": age, "log_exposure": log_exposure, "claims": counts})
    frame.write_csv("claims.csv")
    frame.rename({"log_exposure": "other"}).write_csv("renamed.csv")
    return frame


@pytest.fixture
def model(run, claims):
    run(f"{TRAIN} --offset log_exposure --set random_state=0 --out m")
    return woodlot.load("m")


def test_the_model_is_the_one_that_python_fits(run, claims, model):
    X = claims.drop("claims")
    in_python = woodlot.GradientBoostingRegressor(loss="poisson", n_estimators=8, random_state=0)
    expected = in_python.fit(X, claims["claims"], offset="log_exposure").predict(X)
    assert list(model.feature_names_in_) == ["age"]
    assert run("predict m claims.csv").table["prediction"].to_list() == expected.tolist()


def test_twice_the_exposure_gives_twice_the_count(run, model):
    Path("new.csv").write_text(f"Log_Exposure,age\n0,40\n{np.log(2)},40\n")
    once, twice = run("predict m new.csv").table["prediction"]
    assert twice == pytest.approx(2 * once)


@pytest.mark.parametrize("command", READERS)
def test_a_file_may_name_the_offset_otherwise(run, refusal, model, command):
    message = refusal(f"{command} m renamed.csv")
    assert "renamed.csv lacks the offset column 'log_exposure'" in message
    assert run(f"{command} m renamed.csv --offset other") == run(f"{command} m claims.csv")


def test_intervals_are_calibrated_and_predicted_with_the_offset(run, claims, model):
    X = claims.drop("claims")
    model.calibrate(X, claims["claims"])
    for file, flags in (("claims.csv", ""), ("renamed.csv", "--offset other")):
        bounds = run(f"predict m {file} --interval 0.8 --calibrate {file} {flags}").table
        np.testing.assert_allclose(bounds["lower", "upper"], model.predict_interval(X, 0.8))


@pytest.mark.parametrize("has_names", [True, False])
def test_a_model_fitted_with_an_array_needs_the_flag(run, refusal, claims, has_names):
    X, offset = claims[["age"]], claims["log_exposure"].to_numpy()
    X = X if has_names else X.to_numpy()
    model = woodlot.GradientBoostingClassifier(n_estimators=3)
    model.fit(X, claims["claims"] > 2, offset=offset).save("m")
    assert "Give --offset" in refusal("predict m claims.csv")
    table = run("predict m claims.csv --offset log_exposure --drop claims").table
    np.testing.assert_allclose(table[:, 1:], model.predict_proba(X, offset=offset))


@pytest.mark.parametrize(
    ("cell", "fault"), [("", "has a missing value"), ("soon", "'soon'"), ("inf", "not finite")]
)
def test_a_bad_offset_is_reported_with_its_line(refusal, claims, model, cell, fault):
    with Path("claims.csv").open("a") as file:
        file.write(f"30,{cell},1\n")
    for line in (f"{TRAIN} --offset log_exposure", *(f"{c} m claims.csv" for c in READERS)):
        message = refusal(line)
        assert "line 302" in message
        assert fault in message


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--offset log_exposure --task regression --model forest",
            "takes no --offset. That is for",
        ),
        ("--offset claims", "cannot be both target and offset"),
        ("--offset age --weight age", "cannot be both weight and offset"),
        ("--offset log_exposur", "Is 'log_exposure' meant?"),
        ("--offset log_exposure --drop age", "no other column"),
        ("--offset log_exposure --task classification", "regression or two classes"),
    ],
)
def test_mistakes_in_training(refusal, claims, flags, message):
    assert message in refusal(f"train claims.csv --target claims {flags}")


def test_a_model_that_cannot_take_an_offset_column_says_so(run, refusal, claims):
    run(f"{TRAIN} --out m")
    assert "trained without an offset" in refusal("predict m claims.csv --offset log_exposure")
    model = woodlot.GradientBoostingClassifier(n_estimators=2)
    model.fit(claims[["age"]], claims["claims"] % 3, offset=np.zeros((300, 3))).save("m")
    assert "each of its 3 classes" in refusal("predict m claims.csv --offset log_exposure")


def test_read_table_brings_the_offset_if_the_file_has_it(claims, model):
    assert woodlot.read_table("claims.csv", model=model).equals(claims.drop("claims"))
    assert woodlot.read_table("renamed.csv", model=model).columns == ["age"]
