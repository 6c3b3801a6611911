"""Runs the examples of every page, in order, in a copy of the demo's folder."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, cli
from trailsift.engine import open_store

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SAVED_AS = re.compile(r"# ([\w./-]+\.\w+)\n")
HEREDOC = re.compile(r"^cat > (\S+) <<'(\w+)'\n(.*?)^\2$", re.MULTILINE | re.DOTALL)
# Its examples need a workspace of trails, and have a test of their own.
TESTED_ELSEWHERE = {"usages.md"}


def run_commands(text):
    for name, _, content in HEREDOC.findall(text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content, encoding="utf-8")
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("trailsift "):
            expected = re.search(r"# exits (\d)", line)
            cli(*shlex.split(line, comments=True)[1:], code=int(expected[1]) if expected else 0)


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in TESTED_ELSEWHERE], ids=lambda p: p.stem)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    folder = tmp_path / "trailsift-demo"
    for name in ("store", "surveys"):
        shutil.copytree(demo.root / name, folder / name)
    if any("--write" in text or "mark" in text for _, text in blocks):
        shutil.copytree(demo.sessions, folder / "sessions")
    else:
        (folder / "sessions").symlink_to(demo.sessions)
    (folder / "pull-request").symlink_to(demo.root / "pull-request")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [str(folder), str(folder / "surveys"), *sys.path])
    namespace = {"__name__": "__main__"}
    for language, text in blocks:
        if language in ("python", "yaml") and (saved := SAVED_AS.match(text)):
            path = folder / saved[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            if path.name.startswith("test_"):
                subprocess.run([sys.executable, "-m", "pytest", "-q", path], check=True)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sql":
            open_store("store").sql(text)
        elif language == "sh":
            run_commands(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
