"""Every form of the gate's answer, and that session text stays text in each."""

import json
import re
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from support import ROOT, cli, program
from trailsift.engine import open_store
from trailsift.snapshot.ci_services import ci_tags

HOSTILE = "::error::x\n::stop-commands::y ##[error]z @everyone </failure>]]>|` 100%0A"


def test_one_call_writes_every_form(ci, tmp_path):
    ci.main(("Slow", None), None)
    head = ci.build("mine", "Slow", steady0=["Wrong total"], steady1=["Odd", None], without=["steady2"])
    files = [each for name in ("a.md", "a.json", "a.xml", "table=a.log") for each in ("--out", name)]
    printed = cli("gate", ci.packed(), *files, "--rerun-list", "rerun.txt", code=1).stdout
    assert printed.startswith(f"BLOCKED: build {head} has 1 failure that nothing excuses.\n")
    assert (tmp_path / "a.log").read_text() == printed
    session, place = re.search(r"Evidence: (\S+) (\S+)", printed).groups()
    assert "Wrong total" in cli("show", ci.store, session, place).stdout
    assert (tmp_path / "a.md").read_text().startswith("### BLOCKED")
    assert json.loads((tmp_path / "a.json").read_text())["blocking"][0]["cause"] == "Wrong total"
    failures = [case.get("name") for case in ElementTree.parse(tmp_path / "a.xml").iterfind(".//testcase[failure]")]
    assert failures == ["steady0"]
    assert [line[-7:] for line in (tmp_path / "rerun.txt").read_text().splitlines()] == ["steady0", "steady2"]
    assert "needs one of the endings" in cli("gate", ci.store, "--out", "a.html", code=3).stderr


def test_session_text_starts_no_command_mentions_nobody_and_breaks_no_xml(ci, tmp_path):
    ci.build("main", **{HOSTILE + "2": [HOSTILE], HOSTILE + "3": [None]})
    ci.build("mine", **{HOSTILE: [HOSTILE], HOSTILE + "2": [HOSTILE]})
    environment = {"GITHUB_STEP_SUMMARY": tmp_path / "summary.md"}
    printed = {
        format: cli("gate", ci.packed(), "--format", format, env=environment, code=1).stdout
        for format in ("table", "markdown", "json", "junit", "github")
    }
    for format, text in printed.items():
        commands = re.findall(r"^\s*::([\w-]+)(?: title=[^:,]*,file=[^:,]*::)?", text, re.MULTILINE)
        assert commands == ["error", "notice"] * (format == "github") and "##[" not in text, format
    assert "100%250A" in printed["github"]
    assert (tmp_path / "summary.md").read_text() == printed["markdown"].replace("##\\[", "##[")
    outside_code = re.sub(r"(`+) ?.*? ?\1(?!`)", "", printed["markdown"])
    assert "@everyone" in printed["markdown"] and "@everyone" not in outside_code
    assert "</failure>]]>" in ElementTree.fromstring(printed["junit"]).find(".//testcase[failure]").get("name")
    assert json.loads(printed["json"])["blocking"][0]["test"] == HOSTILE


def test_the_comment_fits_a_pull_request(ci):
    ci.build("mine", **{f"test{n}{'x' * 200}": [f"{chr(97 + n % 26)}{'word ' * 60}"] for n in range(300)})
    comment = cli("gate", ci.packed(), "--format", "markdown", "--limit", "0", code=1).stdout
    assert 20_000 < len(comment) < 65_536 and "more. --limit 0" in comment


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (
            "GITHUB_ACTIONS=true GITHUB_RUN_ID=71 GITHUB_RUN_ATTEMPT=2 GITHUB_REF=refs/pull/5/merge "
            "GITHUB_REF_NAME=5/merge GITHUB_HEAD_REF=fix GITHUB_SHA=abc",
            "71 fix abc 5",
        ),
        ("GITHUB_ACTIONS=true GITHUB_RUN_ID=72 GITHUB_REF_NAME=main GITHUB_HEAD_REF= GITHUB_SHA=abc", "72 main abc"),
        ("GITHUB_ACTIONS=true GITHUB_RUN_ID=73 GITHUB_REF=refs/pull/6/merge GITHUB_HEAD_REF=main", "73 pr-6/main 6"),
        (
            "GITLAB_CI=true CI_PIPELINE_ID=9 CI_COMMIT_REF_NAME=fix CI_COMMIT_SHA=abc CI_MERGE_REQUEST_IID=4",
            "9 fix abc 4",
        ),
        (
            "BUILDKITE=true BUILDKITE_PIPELINE_SLUG=app BUILDKITE_BUILD_NUMBER=8 BUILDKITE_BRANCH=main "
            "BUILDKITE_COMMIT=HEAD BUILDKITE_PULL_REQUEST=false",
            "app-8 main",
        ),
        (
            "CIRCLECI=true CIRCLE_WORKFLOW_ID=new CIRCLE_WORKFLOW_WORKSPACE_ID=first CIRCLE_BRANCH=fix CIRCLE_SHA1=abc "
            "CIRCLE_PULL_REQUEST=https://example.com/pull/3",
            "first fix abc 3",
        ),
        (
            "JENKINS_URL=x BUILD_TAG=jenkins-app-PR-2-1 BRANCH_NAME=PR-2 CHANGE_BRANCH=fix CHANGE_ID=2",
            "app-PR-2-1 fix 2",
        ),
        ("JENKINS_URL=x BUILD_TAG=jenkins-app-7 GIT_BRANCH=origin/main GIT_COMMIT=abc", "app-7 main abc"),
        ("CI=true", ""),
    ],
)
def test_each_services_variables(variables, expected):
    assert " ".join(ci_tags(dict(each.split("=") for each in variables.split())).values()) == expected


def workflow(name):
    text = (ROOT / "docs" / "workflows.md").read_text(encoding="utf-8")
    return re.search(rf"```yaml\n(# {re.escape(name)}\n.*?)```", text, re.DOTALL)[1]


def test_the_github_workflow_passes_actionlint(tmp_path):
    (tmp_path / "tests.yml").write_text(workflow(".github/workflows/tests.yml"))
    done = subprocess.run([program("actionlint"), tmp_path / "tests.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def commands_of(service):
    """Each job's trailsift commands."""
    if service == "github":
        jobs = yaml.safe_load(workflow(".github/workflows/tests.yml"))["jobs"]
        lines = {
            name: "\n".join(step.get("run", "") for step in job["steps"]).splitlines() for name, job in jobs.items()
        }
    else:
        jobs = yaml.safe_load(workflow(".gitlab-ci.yml")).items()
        lines = {name: job["script"] + job.get("after_script", []) for name, job in jobs if "script" in job}
    return {
        name: [shlex.split(each)[1:] for each in own if each.startswith("trailsift ")] for name, own in lines.items()
    }


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_workflows_commands_gate_a_pull_request(service, ci, tmp_path):
    jobs = commands_of(service)

    def run(job, build, branch, code=0):
        variables = {
            "github": {"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": build, "GITHUB_REF_NAME": branch},
            "gitlab": {"GITLAB_CI": "true", "CI_PIPELINE_ID": build, "CI_COMMIT_REF_NAME": branch},
        }[service]
        assert jobs[job]
        for command in jobs[job]:
            cli(*command, env={**variables, "TRAILSIFT_STORE": ci.store}, code=code)

    def shard(build, branch, *pay, **options):
        shutil.rmtree(tmp_path / "test-results", ignore_errors=True)
        (ci.root / "runs" / branch / ci.build(branch, *pay, **options)).rename(tmp_path / "test-results")
        run("test", build, branch)

    shard("1", "main")
    first, second = ["pay", *(f"steady{n}" for n in range(4))], [f"steady{n}" for n in range(4, 9)]
    shard("2", "fix", "Wrong total", without=second)
    run("gate", "2", "fix", code=2)
    shard("2", "fix", without=first)
    run("gate", "2", "fix", code=1)
    assert "Wrong total" in (tmp_path / "comment.md").read_text()
    # The failed job is run again.
    shard("2", "fix", without=second)
    run("gate", "2", "fix")
    assert open_store(ci.store).sql("SELECT verdict FROM verdicts WHERE test = 'pay' AND build = '2'").item() == (
        "passed_on_retry"
    )
    run("retention", "3", "main")


def test_pack_ci_outside_ci_says_what_to_do(ci):
    ci.main(None)
    assert "--tag build=NAME" in cli("pack", "runs", "--out", "store", "--ci", code=3).stderr


def test_a_survey_gate_as_junit(demo, ci):
    def results(store, *options, code):
        printed = cli("survey", store, "--builtin", "--fail-on", "crashes", "--format", "junit", *options, code=code)
        return [[each.tag for each in case] for case in ElementTree.fromstring(printed.stdout).iter("testcase")]

    assert results(demo.store, "--build", "1041", code=0) == [[]]
    assert {*map(tuple, results(demo.store, "--build", "1044", code=1))} == {("failure",)}
    ci.main(None)
    assert results(ci.packed(), code=2) == [["error"]]
