"""What the package says of itself. `.ci/wheel` checks a built wheel."""

import ast
import graphlib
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


def test_no_modules_import_each_other_in_a_circle():
    root = Path(woodlot.__file__).parent
    names = {}
    for path in root.rglob("*.py"):
        parts = path.relative_to(root.parent).with_suffix("").parts
        names[path] = ".".join(parts).removesuffix(".__init__")
    modules, imports = set(names.values()) - {"woodlot"}, {}
    for path, name in names.items():
        imports[name] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                targets = (f"{node.module}.{alias.name}" for alias in node.names)
                imports[name] |= {t if t in modules else node.module for t in targets} & modules
    assert "woodlot.fit" in imports["woodlot.estimators.base"]
    # This raises an error that lists the circle.
    graphlib.TopologicalSorter(imports).prepare()
