"""A file that is not this fit's checkpoint is refused, and left as it is."""

import pickle
import re

import numpy as np
import pytest
from checkpoints.fits import FITS, fitted, interrupt, plain, saved
from sklearn.model_selection import KFold

import woodlot

X, Y = plain().values()
ROWS = np.arange(len(Y))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.checkpoint"


def assert_refused(words, name, path, *arguments, **changes):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=words):
        fitted(name, path, *arguments, **changes)
    assert path.read_bytes() == before


def changed(array, place):
    array = array.copy()
    array[place] += 1
    return array


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("X", {}, {"X": changed(X, (7, 3))}),
        ("X", {}, {"X": X[:, ::-1]}),
        ("y", {}, {"y": changed(Y, 7)}),
        ("X, and in y", {}, {"X": X[::-1], "y": Y[::-1]}),
        ("the number of rows, and in X, and in y", {}, {"X": X[1:], "y": Y[1:]}),
        ("sample_weight", {}, {"sample_weight": 1 + ROWS % 2}),
        ("offset", {"offset": X[:, 0]}, {"offset": X[:, 1]}),
        ("groups", {"groups": ROWS // 4}, {"groups": ROWS // 5}),
        ("time", {"time": ROWS}, {"time": ROWS[::-1]}),
        ("y or y_val", {"X_val": X[:50], "y_val": Y[:50]}, {"X_val": X[:50], "y_val": Y[50:100]}),
    ],
)
def test_other_data(name, first, second, path):
    interrupt(3, fitted, "huber", path, first, n_folds="auto")
    assert_refused(rf"difference in {name}\. It was left", "huber", path, second, n_folds="auto")


def test_another_rare_word(path):
    interrupt(3, fitted, "blend", path)
    table = FITS["blend"][2]["X"].clone()
    table[5, "note"] = table[6, "note"]
    assert_refused(r"difference in X\.", "blend", path, {"X": table})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"learning_rate": 0.3}, "learning_rate was 0.4, and is now 0.3."),
        ({"random_state": 1}, "random_state was 0, and is now 1."),
        ({"n_estimators": 20}, "n_estimators was 9, and is now 20."),
        ({"max_depth": 3}, "max_depth was 'auto', and is now 3."),
        ({"monotonic_cst": {0: 1}}, "monotonic_cst was None, and is now {0: 1}."),
        ({"loss": FITS["function"][1]["loss"]}, "loss was 'huber', and is now a function."),
    ],
)
def test_other_settings(changes, words, path):
    interrupt(3, fitted, "huber", path)
    assert_refused(re.escape(f"other settings: {words}"), "huber", path, **changes)


def test_another_family(path):
    fitted("forest", path)
    assert_refused("kind of model was Forest for regression, and is now Boosting", "blend", path)


def test_another_release(path, monkeypatch):
    fitted("forest", path)
    monkeypatch.setattr("woodlot.checkpoints.checkpoint.__version__", "99.0")
    assert_refused(f"from Woodlot {woodlot.__version__}, not 99.0", "forest", path)


def test_other_splits(path):
    def splitting(seed):
        return {"cv": KFold(2, shuffle=True, random_state=seed), "n_folds": "auto"}

    interrupt(3, fitted, "huber", path, **splitting(0))
    assert_refused(r"difference in the splits of cv\.", "huber", path, **splitting(1))
    fitted("huber", path, **splitting(0))


def test_another_loss_function(path):
    def huber(delta):
        return lambda y, scores: (np.clip(scores - y, -delta, delta), np.ones(len(y)))

    interrupt(3, fitted, "function", path, loss=huber(2))
    assert_refused(r"difference in the loss function\.", "function", path, loss=huber(3))
    fitted("function", path, loss=huber(2))


def test_another_scoring_function(path):
    def scorer(power):
        return lambda model, X, y: -np.mean(np.abs(model.predict(X) - y) ** power)

    interrupt(3, fitted, "scorer", path, scoring=scorer(1))
    assert_refused("another function for scoring", "scorer", path, scoring=scorer(2))
    fitted("scorer", path, scoring=scorer(1))


@pytest.mark.parametrize("content", [b"x", b"my notes\n" * 9, b"\0" * 99, pickle.dumps([1])])
def test_a_foreign_file(content, path):
    path.write_bytes(content)
    assert_refused("is not a Woodlot checkpoint|names a model file", "huber", path)


def test_damage_anywhere(path):
    interrupt(3, fitted, "huber", path)
    whole = path.read_bytes()
    for place in [*range(1, 48), *range(48, len(whole), len(whole) // 20), len(whole) - 1]:
        flipped = whole[:place] + bytes([whole[place] ^ 0x40]) + whole[place + 1 :]
        for content in flipped, whole[:place]:
            path.write_bytes(content)
            assert_refused("is damaged|is not a Woodlot checkpoint", "huber", path)


def test_an_unfinished_write_is_no_damage(path, tmp_path):
    """A power cut may leave any bytes after the last write that was flushed."""
    interrupt(3, fitted, "huber", path)
    path.write_bytes(path.read_bytes() + np.random.default_rng(0).bytes(99_999))
    assert_refused("other settings", "huber", path, random_state=1)
    for _ in range(2):
        assert saved(fitted("huber", path), tmp_path) == saved(fitted("huber"), tmp_path)


def test_an_empty_file_is_taken(path):
    path.touch()
    fitted("huber", path)
    assert_refused("other settings", "huber", path, random_state=1)


def test_two_fits_on_one_path(path, tmp_path):
    def start_another(result):
        with pytest.raises(ValueError, match="Another fit is using the checkpoint"):
            fitted("huber", path)

    first = saved(fitted("huber", path, {"callbacks": [start_another]}), tmp_path)
    assert saved(fitted("huber", path), tmp_path) == first == saved(fitted("huber"), tmp_path)


def test_paths_that_cannot_be_checkpoints(tmp_path):
    for path, error, words in [
        (True, TypeError, "must be the path of a file, not True"),
        (tmp_path, ValueError, "ordinary file"),
        (tmp_path / "m.woodlot", ValueError, "names a model file"),
        (tmp_path / "none" / "fit", FileNotFoundError, "no folder"),
    ]:
        with pytest.raises(error, match=words):
            fitted("huber", path)
    assert not list(tmp_path.iterdir())


def test_a_fit_that_is_refused_leaves_no_file(path):
    with pytest.raises(ValueError, match="399"):
        fitted("huber", path, {"y": Y[1:]})
    assert not list(path.parent.iterdir())


def test_the_file_holds_no_rows(path):
    fitted("blend", path)
    given, written = FITS["blend"][2], path.read_bytes()
    numbers = np.r_[given["X"]["column_0"], given["y"]]
    assert not any(number.tobytes() in written for number in numbers)
    assert b"a note on" not in written
