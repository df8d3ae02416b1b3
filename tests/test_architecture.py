"""Imports flow one way, between the three packages and between the parts of each."""

import ast
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = [file for package in ["bench", "datasets", "models"] for file in (ROOT / package).rglob("*.py")]


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def needs(depth):
    """What each package, or each part of one, imports of the others."""
    graph = defaultdict(set)
    for file in FILES:
        own = file.relative_to(ROOT).with_suffix("").parts[:depth]
        found = {tuple(name[1 : depth + 1]) for name in imports(file) if name[0] == "faultgraph"}
        graph[own] |= found - {own, ()}
    return graph


def test_models_and_datasets_stand_alone():
    assert needs(1) == {("bench",): {("models",), ("datasets",)}, ("models",): set(), ("datasets",): set()}


def test_no_two_parts_need_each_other():
    order = list(TopologicalSorter(needs(2)).static_order())
    assert (
        order.index(("bench", "training")) < order.index(("bench", "runner")) < order.index(("bench", "cli"))
    )


def test_one_module_imports_dgl():
    assert [file.name for file in FILES if any(name[0] == "dgl" for name in imports(file))] == [
        "dgl_import.py"
    ]


def test_the_source_mocks_nothing():
    assert [file.name for file in FILES if any(name[0] == "unittest" for name in imports(file))] == []


def test_no_two_classes_share_a_name():
    nodes = (node for file in FILES for node in ast.parse(file.read_bytes()).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
