"""`--changed-since`, on real git repositories."""

import shutil

import pytest

from trailsift.engine.usages import find_usages

DEGRADED, FAILED = ("tool-comparison-degraded", "renew"), ("tool-bundling-failed", "renew")
UNSCANNED = ("caller-scan-unavailable", "impactedViaCallers")
MODIFIED = ({"renew": "modified"}, [])
UNCHANGED = ({}, [])


def edit(file):
    file.write_bytes(file.read_bytes() + b"\n")


def test_each_kind_of_change(workspace):
    for name in ("edited", "untouched"):
        workspace.tool(name)
    deleted = workspace.tool("deleted")
    workspace.tool("caller", "await ctx.tools.edited({})")
    workspace.trail("trail.yaml", "deleted", "caller")
    base = workspace.commit()
    deleted.unlink()
    head = workspace.commit()
    edited = workspace.tool("edited", "// a comment counts")
    untracked = workspace.tool("untracked")

    report = workspace.find(changed_since="main~1")

    assert [(tool.tool, tool.change_kind, tool.source_paths, len(tool.usages)) for tool in report.tools] == [
        ("edited", "modified", [str(edited)], 0),
        ("untracked", "added", [str(untracked)], 0),
        ("deleted", "removed", [], 1),
        ("caller", "impactedViaCallers", [str(edited.with_name("caller.ts"))], 1),
    ]
    assert list(report.changed_since.model_dump().items()) == [
        ("ref", "main~1"),
        ("resolvedSha", base),
        ("added", ["untracked"]),
        ("removed", ["deleted"]),
        ("modified", ["edited"]),
        ("impactedViaCallers", ["caller"]),
        ("workingTree", {"headSha": head, "dirty": True}),
    ]
    assert report.diagnostics == []


def test_the_repository_is_left_untouched_and_untracked_files_are_not_dirt(workspace):
    script = workspace.tool("renew")
    workspace.commit()
    workspace.tool("untracked")
    script.touch()

    def everything():
        return {path: path.stat().st_mtime_ns for path in workspace.path.rglob("*")}

    before = everything()
    assert workspace.find(changed_since="HEAD").changed_since.working_tree.dirty is False
    assert everything() == before


def test_the_ref_itself_is_compared_not_the_merge_base(workspace):
    workspace.tool("renew")
    workspace.commit()
    workspace.git("branch", "feature")
    workspace.tool("landed_later")
    landed = workspace.commit()
    workspace.git("tag", "--annotate", "--message=Release", "v1")
    workspace.git("checkout", "feature")
    assert workspace.changes("v1") == ({"landed_later": "removed"}, [])
    assert workspace.find(changed_since="v1").changed_since.resolved_sha == landed
    workspace.git("checkout", "--orphan", "unborn")
    assert workspace.find(changed_since="main").changed_since.working_tree is None


def test_only_scripts_and_descriptors_count(workspace):
    workspace.source("script.js", "export function run() {}")
    descriptor = workspace.source("renew.yaml", "{script: script.js, name: renew}")
    others = [workspace.source(name, "id: a") for name in ("a.tool.yaml", "../trailmap.yaml", "unused.ts")]
    others.append(workspace.trail("trail.yaml", "renew"))
    workspace.commit()
    for file in others:
        edit(file)
    assert workspace.changes() == UNCHANGED
    edit(descriptor)
    assert workspace.changes() == MODIFIED


def test_a_tool_that_gains_a_trailmap_or_differs_in_one_is_modified(workspace):
    workspace.tool("renew")
    workspace.commit()
    copy = workspace.tool("renew", trailmap="kiosk")
    assert workspace.changes() == MODIFIED
    workspace.commit()
    edit(copy)
    assert workspace.changes() == MODIFIED


def test_moving_files_or_the_whole_layout_changes_nothing(workspace):
    script = workspace.tool("renew")
    workspace.commit()
    script.rename(script.with_name("moved.ts"))
    workspace.trailmaps.parent.rename(workspace.trails / "config")
    assert workspace.changes() == UNCHANGED


def test_everything_is_added_if_the_ref_has_no_trailmaps(workspace):
    workspace.commit()
    workspace.tool("renew")
    assert workspace.changes() == ({"renew": "added"}, [])


TSCONFIG = {
    "tsconfig.json": '{"extends": "../base", /* why */ "include": ["**/*.ts",],}',
    "../base.json": '{"compilerOptions": {"paths": {"@lib/*": ["./missing/*", "./lib/*"]}}} // shared',
}
EXPORTS = '{"exports": {"./*": {"types": "./none.d.ts", "import": "./esm/*.js", "default": "./none.js"}}}'


@pytest.mark.parametrize(
    ("imports", "file", "others"),
    [
        ('import { a } from "./helper"; a()', "helper.ts", {}),
        ("import * as all from './helper.js'; all.a()", "helper.ts", {}),
        ('import a, { type B } from "./lib"; use({ a })', "lib/index.ts", {}),
        ('import { a as b } from "./date.utils"; b()', "date.utils.tsx", {}),
        ('import "../../other/tools/helper"', "../../other/tools/helper.ts", {}),
        ('import data from "./data.json" with { type: "json" }; use(data)', "data.json", {}),
        ('export { a } from "./helper"', "helper.ts", {}),
        ('import a = require("./helper")', "helper.js", {}),
        ("const a = require(`./helper.cjs`)", "helper.cjs", {}),
        ('const a = () => import(/* lazy */ "./helper")', "helper.ts", {}),
        ('import "./a"', "c.ts", {"a.ts": 'export * from "./b"', "b.ts": 'import "./a"; import "./c"'}),
        ('import "./a"', "b.js", {"a.js": 'import { unused } from "./b"'}),
        ('import "@lib/helper"', "../lib/helper.ts", TSCONFIG),
        ('import "helper"', "src/helper.ts", {"tsconfig.json": '{"compilerOptions": {"baseUrl": "src"}}'}),
        (
            'import { unused } from "./helper"',
            "helper.ts",
            {"tsconfig.json": '{"compilerOptions": {"verbatimModuleSyntax": true}}'},
        ),
        ('import "#helper"', "lib/a.ts", {"package.json": '{"imports": {"#helper": "./lib/a.ts"}}'}),
        ('import "left"', "../node_modules/left/a.js", {"../node_modules/left/package.json": '{"main": "a"}'}),
        ('import "left/a"', "node_modules/left/a.js", {"node_modules/left/a.ts": ""}),
        ('import "@a/b/c"', "node_modules/@a/b/esm/c.js", {"node_modules/@a/b/package.json": EXPORTS}),
    ],
)
def test_an_edit_to_an_imported_file_modifies_the_tool(workspace, imports, file, others):
    workspace.tool("renew", imports=imports)
    workspace.tool("bystander")
    imported = workspace.source(file, "{}")
    for name, content in others.items():
        workspace.source(name, content)
    workspace.commit()
    assert workspace.changes() == UNCHANGED
    edit(imported)
    assert workspace.changes() == MODIFIED


def test_what_leaves_no_code_behind_is_not_an_import(workspace):
    imports = """
        // import "./helper";
        const text = 'import "./helper"; require("./helper")';
        import type { A } from "./helper";
        import { type B } from "./helper";
        import { C } from "./generated-types";
        export type { D } from "./helper";
        export type * from "./helper";
        import { match } from "@trailblaze/scripting/matcher";
        let e: import("./helper").E | C = match();
        interface Box<in out T> {}
        try { require("optional-package") } catch {}
    """
    workspace.tool("renew", imports=imports)
    helper = workspace.source("helper.ts", "")
    workspace.commit()
    edit(helper)
    assert workspace.changes() == UNCHANGED


def test_links_are_followed_at_the_ref_too(workspace):
    script = workspace.tool("renew", imports='import "./shared/helper"')
    helper = workspace.write("lib/helper.ts", "")
    script.with_name("shared").symlink_to("../../../../lib")
    script.with_name("loop").symlink_to("loop")
    script.with_name("up").symlink_to(".")
    workspace.commit()
    assert workspace.changes() == UNCHANGED
    edit(helper)
    assert workspace.changes() == MODIFIED


def test_line_endings_that_git_converts_are_not_a_change(workspace):
    workspace.write(".gitattributes", "*.ts text eol=crlf")
    script = workspace.tool("renew")
    workspace.commit()
    script.unlink()
    workspace.git("checkout", ".")
    assert b"\r\n" in script.read_bytes()
    assert workspace.changes() == UNCHANGED


def test_a_trailmap_in_a_submodule_is_compared_at_its_recorded_commit(workspace):
    script = workspace.tool("renew")
    submodule = workspace.trailmaps / "library"
    workspace.commit(cwd=submodule)
    workspace.commit()
    assert workspace.changes() == UNCHANGED
    edit(script)
    workspace.commit(cwd=submodule)
    assert workspace.changes() == MODIFIED
    shutil.rmtree(submodule / ".git")
    workspace.commit(cwd=submodule)
    assert workspace.changes() == ({"renew": "added"}, [("tool-inventory-incomplete", "base")])


def test_it_works_inside_a_git_hook(workspace, monkeypatch):
    script = workspace.tool("renew")
    workspace.commit()
    edit(script)
    monkeypatch.chdir(workspace.path)
    monkeypatch.setenv("GIT_DIR", ".git")
    assert workspace.changes() == MODIFIED


def test_callers_are_found_at_any_depth(workspace):
    renew = workspace.tool("renew")
    gone = workspace.tool("gone")
    workspace.source("helper.ts", "export const help = (ctx) => ctx.tools.renew({})")
    callers = {
        "by_method": "await ctx.tools\n.renew<Loan>({}); ctx.tools.by_chain()",
        "by_name": "client.callTool('renew', {})",
        "by_index": 'ctx.tools["renew"]({})',
        "by_chain": "ctx.tools.by_method()",
        "of_removed": "ctx.tools.gone()",
        "of_added": "ctx.tools.fresh()",
    }
    for name, body in callers.items():
        workspace.tool(name, body)
    workspace.tool("by_helper", "help(ctx)", 'import { help } from "./helper"')
    workspace.tool("bystander", '/* ctx.tools.renew() */ ctx.tools.renewAll(); log("renew it"); renew()')
    workspace.commit()
    assert workspace.changes() == UNCHANGED
    edit(renew)
    gone.unlink()
    workspace.tool("fresh", "ctx.tools.renew()")
    impacted = dict.fromkeys([*callers, "by_helper"], "impactedViaCallers")
    assert workspace.changes() == ({"renew": "modified", "fresh": "added", "gone": "removed"} | impacted, [])


@pytest.mark.parametrize(
    ("imports", "cause"),
    [
        ('import fs from "node:fs"; fs.rm()', "cannot resolve 'node:fs'"),
        ('import "./missing"', "cannot resolve './missing'"),
        ("import(`./pages/${name}`)", "line 2 imports a path that is built at run time"),
        ("const = = 1", "line 2 cannot be parsed"),
        ('import "./broken"', "package.json cannot be read"),
    ],
)
def test_imports_that_resolve_on_neither_side_degrade_the_comparison(workspace, imports, cause):
    workspace.tool("renew", imports=f'{imports};\nimport "./helper";')
    helper = workspace.source("helper.ts", "")
    workspace.source("broken/package.json", "{")
    workspace.commit()
    assert workspace.changes() == ({}, [DEGRADED, FAILED])
    assert cause in workspace.find(changed_since="HEAD").warnings[1]
    edit(helper)
    assert workspace.changes() == ({"renew": "modified"}, [DEGRADED, FAILED, UNSCANNED])


def test_imports_that_resolve_on_one_side_count_as_a_change(workspace):
    workspace.write(".gitignore", "generated.ts")
    workspace.tool("renew", imports='import "./generated"')
    workspace.source("generated.ts", "")
    workspace.commit()
    assert workspace.changes() == ({"renew": "modified"}, [DEGRADED, FAILED])


def test_every_diagnostic_in_order(workspace, home, monkeypatch):
    workspace.write(".gitignore", "vendored/")
    workspace.tool("vendor_a", trailmap="vendored")
    workspace.tool("vendor_b", trailmap="vendored")
    workspace.tool("renew", imports='import "node:fs"')
    workspace.source("bad.yaml", "name: no_script")
    workspace.commit()
    workspace.tool("fresh", imports='import "node:os"')
    broken = workspace.write("trails/trail.yaml", "[")
    workspace.write(home / ".trailblaze/trailrunner-trail-roots.json", f'{{"roots": ["{home}/gone"]}}')
    monkeypatch.chdir(workspace.path)

    report = find_usages(changed_since="HEAD")

    assert [tool.tool for tool in report.tools] == ["fresh"]
    assert [(diagnostic.kind, diagnostic.subject) for diagnostic in report.diagnostics] == [
        ("tool-comparison-excluded", "vendored"),
        ("tool-inventory-incomplete", "base"),
        ("tool-inventory-incomplete", "current"),
        DEGRADED,
        FAILED,
        UNSCANNED,
        ("root-unscanned", f"{home}/gone"),
        ("trail-unparseable", str(broken)),
    ]
    assert {diagnostic.severity for diagnostic in report.diagnostics} == {"incompleteness"}
    assert report.warnings == [diagnostic.message for diagnostic in report.diagnostics]
    assert "vendor_a, vendor_b" in report.warnings[0]
    assert all(name in report.warnings[5] for name in ("fresh", "node:os", "renew", "node:fs"))
