"""A file that is not as its library wrote it gets a clear error, or is a model that is safe."""

import os
import pickle
import random
import re
import subprocess
import sys
from contextlib import suppress

import lightgbm as lgb
import pytest
import xgboost as xgb

import woodlot

ROUNDS = 2 * int(os.environ.get("WOODLOT_FUZZ_ROUNDS", "60"))
NAMES = ["lightgbm.txt", "xgboost.json", "xgboost.ubj"]


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder, y = tmp_path_factory.mktemp("files"), data.y["classes"]
    small = {"n_estimators": 2, "max_depth": 3, "n_jobs": 1}
    lgb.LGBMClassifier(**small, verbose=-1).fit(data.X, y).booster_.save_model(folder / NAMES[0])
    for name in NAMES[1:]:
        xgb.XGBClassifier(**small, enable_categorical=True).fit(data.X, y).save_model(folder / name)
    return folder


def test_files_are_read_without_their_libraries(folder):
    script = (
        "import sys; sys.modules.update(lightgbm=None, xgboost=None); import woodlot\n"
        "for path in sys.argv[1:]: print(woodlot.import_model(path).classes_)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *NAMES], cwd=folder, text=True)
    assert printed == "[0 1 2]\n" * 3


def test_windows_line_ends(folder, data, tmp_path):
    path = tmp_path / "windows.txt"
    path.write_bytes((folder / NAMES[0]).read_bytes().replace(b"\n", b"\r\n"))
    ours, theirs = (woodlot.import_model(file) for file in (path, folder / NAMES[0]))
    assert (ours.predict_proba(data.new) == theirs.predict_proba(data.new)).all()


def test_a_pickle_is_not_opened(tmp_path):
    class Trace:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "opened"),)

    for protocol, message in ((0, "not a file that save_model wrote"), (5, "is a pickle")):
        (tmp_path / "model.json").write_bytes(pickle.dumps(Trace(), protocol))
        with pytest.raises(ValueError, match=message):
            woodlot.import_model(tmp_path / "model.json")
    assert not (tmp_path / "opened").exists()


def test_other_files(tmp_path):
    path = tmp_path / "other"
    with pytest.raises(FileNotFoundError, match="other"):
        woodlot.import_model(path)
    for contents in (b"", b"a,b\n1,2\n", b'{"name": "tree"}', b"binf\0\0"):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="other': it is not a file that save_model wrote"):
            woodlot.import_model(path)
    woodlot.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).save(path)
    with pytest.raises(ValueError, match=r"Use woodlot\.load"):
        woodlot.import_model(path)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_cut_short_anywhere(name, folder, tmp_path):
    whole, path = (folder / name).read_bytes(), tmp_path / name
    for length in [*range(30, len(whole) - 2, 131), len(whole) - 2]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{name}' is damaged"):
            woodlot.import_model(path)


@pytest.mark.parametrize(
    ("name", "pattern", "new", "message"),
    [
        (NAMES[0], rb"left_child=\d", b"left_child=0", "do not form a tree"),
        (NAMES[0], rb"split_feature=\d+", b"split_feature=60", "damaged"),
        (NAMES[0], rb"leaf_value=\S+ ", b"leaf_value=", "lost some nodes"),
        (NAMES[0], rb"(?s)Tree=1\n.*Tree=2", b"Tree=2", "trees are missing"),
        (NAMES[0], rb"version=v4", b"version=v9", "its format is v9"),
        (NAMES[1], rb'"left_children":\[1', b'"left_children":[2', "do not form a tree"),
        (NAMES[1], rb'"sum_hessian"', b'"other"', "it has no 'sum_hessian'"),
        (
            NAMES[1],
            rb'"num_feature":"6","num_target"',
            b'"num_feature":"9000000000","num_target"',
            "columns",
        ),
    ],
)
def test_one_wrong_field(name, pattern, new, message, folder, tmp_path):
    (tmp_path / name).write_bytes(re.sub(pattern, new, (folder / name).read_bytes(), count=1))
    with pytest.raises(ValueError, match=message):
        woodlot.import_model(tmp_path / name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_random_damage(name, folder, data, tmp_path):
    rng, whole, path = random.Random(name), (folder / name).read_bytes(), tmp_path / name
    numbers = [b"0", b"1", b"-1", b"7", b"99999999999", b"1e400", b"NaN", b"[]", b"null", b""]
    places, errors = [found.span() for found in re.finditer(rb"[-\d.E]+|[\0-\t]", whole)], []
    for _ in range(ROUNDS):
        start, end = rng.choice(places)
        new = rng.randbytes(end - start) if name.endswith("ubj") else rng.choice(numbers)
        path.write_bytes(whole[:start] + new + whole[end:])
        try:
            model = woodlot.import_model(path)
        except ValueError as error:
            errors.append(str(error))
            continue
        with suppress(ValueError):  # A sound model, but for another table.
            assert len(model.predict(data.new[:40])) == 40
    assert 0 < len(errors) < ROUNDS
    assert all(name in error for error in errors)
