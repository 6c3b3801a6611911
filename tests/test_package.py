"""The package as a whole: which way imports run, and what start-up loads."""

import ast
import re
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter

import pytest

from support import ROOT

LAYERS = ["snapshot", "surveys", "engine", "cli"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def module_name(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@cache
def imports():
    """The modules of ours that each one names in an import: at its top, in a function or under TYPE_CHECKING.

    That Python also runs the `__init__.py` of each folder on the way does not count.
    """
    files = {module_name(file): file for layer in LAYERS for file in (ROOT / layer).rglob("*.py")}
    graph = {name: set() for name in files}
    for name, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{name} has a relative import"
                for alias in node.names:
                    first, _, named = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").partition(".")
                    if first == "trailsift":
                        graph[name].add(named if named in files else named.rpartition(".")[0])
    assert set().union(*graph.values()) <= files.keys()
    return graph


def folders_in_the_docs(layer):
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = page.partition(f"| In `{layer}/` |")[2].partition("\n\n")[0]
    return re.findall(r"^\| `(\w+)/` \|", table, re.MULTILINE)


def test_packages_import_one_way():
    rank = {name: LAYERS.index(name.partition(".")[0]) for name in imports()}
    assert "surveys.records.record" in imports()["surveys.records.kinds"]
    assert [(name, other) for name, others in imports().items() for other in others if rank[other] > rank[name]] == []


@pytest.mark.parametrize("layer", LAYERS)
def test_folders_import_only_those_listed_before_them_in_the_architecture(layer):
    folders = folders_in_the_docs(layer)
    assert sorted(folders) == sorted(file.parent.name for file in ROOT.glob(f"{layer}/*/__init__.py"))
    # The files at a package's top come first. But the entry point finds the commands, and `demo` runs others by it.
    places = {folder: at for at, folder in enumerate(folders)}
    rank = {name: places.get(name.split(".")[1], -1) for name in imports() if name.startswith(f"{layer}.")}
    rank |= {name: places["commands"] for name in ("cli.main", "cli.__main__") if name in rank}
    # Its `__init__.py` gathers the public names, so it stands for the last of what it imports.
    rank[layer] = max((rank.get(other, -1) for other in imports()[layer]), default=-1)
    assert [(name, other) for name in rank for other in imports()[name] if rank.get(other, -1) > rank[name]] == []


def test_no_files_import_each_other_in_a_cycle():
    TopologicalSorter(imports()).prepare()


def test_nothing_outside_formats_knows_one_runner_from_another():
    runners = tuple(f"snapshot.formats.{name}" for name in ("trailblaze", "playwright", "junit"))
    outside = [name for name in imports() if not name.startswith("snapshot.formats.")]
    assert any(other.startswith(runners) for other in imports()["snapshot.formats.known"])
    assert [(name, other) for name in outside for other in imports()[name] if other.startswith(runners)] == []


def test_help_loads_no_heavy_library():
    script = "import sys; from trailsift.cli.main import run; run(['--help']); print(*sys.modules)"
    printed = run(sys.executable, "-c", script).split()
    assert "trailsift.cli.commands.survey" in printed
    assert {"duckdb", "polars", "pyarrow"}.isdisjoint(printed)
