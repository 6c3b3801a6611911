"""Which scripts declare which tools."""

import pytest

TWO_TOOLS = "export const one = trailblaze.tool(a)\nexport const two = trailblaze.tool(b)\n"


def sources(workspace, *names):
    report = workspace.find(*names)
    return {tool.tool: tool.source_paths for tool in report.tools if tool.source_paths}, report.warnings


@pytest.mark.parametrize(
    ("descriptor", "names"),
    [
        ("{script: ../lib/both.js, name: named, tools: [{name: first}, {name: second}]}", ["first", "second"]),
        ("{script: ../lib/both.js, name: named, runtime: subprocess}", ["named"]),
        ("{script: ../lib/both.js}", ["one", "two"]),
    ],
)
def test_a_descriptor_names_the_tools_of_its_script(workspace, descriptor, names):
    script = workspace.source("lib/both.js", TWO_TOOLS)
    workspace.source("described/both.yaml", descriptor)
    found = sources(workspace, "first", "second", "named", "one", "two")
    assert found == ({name: [str(script)] for name in names}, [])


def test_a_described_script_is_not_also_a_bare_one(workspace):
    script = workspace.tool("inner")
    workspace.source("outer.yaml", f"{{script: '{script}', name: outer}}")
    assert sources(workspace, "inner", "outer") == ({"outer": [str(script)]}, [])


@pytest.mark.parametrize(
    ("file", "content", "declares"),
    [
        ("a.ts", "\ufeffexport const renew = trailblaze.tool<Input>(run)", True),
        ("deep/a.ts", "//\r\n  export  const renew=\r\n  trailblaze\r\n  .tool (run)", True),
        ("a.ts", "/*\nexport const renew = trailblaze.tool(run)\n*/", True),
        ("a.ts", "// export const renew = trailblaze.tool(run)", False),
        ("a.ts", "export const renew = trailblaze.toolbox(run)", False),
        *(
            (file, "export const renew = trailblaze.tool(run)", False)
            for file in ("a.js", "a.test.ts", "a.d.ts", ".trailblaze/a.ts", "node_modules/b/a.ts", "../a.ts")
        ),
        *((f"a.{kind}.yaml", "id: renew", False) for kind in ("tool", "shortcut", "trailhead", "waypoint")),
    ],
)
def test_one_binding_makes_a_bare_script_a_tool(workspace, file, content, declares):
    script = workspace.source(file, content)
    assert sources(workspace, "renew") == ({"renew": [str(script)]} if declares else {}, [])


def test_two_trailmaps_can_share_a_name(workspace):
    scripts = [str(workspace.tool("renew", trailmap=trailmap)) for trailmap in ("b", "a")]
    assert sources(workspace, "renew") == ({"renew": sorted(scripts)}, [])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.yaml": "script: ["}, "line"),
        ({"a.yaml": "name: one"}, "needs `script`"),
        ({"a.yaml": "{script: gone.ts, name: one}"}, "gone.ts does not exist"),
        ({"a.yaml": "script: a.ts", "a.ts": "export const helper = 1"}, "names no tool"),
        ({"a.ts": TWO_TOOLS}, "several tools (one, two)"),
        ({"z.ts": "export const renew = trailblaze.tool(run)"}, "declares renew twice"),
    ],
)
def test_a_problem_is_reported_and_silences_the_hint(workspace, files, cause):
    script = workspace.tool("renew")
    for name, content in files.items():
        workspace.source(name, content)
    report = workspace.find("renew", "one")
    (problem,) = report.diagnostics
    assert (problem.kind, problem.subject) == ("tool-inventory-incomplete", "current")
    assert report.warnings == [problem.message]
    assert cause in problem.message
    assert [tool.source_paths for tool in report.tools] == [[str(script)], []]


def test_a_name_that_nothing_knows_gets_a_hint_once_there_are_trailmaps(workspace):
    workspace.trail("trail.yaml", "launchApp")
    assert workspace.find("launchapp").diagnostics == []
    workspace.tool("unused")
    report = workspace.find("launchApp", "unused", "launchapp")
    (hint,) = report.diagnostics
    assert (hint.kind, hint.subject, hint.severity) == ("tool-not-in-scripted-inventory", "launchapp", "hint")
    assert "Did you mean launchApp?" in hint.message
    assert report.warnings == []


def test_the_newer_layout_wins(workspace):
    older = workspace.write("trails/config/trailmaps/a/tools/a.ts", "export const renew = trailblaze.tool(run)")
    assert sources(workspace, "renew")[0] == {"renew": [str(older)]}
    newer = workspace.tool("renew")
    assert sources(workspace, "renew")[0] == {"renew": [str(newer)]}
