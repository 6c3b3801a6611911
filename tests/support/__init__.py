"""What tests share: the command line as a user runs it, and optional reference data."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

from trailsift.cli.main import run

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


def cli(*arguments, code=0, cwd=None, env=None, stdin=None):
    """Like `trailsift`, but in this process, which spares the start-up."""
    out, err, given = (io.TextIOWrapper(io.BytesIO(data), "utf-8") for data in (b"", b"", (stdin or "").encode()))
    with (
        chdir(cwd or "."),
        mock.patch.dict(os.environ, {name: str(value) for name, value in (env or {}).items()}),
        mock.patch("sys.stdin", given),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        returned = run(list(map(str, arguments)))
    stdout, stderr = (stream.flush() or stream.buffer.getvalue().decode(errors="replace") for stream in (out, err))
    assert returned == code, stderr or stdout
    return subprocess.CompletedProcess(arguments, returned, stdout, stderr)


def program(name):
    """The path of a program that a test needs. Without it the test is skipped, except in CI."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
