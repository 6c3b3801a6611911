"""Which folders and files are searched, and what is said about those that cannot be."""

import json
import os

import pytest

from trailsift.engine.usages import find_usages
from trailsift.snapshot.errors import UsageError


def paths(report):
    return [usage.path for usage in report.tools[0].usages]


def kinds(report):
    return [(diagnostic.kind, diagnostic.subject) for diagnostic in report.diagnostics]


def primary():
    notices = []
    return find_usages("renew", notify=notices.append).trails_root, notices


def test_usages_are_ordered_by_root_and_then_path(workspace):
    for name in ("z/trail.yaml", "a.trail.yaml", "a/trail.yaml", "notes.yaml", ".old/trail.yaml", "../more/trail.yaml"):
        workspace.trail(name, "renew")
    more = workspace.path / "more"
    report = find_usages("renew", trails=[workspace.trails, more])
    assert paths(report) == ["a.trail.yaml", "a/trail.yaml", "z/trail.yaml", "trail.yaml"]
    assert [usage.root for usage in report.tools[0].usages] == [str(workspace.trails)] * 3 + [str(more)]


def test_spellings_of_one_folder_count_once(workspace, tmp_path):
    workspace.trail("trail.yaml", "renew")
    (tmp_path / "link").symlink_to(workspace.trails)
    report = find_usages("renew", trails=["link", "workspace/trails/", workspace.trails])
    assert (report.scanned_roots, paths(report)) == ([str(workspace.trails)], ["trail.yaml"])


def test_a_deep_trail_is_found(workspace):
    workspace.trail("d/" * 30 + "trail.yaml", "renew")
    assert len(paths(workspace.find("renew"))) == 1


def test_links_inside_a_root_add_no_copies_and_no_loops(workspace):
    workspace.trail("real/trail.yaml", "renew")
    workspace.trail(".hidden/trail.yaml", "renew")
    for link, target in {
        "alias": "real",
        "real/up": "..",
        "shown": ".hidden",
        "b.trail.yaml": "real/trail.yaml",
    }.items():
        (workspace.trails / link).symlink_to(target)
    report = workspace.find("renew")
    assert (paths(report), kinds(report)) == (["b.trail.yaml", "real/trail.yaml", "shown/trail.yaml"], [])


def test_links_that_lead_out_or_nowhere_are_reported(workspace):
    outside = workspace.trail("../outside/trail.yaml", "renew").resolve()
    (workspace.trails / "a").symlink_to(outside.parent)
    (workspace.trails / "b.trail.yaml").symlink_to(outside)
    (workspace.trails / "c.trail.yaml").symlink_to("nowhere")
    os.mkfifo(workspace.trails / "d.trail.yaml")
    report = workspace.find("renew")
    assert paths(report) == []
    assert kinds(report) == [("folder-unscanned", f"{workspace.trails}/a")] + [
        ("trail-unparseable", f"{workspace.trails}/{name}.trail.yaml") for name in "bcd"
    ]
    assert len(find_usages("renew", trails=[workspace.trails, outside.parent]).warnings) == 2


def test_a_folder_that_cannot_be_listed_is_reported(workspace, monkeypatch):
    workspace.trail("trail.yaml", "renew")
    # A path past the system's limit cannot be listed even by root, whom permissions do not stop.
    monkeypatch.chdir(workspace.trails)
    for _ in range(21):
        os.mkdir("d" * 200)
        os.chdir("d" * 200)
    report = workspace.find("renew")
    (problem,) = report.diagnostics
    assert (problem.kind, problem.severity, paths(report)) == ("folder-unscanned", "incompleteness", ["trail.yaml"])


def test_the_primary_root_is_the_first_setting_that_applies(workspace, home, monkeypatch):
    monkeypatch.chdir(workspace.path)
    with pytest.raises(UsageError, match="No trails folder"):
        primary()
    workspace.trail("trail.yaml", "renew")
    assert primary() == (str(workspace.trails), [])

    folders = [home / "trails", workspace.path / "declared", home / "chosen", home / "from-environment"]
    for folder in folders:
        folder.mkdir()
    default, declared, chosen, from_environment = map(str, folders)
    assert primary() == (default, [])
    workspace.write("trails/config/trailblaze.yaml", "trails: declared")
    assert primary() == (declared, [])
    settings = workspace.write(home / ".trailblaze/trailblaze-settings.json", json.dumps({"trailsDirectory": default}))
    assert primary() == (declared, [])
    settings.write_text(json.dumps({"trailsDirectory": chosen}))
    assert primary() == (chosen, [])
    monkeypatch.setenv("TRAILBLAZE_TRAILS_DIR", from_environment)
    assert primary() == (from_environment, [])
    monkeypatch.setenv("TRAILBLAZE_TRAILS_DIR", "missing")
    assert primary() == (chosen, ["Ignoring TRAILBLAZE_TRAILS_DIR: missing is not a folder."])


def test_the_nearest_workspace_is_used_unless_the_environment_names_another(workspace, monkeypatch):
    for folder in ("a", "b", "other/c"):
        workspace.write(f"{folder}/trail.yaml", "config: {}")
    workspace.write("trailblaze-config/trailblaze.yaml", "trails: a")
    workspace.write("trails/config/trailblaze.yaml", "trails: b")
    other = workspace.write("other/trails/config/trailblaze.yaml", "trails: c")
    monkeypatch.chdir(workspace.path / "b")
    assert primary()[0] == str(workspace.path / "a")
    monkeypatch.setenv("TRAILBLAZE_CONFIG_DIR", str(other.parent))
    assert primary()[0] == str(workspace.path / "other/c")


@pytest.mark.parametrize("value", ["../home", "/", "missing", "''", "[a]", "'unclosed"])
def test_an_unusable_trails_setting_is_ignored_with_a_notice(workspace, monkeypatch, value):
    workspace.trail("trail.yaml", "renew")
    config = workspace.write("trailblaze-config/trailblaze.yaml", f"trails: {value}")
    monkeypatch.chdir(workspace.path)
    root, (notice,) = primary()
    assert root == str(workspace.trails)
    assert str(config) in notice


def test_the_apps_extra_roots_are_searched_once_or_reported(workspace, home, monkeypatch):
    monkeypatch.chdir(workspace.path)
    workspace.trail("trail.yaml", "renew")
    workspace.trail("../extra/trail.yaml", "renew")
    workspace.write("trails/broken.trail.yaml", "")
    extra, gone = str(workspace.path / "extra"), str(home / "gone")
    roots = {"roots": [gone, extra, f"{extra}/", str(workspace.path)]}
    saved = workspace.write(home / ".trailblaze/trailrunner-trail-roots.json", json.dumps(roots))

    report = find_usages("renew")
    assert report.scanned_roots == [str(workspace.trails), extra, str(workspace.path)]
    assert [usage.root for usage in report.tools[0].usages] == [str(workspace.trails), extra]
    assert kinds(report) == [("root-unscanned", gone), ("trail-unparseable", f"{workspace.trails}/broken.trail.yaml")]
    assert workspace.find("renew").scanned_roots == [str(workspace.trails)]

    saved.write_text('{"roots": [')
    assert kinds(find_usages("renew"))[0] == ("root-unscanned", str(saved))


def test_enough_trails_for_several_workers_keep_their_order(workspace):
    names = [f"{number:04}" for number in range(1500)]
    for name in names:
        workspace.trail(f"{name}.trail.yaml", "renew" if int(name) % 2 else "other")
    for name in names[::700]:
        workspace.write(f"trails/{name}.trail.yaml", "[")
    report = workspace.find("renew")
    assert [usage.trail for usage in report.tools[0].usages] == names[1::2]
    assert [each.subject for each in report.diagnostics] == [f"{workspace.trails}/{n}.trail.yaml" for n in names[::700]]
