import os
import subprocess
from textwrap import dedent

import pytest

from support import program
from trailsift.engine.usages import find_usages


class Workspace:
    """A Trailblaze workspace on disk, which becomes a git repository at its first commit."""

    def __init__(self, path):
        self.path = path
        self.trails = path / "trails"
        self.trailmaps = path / "trailblaze-config/trailmaps"
        self.trails.mkdir(parents=True)

    def write(self, path, content):
        file = self.path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return file

    def trail(self, path, *tools):
        """A trail with one step, which calls the tools on Android."""
        calls = ", ".join(f"{tool}: {{}}" for tool in tools)
        return self.write(self.trails / path, f"trail:\n  - step: Do it\n    recording:\n      android: [{calls}]\n")

    def source(self, path, content, trailmap="library"):
        return self.write(self.trailmaps / trailmap / "tools" / path, content)

    def tool(self, name, body="", imports="", trailmap="library"):
        script = (
            f'import {{ trailblaze }} from "@trailblaze/scripting";\n{imports}\n'
            f"export const {name} = trailblaze.tool(async (input, ctx) => {{\n  {body}\n}});\n"
        )
        return self.source(f"{name}.ts", script, trailmap)

    def git(self, *arguments, cwd=None):
        done = subprocess.run(
            [program("git"), *arguments], cwd=cwd or self.path, check=True, capture_output=True, text=True
        )
        return done.stdout.strip()

    def commit(self, cwd=None):
        if not ((cwd or self.path) / ".git").exists():
            self.git("init", "--initial-branch=main", cwd=cwd)
        self.git("add", "--all", cwd=cwd)
        self.git("commit", "--allow-empty", "--message=Save the workspace", cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def find(self, *tools, **options):
        return find_usages(tools, trails=[self.trails], **options)

    def changes(self, ref="HEAD"):
        """The changed tools with their kinds, and the kind and subject of each diagnostic."""
        report = self.find(changed_since=ref)
        return {tool.tool: tool.change_kind for tool in report.tools}, [(d.kind, d.subject) for d in report.diagnostics]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps the developer's own Trailblaze and git settings out of the tests."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith(("TRAILBLAZE_", "GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    (folder / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")
