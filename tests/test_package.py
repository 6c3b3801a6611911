"""The package as a whole: which way imports run, and what start-up loads."""

import ast
import subprocess
import sys

import pytest

from support import ROOT

LAYERS = ["snapshot", "surveys", "engine", "cli"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(layer):
    above = tuple(f"trailsift.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    imported = {
        (name, file)
        for file in (ROOT / layer).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in (f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip(".") for alias in node.names)
    }
    assert any(name.startswith("trailsift.") for name, _ in imported)
    assert [(name, file) for name, file in imported if name.startswith(above)] == []


def test_help_loads_no_heavy_library():
    script = "import sys; from trailsift.cli.main import run; run(['--help']); print(*sys.modules)"
    printed = run(sys.executable, "-c", script).split()
    assert "trailsift.cli.commands.survey" in printed
    assert {"duckdb", "polars", "pyarrow"}.isdisjoint(printed)


def test_the_folders_of_snapshot_import_one_way():
    rooms = ["", "parallel", "inputs", "privacy", "formats", "tables", "store", "packing", "upkeep"]
    assert {folder.parent.name for folder in ROOT.glob("snapshot/*/__init__.py")} == set(rooms[1:])
    upward = []
    for file in set((ROOT / "snapshot").rglob("*.py")) - {ROOT / "snapshot" / "__init__.py"}:
        room = file.relative_to(ROOT / "snapshot").parts[0] if file.parent.name != "snapshot" else ""
        above = tuple(f"trailsift.snapshot.{name}" for name in rooms[rooms.index(room) + 1 :])
        modules = (node.module for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom))
        upward += [(file.name, module) for module in modules if ".".join(module.split(".")[:3]) in above]
    assert upward == []
