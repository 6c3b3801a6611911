"""What a new user does first: install trailsift, run the demo, and try the commands that it suggests."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from support import ROOT, cli, program
from trailsift.engine import demo

LAYERS = ["snapshot", "surveys", "engine", "cli"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, folder / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def sources_in(folder):
    return {file.relative_to(folder): file.read_bytes() for layer in LAYERS for file in (folder / layer).rglob("*.*")}


def install(wanted, checkout):
    """Checks that exactly the checkout's sources are installed, and gives a way to run that copy's command."""
    target = checkout.with_name("installed")
    options = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--disable-pip-version-check"
    run(sys.executable, "-m", "pip", "install", *options, "--target", target, wanted)
    assert sorted(os.listdir(target / "trailsift")) == sorted(LAYERS)
    assert sources_in(target / "trailsift") == sources_in(checkout)
    assert not any((target / layer).exists() for layer in LAYERS)

    elsewhere = {"env": {**os.environ, "PYTHONPATH": str(target)}, "cwd": target.parent}
    where = run(sys.executable, "-c", "import trailsift.cli as c; print(c.__file__)", **elsewhere)
    assert where.startswith(str(target))
    return lambda *arguments: run(sys.executable, target / "bin" / "trailsift", *arguments, **elsewhere)


def test_a_copy_from_a_wheel_runs_the_demo_and_the_commands_that_it_suggests_work(checkout, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", checkout)
    folder = tmp_path / "my demo"

    printed = install(next(checkout.glob("dist/*.whl")), checkout)("demo", "--output-dir", folder)

    assert "**checkout_conflict**" in printed and "request POST /v2/checkout → 409" in printed
    assert (folder / "report" / "report.html").stat().st_size > 100_000
    change_folder, *commands = printed.partition("Then try:\n")[2].splitlines()
    assert shlex.split(change_folder) == ["cd", str(folder)] and commands
    for command in commands:
        cli(*shlex.split(command, comments=True)[1:], cwd=folder, stdin="SELECT 1")


def test_a_copy_from_a_git_url_is_the_same(checkout):
    git = program("git"), "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *step)
    assert "demo" in install(f"git+{checkout.as_uri()}", checkout)("--help")


def test_only_a_demo_is_replaced_and_its_edited_surveys_survive(tmp_path, monkeypatch):
    folder = tmp_path / "trailsift-demo"
    (folder / "store").mkdir(parents=True)
    assert "trailsift-demo exists and is not a demo" in cli("demo", cwd=tmp_path, code=3).stderr
    (folder / "store").rmdir()

    monkeypatch.setattr(demo, "SESSION_COUNT", 2)
    demo.prepare(folder)
    (folder / "store").mkdir()
    (survey := folder / "surveys" / "coffee_survey.py").write_text("# Edited")
    demo.prepare(folder)
    assert (survey.read_text(), (folder / "store").exists()) == ("# Edited", False)
