"""What the package says of itself. `.ci/wheel` checks a built wheel."""

import pydoc
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import woodlot
from woodlot.extras import REQUIREMENTS

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def test_the_version_is_the_projects():
    assert woodlot.__version__ == PROJECT["version"]


def test_an_extras_install_command_has_the_projects_requirements():
    extras = PROJECT["optional-dependencies"]
    for_users = extras.keys() - {"test", "lint", "docs", "benchmark"}
    assert {extra: extras[extra] for extra in for_users} == REQUIREMENTS


@pytest.mark.parametrize("name", woodlot.__all__)
def test_a_public_name_is_documented(name):
    assert getattr(woodlot, name).__name__ == name
    assert getattr(woodlot, name).__doc__


def test_help_needs_no_extra(monkeypatch):
    for subpackage in ("dask", "plot"):
        monkeypatch.delitem(vars(woodlot), subpackage, raising=False)
        monkeypatch.setitem(sys.modules, f"woodlot.{subpackage}", None)
    assert "RandomForestClassifier" in pydoc.render_doc(woodlot)


def test_importing_the_package_imports_no_dependency():
    code = "import sys, woodlot; sys.exit({'numpy', 'polars', 'sklearn'} & set(sys.modules) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)
