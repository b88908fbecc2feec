"""Runs the installed scikit-learn's own tests of forests and boosting on Woodlot's estimators.

    python benchmarks/compatibility.py [--extra-trees] [pytest's arguments]

Boosting uses the textbook preset, which has scikit-learn's defaults, and every estimator uses one
thread. Nothing else is adapted. The tests of extra trees run only with --extra-trees. The tests of
RandomTreesEmbedding never run, because Woodlot does not have that class.
"""

import inspect
import sys
from collections import Counter

import pytest
import sklearn.ensemble

import woodlot
from woodlot.estimators.families import FAMILIES

MODULES = ("test_forest", "test_gradient_boosting", "test_weight_boosting")


def replace_estimators():
    for family in ("forest", "extra_trees", "adaboost", "boosting"):
        for task in ("classification", "regression"):
            cls = FAMILIES[family][task]
            defaults = inspect.unwrap(cls.__init__).__kwdefaults__
            defaults |= {"n_jobs": 1} | ({"preset": "textbook"} if family == "boosting" else {})
            setattr(sklearn.ensemble, cls.__name__, cls)


class Tally:
    def __init__(self, of_extra_trees):
        self.of_extra_trees, self.n_run, self.failed = of_extra_trees, 0, Counter()

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if self.is_wanted(item)]

    def is_wanted(self, item):
        """Select a test by its parameters, or else by the classes that its code names."""
        words = str(getattr(item, "callspec", None) and item.callspec.params)
        if "ExtraTrees" not in words and "RandomForest" not in words:
            words += inspect.getsource(item.function)
        is_extra = "ExtraTrees" in words and "RandomForest" not in words
        return "RandomTreesEmbedding" not in words and is_extra == self.of_extra_trees

    def pytest_runtest_logreport(self, report):
        self.n_run += report.when == "setup"
        if report.failed or report.skipped:
            self.failed[report.nodeid.rpartition("::")[2].partition("[")[0]] += 1


def main(arguments):
    replace_estimators()
    tally = Tally("--extra-trees" in arguments)
    modules = [f"sklearn.ensemble.tests.{name}" for name in MODULES]
    others = [argument for argument in arguments if argument != "--extra-trees"]
    pytest.main(["-q", "--tb=no", "-p", "no:cacheprovider", "--pyargs", *modules, *others], [tally])

    for name, n_failed in tally.failed.items():
        print(f"{n_failed:3} did not pass: {name}")
    print(
        f"Woodlot {woodlot.__version__} passes {tally.n_run - tally.failed.total()} of "
        f"{tally.n_run} tests of scikit-learn {sklearn.__version__}."
    )


if __name__ == "__main__":
    main(sys.argv[1:])
