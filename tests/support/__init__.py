"""What tests share: the command line as a user runs it, and optional reference data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REFERENCE_DATA = Path(os.environ.get("TRAILSIFT_REFERENCE_DATA", ROOT.parent / "shared"))
COMMAND = [sys.executable, "-m", "trailsift.cli"]

needs_reference_data = pytest.mark.skipif(
    not (REFERENCE_DATA / "conformance").is_dir(),
    reason="Trailblaze's reference data is not here; set TRAILSIFT_REFERENCE_DATA to its folder",
)


def trailsift(*arguments, code=0, cwd=None, env=None, stdin=None):
    """Runs the command in its own process, and checks its exit code and that it printed no traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin or "",
        timeout=180,
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr or done.stdout
    return done


def program(name):
    """The path of a program that a test needs. Without it the test is skipped, except in CI."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
