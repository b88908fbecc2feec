"""Seeded random damage to the fixtures. WOODLOT_FUZZ_ROUNDS asks for a longer run."""

import copy
import os
import random
from contextlib import suppress

import numpy as np
import pytest
from model.samples import FIXTURES, SAMPLES, answers, fixture_rows, pack, table, unpack, widened
from numpy.testing import assert_equal

import woodlot
from woodlot.estimators.base import model_of, predictor_of
from woodlot.model.archive import VERSION

ROUNDS = int(os.environ.get("WOODLOT_FUZZ_ROUNDS", "40"))
ROWS = widened(table(40)[0])

NUMBERS = [0, 1, -1, 2, 3, 39, 40, 255, 65_535, 2**31 - 1, -(2**31), 2**63 - 1]
FLOATS = [0.5, -0.0, 1e-320, 1e308, -1e308, np.inf, -np.inf, np.nan]
JSON = [
    *NUMBERS,
    *FLOATS,
    *[None, True, False, 10**40, "", "\0", "../x", [], {}, [[]], [None]],
    *["level", "lookup", "number", "hour", "category", "ignored", "datetime", "boolean"],
    *["sum", "median", "weighted_median", "logistic", "exp", "tree", "boosting", "O", "M8[xx]"],
    *["ranking", "survival", "multioutput", "multilabel", "quantiles", "sigmoid", "sorted"],
    *["word", "word_sum", "text", "XGBoost", {"offset": None}, {"time": "town"}],
    *["RandomForestRegressor", {"set": [[]]}, {"dict": [1]}, {"timedelta": [1e99]}, {"uuid": "1"}],
    *[{"datetime": ["0001-01-01T00:00+05:00", "UTC"]}, {"decimal": "sNaN"}, {"array": 1}],
]

pytestmark = pytest.mark.filterwarnings("ignore")


def fixture(name, version=1):
    return FIXTURES / f"version_{version}" / f"{name}.woodlot"


def opened(path):
    """The model, or None after a refusal that names the file."""
    try:
        return woodlot.load(path)
    except ValueError as error:
        if path.name not in str(error):
            raise
        return None


def use(model):
    """Predict enough rows for the sweep and few enough for the walk, and compute SHAP."""
    try:
        encoded = predictor_of(model).encode(ROWS)
    except ValueError:  # A sound schema, but for another table.
        return
    for rows in (ROWS, ROWS[:3]):
        assert len(model.predict(rows)) == len(model.apply(rows)) == len(rows)
    with suppress(ValueError):  # Too few calibration rows.
        answers(model, ROWS[:3])
    assert len(model.feature_importances_) == model.n_features_in_
    if model_of(model).combine in ("sum", "mean"):
        predictor_of(model).shap_values(encoded)


def damage_array(array, rng):
    array = array.copy()
    position = rng.randrange(array.size or 1)
    match rng.randrange(8) if array.size else 0:
        case 0:
            return np.resize(array, (max(0, len(array) + rng.choice([-1, 1])), *array.shape[1:]))
        case 1:
            return rng.choice([array[:0], array.ravel(), array[:, None], np.c_[array, array]])
        case 2:
            return array.astype(rng.choice(["f4", "f8", "i4", "i8", "u1", ">f8", "?"]))
        case 3:
            value = rng.choice(array.ravel())
        case 4:
            value = array.flat[position].item() + rng.choice([-1, 1])
        case _:
            value = rng.choice(NUMBERS + FLOATS * (array.dtype.kind == "f"))
    array.flat[position] = np.array(value).astype(array.dtype)
    return array


def damage_json(node, rng):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        damage_json(node[key], rng)
    elif rng.random() < 0.15:
        del node[key]
    elif isinstance(node, list) and rng.random() < 0.3:
        node.append(node[key])
    else:
        node[key] = copy.deepcopy(rng.choice(JSON))


@pytest.mark.parametrize(
    ("name", "version"),
    [("boosting_regressor", 1), ("blend", 2), *((name, VERSION) for name in SAMPLES)],
)
def test_a_sound_zip_of_damaged_contents(name, version, tmp_path):
    rng, (document, arrays), n_refused = random.Random(name), unpack(fixture(name, version)), 0
    for round_ in range(ROUNDS):
        damaged, damaged_arrays = copy.deepcopy(document), dict(arrays)
        if round_ % 2:
            key = rng.choice(list(arrays))
            damaged_arrays[key] = damage_array(arrays[key], rng)
        else:
            damage_json(damaged["model"] if rng.random() < 0.7 else damaged, rng)
        model = opened(pack(tmp_path / "fuzzed.woodlot", damaged, damaged_arrays))
        if model is None:
            n_refused += 1
        else:
            use(model)
    assert 0 < n_refused < ROUNDS


def test_damaged_bytes_never_change_a_prediction(tmp_path):
    rng, path, rows = random.Random(0), tmp_path / "fuzzed.woodlot", fixture_rows()
    whole = fixture("tree_classifier").read_bytes()
    expected, n_refused = answers(woodlot.load(fixture("tree_classifier")), rows), 0
    for _ in range(10 * ROUNDS):
        contents = bytearray(whole)
        # The zip's directory, which is at its end, has no checksum.
        start = rng.randrange(rng.choice([0, whole.index(b"PK\x01\x02")]), len(whole))
        size = rng.choice([1, 1, 2, 4, 50])
        contents[start : start + size] = rng.choice([rng.randbytes(size), b"\xff" * size, b""])
        path.write_bytes(contents)
        model = opened(path)
        if model is None:
            n_refused += 1
        else:
            assert_equal(answers(model, rows), expected)
    assert n_refused > 5 * ROUNDS
