"""The command line: what goes to stdout, and the exit codes."""

import json
import os

import jsonschema
import pytest

from support import cli, program


def test_stdout_is_one_document_that_fits_the_schema(workspace):
    script = workspace.tool("renew")
    workspace.trail("trail.yaml", "renew")
    workspace.write("trails/broken.trail.yaml", "[")
    workspace.commit()
    script.write_text(script.read_text() + "\n")
    schema = json.loads(cli("usages", "--schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)

    for query in ([" renew", "", "other", "renew "], ["--changed-since", "HEAD"]):
        done = cli("usages", "--json", *query, cwd=workspace.path, env={"TRAILBLAZE_TRAILS_DIR": "missing"})
        report = json.loads(done.stdout)
        jsonschema.validate(report, schema)
        assert "Ignoring TRAILBLAZE_TRAILS_DIR" in done.stderr
        assert [tool["tool"] for tool in report["tools"]] == (["renew", "other"] if "other" in query else ["renew"])

    assert list(report["diagnostics"][0]) == ["kind", "subject", "message", "severity"]
    jsonschema.validate(report | {"addedLater": 1}, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(report | {"schemaVersion": 2})


def test_text_lists_warnings_and_then_hints_and_cannot_steer_the_terminal(workspace):
    workspace.tool("renew")
    workspace.write("trails/a.trail.yaml", 'trail: [{step: "Renew\\n\\e[2J", recording: {all: [{renew: {}}]}}]')
    workspace.write("trails/b.trail.yaml", "[")
    lines = cli("usages", "renew", "typo", "--trails", workspace.trails).stdout.splitlines()
    assert "    step 1: Renew \\x1b[2J" in lines
    warnings, hints = lines.index("Warnings (usages may be missing):"), lines.index("Hints:")
    assert "b.trail.yaml" in lines[warnings + 1]
    assert "typo" in lines[hints + 1]
    assert warnings < hints


def test_a_file_name_that_is_not_utf8_still_gives_json(workspace):
    try:
        workspace.trail(os.fsdecode(b"pr\xeat.trail.yaml"), "renew")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    workspace.write(os.fsdecode(b"trails/\xea/trail.yaml"), "[")
    report = json.loads(cli("usages", "renew", "--json", "--trails", workspace.trails).stdout)
    assert report["tools"][0]["usages"][0]["trail"] == "pr\ufffdt"
    assert len(report["warnings"]) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "Name the tools"),
        (["renew", "--changed-since", "HEAD"], "not both"),
        (["renew"], "No trails folder"),
        (["renew", "--trails", ""], "blank"),
        (["renew", "--trails", "missing"], "not a folder"),
        (["renew", "--trails", "workspace", "--trails", "workspace/trails"], "is inside"),
        (["--changed-since", "HEAD", "--trails", "home"], "no trailblaze-config/trailmaps"),
    ],
)
def test_a_bad_call_exits_3(workspace, arguments, cause):
    workspace.tool("renew")
    done = cli("usages", "--json", *arguments, code=3)
    assert (done.stdout, cause in done.stderr) == ("", True)


def test_changes_outside_a_repository_exit_3(workspace):
    program("git")
    workspace.tool("renew")
    done = cli("usages", "--json", "--changed-since", "HEAD", "--trails", "workspace/trails", code=3)
    assert (done.stdout, "needs a git repository" in done.stderr) == ("", True)


@pytest.mark.parametrize("ref", ["origin/main", "HEAD^{tree}", "", "--all", "^HEAD", "f" * 40])
def test_a_ref_that_names_no_commit_exits_3(workspace, ref):
    workspace.tool("renew")
    workspace.commit()
    done = cli("usages", "--json", f"--changed-since={ref}", "--trails", workspace.trails, code=3)
    assert (done.stdout, "fetch it" in done.stderr) == ("", True)


def test_a_ref_that_cannot_be_read_exits_2(workspace):
    workspace.tool("renew")
    workspace.commit()
    blob = workspace.git("rev-parse", "HEAD:trailblaze-config/trailmaps/library/tools/renew.ts")
    (workspace.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    done = cli("usages", "--json", "--changed-since", "HEAD", "--trails", workspace.trails, code=2)
    assert (done.stdout, "missing or damaged" in done.stderr) == ("", True)


def test_without_git_a_ref_exits_2_but_names_still_work(workspace):
    workspace.tool("renew")
    workspace.commit()
    common = ["usages", "--json", "--trails", workspace.trails]
    done = cli(*common, "--changed-since", "HEAD", env={"PATH": "/nonexistent"}, code=2)
    assert (done.stdout, "git did not start" in done.stderr) == ("", True)
    assert json.loads(cli(*common, "renew", env={"PATH": "/nonexistent"}).stdout)["tools"][0]["sourcePaths"]
