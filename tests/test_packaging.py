"""What an editable install on one Python cannot show."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
SOURCES = {
    path: path.read_text("utf-8")
    for path in [*ROOT.glob("triaudit/**/*.py"), *ROOT.glob("filters/**/*.py")]
}


def test_the_wheel_holds_every_package():
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    packages = {name if name.startswith("triaudit") else f"triaudit.{name}" for name in folders}
    data = {"triaudit.registries", "triaudit.starter"}
    assert packages | data == set(SETTINGS["tool"]["setuptools"]["packages"])


def test_the_dependencies_are_what_the_code_imports():
    modules = set()
    for node in (node for source in SOURCES.values() for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    # Ray is an extra, and pytest is imported only under the Python that runs the user's tests.
    modules -= {*sys.stdlib_module_names, "triaudit", "ray", "pytest"}
    owners = packages_distributions()
    imported = {owners.get(name, [name])[0].lower().replace("_", "-") for name in modules}
    declared = {re.match(r"[\w-]+", line)[0] for line in SETTINGS["project"]["dependencies"]}
    used_otherwise = {"accelerate", "bitsandbytes", "human-eval", "ruff", "pytest"}
    # A grammar is imported by its name.
    imported |= {name for name in declared if name.startswith("tree-sitter-")}
    assert imported | used_otherwise == declared


def test_no_group_has_a_possessive_quantifier():
    """Debian 12's Python 3.11.2 matches those wrongly. An atomic group does the same job."""
    assert [path.name for path, source in SOURCES.items() if re.search(r"\)[*+?]\+", source)] == []
