"""Imports point one way, and commands that need no model load no model library."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"core", "errors", "progress"},
    {"files", "cache"},
    {"registry", "estimators", "languages"},
    {"filters", "datasets", "network", "sandbox"},
    {"attacks", "models", "floor"},
    {"filtering"},
    {"gates"},
    {"audit"},
    {"bounds"},
    {"reports"},
    {"studies"},
    {"api"},
    {"cli"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}


def imports():
    for path in [*ROOT.glob("triaudit/**/*.py"), *ROOT.glob("filters/*.py")]:
        package = next(part for part in path.relative_to(ROOT).parts if part != "triaudit")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path, package.removesuffix(".py"), (prefix + alias.name).split(".")


def test_a_package_imports_only_those_below_it():
    own = [(path, package, name[1]) for path, package, name in imports() if name[0] == "triaudit"]
    assert len(own) > 100
    assert [
        (str(path), to)
        for path, package, to in own
        if to != package and DEPTH[to] >= DEPTH[package]
    ] == []


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions, and those for type checking, count too."""
    found = [
        (
            ".".join(["triaudit", *path.relative_to(ROOT).with_suffix("").parts])
            .replace("triaudit.triaudit", "triaudit")
            .removesuffix(".__init__"),
            name,
        )
        for path, _, name in imports()
    ]
    graph = {module: set() for module, _ in found}
    for module, name in found:
        graph[module] |= {next((n for n in map(".".join, (name, name[:-1])) if n in graph), "")}
    assert len(list(TopologicalSorter(graph).static_order())) > 100


def test_only_back_ends_load_language_models():
    assert {package for _, package, name in imports() if name[0] == "transformers"} == {"models"}


@pytest.mark.parametrize(
    "command",
    [
        ["--help"],
        ["floor", "--filter", "combined"],
        ["run-filter", "--filter", "combined"],
        ["bound", "--coverage", "1"],
    ],
    ids=lambda command: command[0],
)
@pytest.mark.slow
def test_commands_with_no_model_do_not_import_torch(cli, command):
    done = cli(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert (done.code, "typer" in imported, "torch" in imported) == (0, True, False)
