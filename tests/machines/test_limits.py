"""Past a limit the refusal is clear, and comes before the work that it would have taken."""

import os
import resource
import time
import warnings

import numpy as np
import pytest
from machines.child import count_threads, in_child, limit, spare_memory
from machines.models import FAMILIES, answers, estimator, fitted_answers, table
from numpy.testing import assert_array_equal
from scipy import sparse

import woodlot
from woodlot.model import archive

X, y = table(300)
LONG = 2_000_000


def under_a_cap(name, *args):
    """Run with a few seconds of CPU and 1 GB to spare, which with Python's is under 2 GB."""
    cpu = limit(resource.RLIMIT_CPU, int(time.process_time()) + 20)
    with spare_memory(1 << 30), cpu, warnings.catch_warnings(action="ignore"):
        globals()[name](*args)


def capped(function, *args):
    in_child(under_a_cap, function.__name__, *args)


def zeros(*shape):
    return np.broadcast_to(0.0, shape)


TABLES = {
    "rows": (lambda: (zeros(2**31, 5), zeros(2**31)), "rows; the limit is 2,147,483,647"),
    "sparse rows": (lambda: (sparse.coo_array((2**40, 5)), zeros(2**40)), "rows; the limit"),
    "columns": (lambda: (zeros(300, 1_000_001), y), "columns; the limit is 1,000,000"),
    "sparse columns": (lambda: (sparse.csr_array((300, 2**40)), y), "columns; the limit"),
}
LABELS = {
    "a measurement": lambda: np.random.default_rng(0).normal(size=LONG),
    "a measurement in whole units": lambda: np.random.default_rng(0).integers(5000, size=LONG),
    "a sorted measurement": lambda: np.arange(LONG) // 1000,
    "one class too many": lambda: np.arange(LONG) % 1001,
    "an identifier": lambda: np.arange(LONG),
    "an identifier as text": lambda: np.arange(50_000).astype(str),
    "an identifier in a short table": lambda: np.arange(500),
}


def refuse_table(name):
    make, message = TABLES[name]
    for family in FAMILIES:
        with pytest.raises(ValueError, match=message):
            estimator(family).fit(*make())
        model = estimator(family).fit(X, y)
        with pytest.raises(ValueError, match=message):
            model.predict(make()[0])


@pytest.mark.parametrize("name", TABLES)
def test_a_table_that_is_too_large(name):
    capped(refuse_table, name)


def refuse_labels(name):
    labels = LABELS[name]()
    for family in ("DecisionTree", "RandomForest", "AdaBoost", "GradientBoosting"):
        with pytest.raises(ValueError, match="measurement, use a Regressor"):
            getattr(woodlot, f"{family}Classifier")().fit(zeros(len(labels), 3), labels)


@pytest.mark.parametrize("name", LABELS)
def test_a_target_that_is_not_classes(name):
    capped(refuse_labels, name)


def reach_the_limits():
    labels = np.arange(4000) % 1000
    bits = labels[:, None] >> np.arange(10) & 1
    tree = woodlot.DecisionTreeClassifier(criterion="entropy").fit(bits, labels)
    assert_array_equal(tree.predict(bits), labels)

    categories = np.arange(140_000)[:, None] % 70_000
    tree = woodlot.DecisionTreeRegressor(max_depth=1, categorical_features=[0])
    tree.fit(categories, categories[:, 0] % 2)
    assert_array_equal(tree.predict(categories[:65_534]).round(), categories[:65_534, 0] % 2)
    assert len(set(tree.predict(categories[65_534:70_000]))) == 1


def test_the_most_classes_are_learnt_and_the_rarest_categories_count_as_one():
    capped(reach_the_limits)


def refuse_parameter(name, most):
    for family in FAMILIES:
        if name in estimator(family).get_params():
            for value in (most + 1, 10**30):
                with pytest.raises(ValueError, match=f"{name} must be .* to {most:,}"):
                    estimator(family, **{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("name", "most"),
    [("n_estimators", 10**6), ("max_bins", 65_535), ("n_folds", 100), ("max_samples", 2**31 - 1)],
)
def test_a_parameter_past_its_limit(name, most):
    capped(refuse_parameter, name, most)


def fit_without_limit(family, name):
    no_limit = {"max_depth": None, "max_leaf_nodes": None}
    expected = fitted_answers(family, X, y, **no_limit)
    for value in (10**9, 2**31 - 1, 2**32 + 1, 10**30):
        model = estimator(family, **no_limit | {name: value}).fit(X, y)
        assert_array_equal(answers(model, X), expected)


@pytest.mark.parametrize("name", ["max_depth", "max_leaf_nodes"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_huge_limit_on_a_tree_is_no_limit(family, name):
    capped(fit_without_limit, family, name)


def fit_on_countless_threads():
    before, expected = count_threads(), fitted_answers("forest", X, y, n_estimators=300, n_jobs=1)
    for n_jobs in (10**6, 10**30, -(10**30)):
        found = fitted_answers("forest", X, y, n_estimators=300, n_jobs=n_jobs)
        assert_array_equal(found, expected)
    assert count_threads() - before < max(8, os.cpu_count())


def test_threads_stop_at_the_cores():
    in_child(fit_on_countless_threads)


def test_a_model_too_large_for_a_file(tmp_path, monkeypatch):
    model, path = estimator("forest").fit(X, y), tmp_path / "model.woodlot"
    model.save(path)
    whole = path.read_bytes()
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="the limit for a model file is 1,000"):
        model.save(path)
    assert path.read_bytes() == whole
    with pytest.raises(ValueError, match=r"would unpack to .* is 1,000"):
        woodlot.load(path)
