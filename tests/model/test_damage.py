"""A file that is not as `save` wrote it gets a clear error, or is a model that is safe to use."""

import io
import itertools
import struct
import tracemalloc
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from model.samples import FIXTURES, pack, unpack
from numpy.testing import assert_allclose

import woodlot
from woodlot.model.archive import Damage
from woodlot.model.tree_checks import _check_preorder

FOLDER = FIXTURES / "version_1"
TREE = FOLDER / "tree_regressor.woodlot"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bad.woodlot"


def refused(path, message):
    """Check that loading fails in little memory, with an error that names the file."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message) as caught:
            woodlot.load(path)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert path.name in str(caught.value)


@pytest.fixture(scope="module", autouse=True)
def _imported():
    woodlot.load(TREE)


def test_a_missing_file(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        woodlot.load(path)


@pytest.mark.parametrize("contents", [b"", b"a,b\n1,2\n", b"\x80\x04N."])
def test_another_kind_of_file(contents, path):
    path.write_bytes(contents)
    refused(path, "is not a Woodlot model file")


def test_another_kind_of_zip(path):
    with open(path, "wb") as file:
        np.savez(file, a=[1])
    refused(path, "is not a Woodlot model file")


def test_a_newer_file(path):
    refused(pack(path, {"format": "woodlot", "version": 4}, {}), "version 4, .* Upgrade Woodlot")


def test_a_file_cut_short_anywhere(path):
    whole = TREE.read_bytes()
    for length in [*range(4, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        refused(path, "cut short")


def test_one_bit_of_a_threshold(path):
    document, arrays = unpack(TREE)
    contents = bytearray(pack(path, document, arrays).read_bytes())
    contents[contents.index(arrays["members/0/threshold"].tobytes())] ^= 1
    path.write_bytes(contents)
    refused(path, "altered")


def test_an_array_of_pickled_objects(path):
    document, arrays = unpack(TREE)
    refused(pack(path, document, arrays | {"prior": np.array([{}])}), "not an array of numbers")


def test_a_header_that_declares_more_than_is_there(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    )
    document, arrays = unpack(TREE)
    refused(pack(path, document, arrays | {"prior": header.getvalue()}), "as its shape says")


@pytest.mark.parametrize(("declared", "message"), [(None, "would unpack to"), (100, "altered")])
def test_an_entry_that_inflates_a_thousandfold(declared, message, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("woodlot.json", b" " * (24 << 20))
    if declared:
        contents = bytearray(path.read_bytes())
        struct.pack_into("<I", contents, contents.rindex(b"PK\x01\x02") + 24, declared)
        path.write_bytes(contents)
    refused(path, message)


def test_json_nested_beyond_the_stack(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("woodlot.json", "[" * 200_000)
    refused(path, "not a JSON object")


def test_labels_of_a_huge_width(path):
    document, arrays = unpack(FOLDER / "tree_classifier.woodlot")
    document["model"]["classes"]["array"]["dtype"] = "U99999999"
    refused(pack(path, document, arrays), "too large")


@pytest.mark.parametrize("tag", ["array", "scalar"])
def test_wide_text_anywhere_else(tag, path):
    wide = {tag: {"dtype": "U16000000", "shape": [], "items": ["a"]}}
    document, arrays = unpack(FOLDER / "tree_classifier.woodlot")
    document["parameters"]["categorical_features"] = [wide] * 3
    refused(pack(path, document, arrays), "cannot be read")
    document["model"]["classes"]["array"] |= {"dtype": "O", "items": [wide] * 3}
    refused(pack(path, document, arrays), "cannot be read")


@pytest.mark.parametrize(
    ("name", "position", "value", "message"),
    [
        ("children", (1, 0), 0, "preorder"),
        ("children", (0, 1), 10**6, "preorder"),
        ("children", (-1, 1), -(2**31), "preorder"),
        ("feature", 0, 5, "no known feature"),
        ("feature", 0, -1, "no known feature"),
        ("value_row", 0, 10**6, "no value"),
        ("output", 0, 1, "no known score"),
        ("split_start", -1, 10**6, "share out the splits"),
        ("set_start", -1, 10**6, "share out their categories"),
        ("set_levels", -1, 40, "no known category"),
        ("set_levels", 0, 39, "do not ascend"),
        ("threshold", 0, np.nan, "not a number"),
        ("threshold", slice(None), 10**6, "own set"),
        ("gap_left", 0, 2, "neither left nor right"),
        ("values", (0, 0), np.inf, "not all finite"),
        ("cover", 0, -1, "cover is negative"),
        ("base", 0, np.nan, "base"),
    ],
)
def test_one_wrong_entry_in_an_array(name, position, value, message, path):
    document, arrays = unpack(TREE)
    arrays[f"members/0/{name}"][position] = value
    refused(pack(path, document, arrays), message)


@pytest.mark.parametrize("places", [np.uint16([9999]), np.int8([-1]), np.zeros(1), np.uint8([[0]])])
def test_a_threshold_must_be_among_the_distinct_ones(places, path):
    document, arrays = unpack(TREE)
    refused(pack(path, document, arrays | {"members/0/threshold_place": places}), "no threshold")


def changed(document, where, value):
    *parents, last = where
    reduce(getitem, parents, document["model"])[last] = value
    return document


@pytest.mark.parametrize(
    ("name", "where", "value", "message"),
    [
        ("blend", ["candidates", 0, "n_rounds"], 99, "do not share out its rounds"),
        ("blend", ["candidates", 2, "weight"], -1.0, "candidate 'slow' is not valid"),
        ("blend", ["candidates", 0, "loss"], "low", "'loss' is missing or of the wrong type"),
        (
            "extra_trees",
            ["candidates"],
            [{"name": "", "loss": None, "weight": 1.0, "n_rounds": 4}],
            "only boosting",
        ),
        ("imported", ["imported_from"], "elsewhere", "unknown library"),
        ("imported", ["imported_from"], None, "prior is not valid"),
        ("imported", ["n_rows"], 600, "facts of its training rows"),
        ("ranking", ["link"], "exp", "do not go together"),
        ("ranking", ["task"], "survival", "baseline hazard"),
        ("survival", ["target_columns"], ["one"], "targets are not valid"),
        ("several_labels", ["classes"], None, "classes do not suit"),
        ("several_targets", ["calibration"], [{"members": []}], "intervals do not suit"),
        ("several_quantiles", ["measures"], ["train_loss", "validation_loss"], "quantiles"),
        ("offset", ["row_arguments"], {"weights": None}, "no argument 'weights'"),
        ("offset", ["row_arguments", "offset"], 3, "offset column has no name"),
        ("extra_trees", ["row_arguments"], {"offset": None}, "only boosting has an offset"),
        ("text", ["members", 0, "features", 1, "word"], 10**6, "does not suit its column"),
        ("text", ["schema", "columns", 1, "words"], [], "vocabulary"),
    ],
)
def test_one_wrong_field_of_version_2(name, where, value, message, path):
    document, arrays = unpack(FIXTURES / "version_2" / f"{name}.woodlot")
    refused(pack(path, changed(document, where, value), arrays), message)


@pytest.mark.parametrize(
    ("name", "array", "value", "message"),
    [
        ("survival", "measures/event_times", np.array([2.0, 1.0]), "baseline hazard"),
        ("several_quantiles", "measures/quantiles", np.array([0.5, 2.0]), "quantiles"),
        ("extra_trees", "members/0/row_count", np.ones(1, np.uint32), "differ in length"),
        ("extra_trees", "members/0/variance", np.ones(1), "wrong type"),
        ("many_classes", "members/0/values.shape", np.array([10**9, 40]), "too large for a file"),
        ("many_classes", "members/0/values.shape", np.array([1, 40]), "not valid"),
        ("many_classes", "members/0/values.positions", np.array([0]), "not valid"),
    ],
)
def test_one_wrong_array_of_version_2(name, array, value, message, path):
    document, arrays = unpack(FIXTURES / "version_2" / f"{name}.woodlot")
    refused(pack(path, document, arrays | {array: value}), message)


@pytest.mark.parametrize(
    ("name", "measure", "wrong"),
    [
        ("isolation", "threshold", [[], [np.nan], [-0.1], [1.1], [0.5, 0.5]]),
        ("causal", "average_effect", [[1.0], [np.inf, 1.0], [1.0, -1.0], [1.0, np.nan]]),
        ("causal", "stretch", [[], [0.0], [np.nan]]),
        ("causal", "trees_per_half", [[0.0], [1.0], [np.inf], [np.nan]]),
    ],
)
def test_the_measures_of_anomalies_and_effects(name, measure, wrong, path):
    document, arrays = unpack(FIXTURES / "version_3" / f"{name}.woodlot")
    for values in wrong:
        pack(path, document, arrays | {f"measures/{measure}": np.array(values)})
        refused(path, f"its {measure} is not valid")
    document["model"]["measures"].remove(measure)
    del arrays[f"measures/{measure}"]
    refused(pack(path, document, arrays), f"its {measure} is not valid")


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        *(
            ("causal", {"treatments": values})
            for values in ([], ["a"], ["a", "a"], [1, True], [0, 1, 2], [None, 1], [[0], [1]])
        ),
        ("causal", {"row_arguments": {}}),
        ("isolation", {"treatments": [0, 1]}),
        ("isolation", {"row_arguments": {"treatment": "offer"}}),
    ],
)
def test_a_treatment_that_does_not_suit_the_task(name, fields, path):
    document, arrays = unpack(FIXTURES / "version_3" / f"{name}.woodlot")
    document["model"] |= fields
    refused(pack(path, document, arrays), "its treatment does not suit its task")


def shapes(n_splits, split=0, leaf=0):
    """Every tree of this size, as its root and its splits' children in preorder."""
    if not n_splits:
        yield ~leaf, []
    for n_left in range(n_splits):
        lefts = shapes(n_left, split + 1, leaf)
        rights = shapes(n_splits - 1 - n_left, split + 1 + n_left, leaf + n_left + 1)
        for (left, on_left), (right, on_right) in itertools.product(lefts, rights):
            yield split, [left, right, *on_left, *on_right]


def is_accepted(children):
    try:
        _check_preorder(np.reshape(children, (-1, 2)), np.array([0, len(children) // 2]))
    except Damage:
        return False
    return True


def test_only_trees_in_preorder_are_accepted():
    valid = [children for _, children in shapes(4)]
    assert len(valid) == 14
    for children in valid:
        assert is_accepted(children)
        for position, other in itertools.product(range(8), range(-6, 5)):
            edited = [*children[:position], other, *children[position + 1 :]]
            assert is_accepted(edited) == (edited in valid)
        for i, j in itertools.combinations(range(8), 2):
            swapped = list(children)
            swapped[i], swapped[j] = swapped[j], swapped[i]
            assert is_accepted(swapped) == (swapped in valid)


def test_a_tree_far_deeper_than_the_stack(path):
    depth = 60_000
    X = np.array([[-5.0], [0.5], [31_000.5], [1e9]])
    woodlot.DecisionTreeRegressor(n_jobs=1).fit(X, X[:, 0]).save(path)
    document, arrays = unpack(path)
    splits = np.arange(depth, dtype=np.int32)
    children = np.column_stack([~splits, splits + 1])
    children[-1, 1] = ~depth
    chain = {
        "split_start": np.array([0, depth]),
        "feature": splits * 0,
        "children": children,
        "threshold": splits.astype(float),
        "gap_left": np.zeros(depth, np.uint8),
        "gain_share": np.zeros(depth, np.float32),
        "value_row": np.arange(depth + 1, dtype=np.int32),
        "cover": np.ones(depth + 1, np.float32),
        "values": np.arange(depth + 1.0)[:, None],
    }
    arrays |= {f"members/0/{name}": array for name, array in chain.items()}
    for name in ("row_count", "variance"):
        arrays.pop(f"members/0/{name}", None)
    tree, expected = woodlot.load(pack(path, document, arrays)), np.array([0, 1, 31_001, depth])
    assert_allclose(tree.predict(X), expected)
    assert_allclose(woodlot.shap_values(tree, X).values.ravel(), expected - depth / 2, rtol=1e-6)
