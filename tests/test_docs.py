"""Runs the examples of every page, in order, in a copy of the demo's folder, and checks what they are shown to print.

| Block | Is |
|---|---|
| `sh` | Run. A command must exit 0, unless it ends in a comment such as `# exits 1`. |
| `python`, `sql` | Run. |
| Any that starts with a comment such as `# surveys/a.py` | Saved under that name, and run by pytest if it is a test. |
| `output` | All that the last block to run printed, stderr too. `…` stands for any text, and alone for any lines. |
| `text` | Not run: a synopsis, or commands that need CI, a network or a running session. |

To bring the `output` blocks up to date, run this file with `REFRESH_DOCS=1` and read the diff. What was left out stays
left out, and an empty block is filled.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from difflib import SequenceMatcher, get_close_matches
from pathlib import Path

import pytest

from support import ROOT
from support.shop import RECORDINGS
from trailsift.cli.main import build_app, run
from trailsift.engine.demo import prepare
from trailsift.engine.settings.file import find_settings
from trailsift.snapshot import pack

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SAVED_AS = re.compile(r"# ([\w./-]+\.\w+)\n")
HEREDOC = re.compile(r"^cat > (\S+) <<'(\w+)'\n(.*?)^\2$", re.MULTILINE | re.DOTALL)
# Its examples need a workspace of trails, and have a test of their own.
TESTED_ELSEWHERE = {"usages.md"}
GAP = "…"


def fits(shown, printed):
    """Whether these lines could stand for those."""
    lines = (r"(?:.*\n)*?" if line == GAP else ".*".join(map(re.escape, line.split(GAP))) + r"\n" for line in shown)
    return bool(re.fullmatch("".join(lines), "".join(f"{line}\n" for line in printed)))


def refreshed(shown, printed):
    """The printed lines, with the gaps that the shown ones have."""
    printed = [next((each for each in shown if each != GAP and fits([each], [line])), line) for line in printed]
    lines = []
    for _, start, end, first, last in SequenceMatcher(None, shown, printed, autojunk=False).get_opcodes():
        old, new = shown[start:end], printed[first:last]
        if GAP not in old:
            lines += new
            continue
        successors = {each for line in old for each in get_close_matches(line, new, n=1)}
        for line in new:
            lines += [line] if line in successors else [GAP] * (lines[-1:] != [GAP])
    return lines


def run_command(*arguments, code=0):
    assert run(list(arguments)) == code, f"trailsift {shlex.join(arguments)}"


def run_block(language, text, namespace):
    if saved := SAVED_AS.match(text):
        write(saved[1], text)
        if Path(saved[1]).name.startswith("test_"):
            subprocess.run([sys.executable, "-m", "pytest", "-q", saved[1]], check=True)
    elif language == "python":
        exec(text, namespace)
    elif language == "sql":
        run_command("sql", "store", text)
    else:
        for name, _, content in HEREDOC.findall(text):
            write(name, content)
        for line in filter(None, HEREDOC.sub("", text).replace("\\\n", " ").splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            if program != "mkdir":
                assert program == "trailsift", f"This test cannot run: {line}"
                expected = re.search(r"# exits (\d)", line)
                run_command(*arguments, code=int(expected[1]) if expected else 0)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def printed_by(*block):
    """As a terminal shows it, with both streams in one."""
    terminal = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    try:
        with redirect_stdout(terminal), redirect_stderr(terminal):
            run_block(*block)
    finally:
        print(printed := terminal.buffer.getvalue().decode())
    return [line.rstrip() for line in printed.splitlines()]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    """As `trailsift demo` makes it. The other tests' `demo` has no screenshots, so commands say other things of it."""
    prepare(folder := tmp_path_factory.mktemp("docs"))
    pack(folder / "sessions", folder / "store")
    return folder


@pytest.fixture
def in_demo_folder(demo_folder, tmp_path, monkeypatch):
    folder = tmp_path / "trailsift-demo"
    for name in ("store", "surveys"):
        shutil.copytree(demo_folder / name, folder / name)
    # No example changes these.
    for source in (demo_folder / "sessions", demo_folder / "pull-request", RECORDINGS / "1.66" / "blob-report"):
        (folder / source.name).symlink_to(source)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [str(folder), str(folder / "surveys"), *sys.path])


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in TESTED_ELSEWHERE], ids=lambda p: p.stem)
def test_examples_run_and_print_what_is_shown(page, in_demo_folder):
    namespace, printed = {"__name__": "__main__"}, []

    def up_to_date(block):
        language, text = block.groups()
        if language in ("sh", "python", "sql") or (language == "yaml" and SAVED_AS.match(text)):
            printed[:] = printed_by(language, text, namespace)
        elif language == "output" and not fits(shown := text.splitlines(), printed):
            return "\n".join(["```output", *refreshed(shown, printed), "```"])
        return block[0]

    written = page.read_text(encoding="utf-8")
    true = BLOCK.sub(up_to_date, written)
    if os.environ.get("REFRESH_DOCS"):
        page.write_text(true, encoding="utf-8")
    else:
        assert written == true, f"If the new output is right: REFRESH_DOCS=1 pytest tests/test_docs.py -k {page.stem}"


@pytest.mark.parametrize(
    ("shown", "now"),
    [
        ("", "a|Took 3 s|c|12 runs failed"),
        ("a|c|12 runs failed", "a|Took 3 s|c|12 runs failed"),
        ("a|Took … s|c|11 runs failed", "a|Took … s|c|12 runs failed"),
        ("…|11 runs failed", "…|12 runs failed"),
        ("a|gone|…", "a|…"),
        ("a|…12 runs failed", "a|Took 3 s|c|…12 runs failed"),
    ],
)
def test_stale_output_is_noticed_and_refreshed_with_its_gaps(shown, now):
    shown, now, printed = shown.split("|"), now.split("|"), ["a", "Took 3 s", "c", "12 runs failed"]
    assert not fits(shown, printed)
    assert refreshed(shown, printed) == now
    assert fits(now, printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_output_is_shown_unchecked(page):
    text = page.read_text(encoding="utf-8")
    marked = BLOCK.sub(lambda block: f"<{block[1]}>", text)
    assert re.findall(r"<(?:sh|python|sql)>\s*<(?:text|json|)>|<console>", marked) == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def leads_somewhere(file, anchor):
    return file.exists() and (not anchor or anchor in anchors_of(file))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [(to, at) for to, at in links if not leads_somewhere(page.parent / to if to else page, at)] == []


def test_the_pages_that_the_source_names_are_there():
    folders = ("snapshot", "surveys", "engine", "cli", "bench", "tests")
    files = [file for name in folders for ending in ("py", "js") for file in (ROOT / name).rglob(f"*.{ending}")]
    named = {
        each for file in files for each in re.findall(r"\b(docs/[\w-]+\.md)(?:#([\w-]+))?", file.read_text("utf-8"))
    }
    assert named
    assert [(to, at) for to, at in named if not leads_somewhere(ROOT / to, at)] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


def test_every_command_is_shown_in_an_example():
    examples = "".join(text for page in PAGES for _, text in BLOCK.findall(page.read_text(encoding="utf-8")))
    names = [command.name for command in build_app().registered_commands]
    assert "pack" in names
    assert [name for name in names if f"trailsift {name}" not in examples] == []


def test_the_settings_file_that_is_shown_loads(tmp_path):
    [text] = [text for page in PAGES for kind, text in BLOCK.findall(page.read_text("utf-8")) if kind == "toml"]
    (tmp_path / "trailsift.toml").write_text(text, encoding="utf-8")
    assert [each.test for each in find_settings(tmp_path).decided.known] == ["rewards/redeem-free-drink"]
