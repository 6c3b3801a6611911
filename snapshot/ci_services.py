"""The build, branch, commit and pull request that a CI service's variables give."""

import re
from collections.abc import Callable, Mapping

from trailsift.snapshot.errors import UsageError

_Variables = Callable[[str], str]
# A fork's branch may have such a name too, and a pull request's failures must never become the base's history.
_TRUNKS = ("main", "master", "trunk", "develop", "development", "dev", "next")


def _github(get: _Variables) -> dict[str, str]:
    pull = re.match(r"refs/pull/(\d+)/", get("GITHUB_REF"))
    branch = get("GITHUB_HEAD_REF") or get("GITHUB_REF_NAME")
    return {"build": get("GITHUB_RUN_ID"), "branch": branch, "commit": get("GITHUB_SHA"), "pr": pull[1] if pull else ""}


def _gitlab(get: _Variables) -> dict[str, str]:
    branch = get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME") or get("CI_COMMIT_REF_NAME")
    pull = get("CI_MERGE_REQUEST_IID") or get("CI_EXTERNAL_PULL_REQUEST_IID")
    return {"build": get("CI_PIPELINE_ID"), "branch": branch, "commit": get("CI_COMMIT_SHA"), "pr": pull}


def _buildkite(get: _Variables) -> dict[str, str]:
    # Numbers are unique only within a pipeline.
    build = get("BUILDKITE_BUILD_NUMBER") and f"{get('BUILDKITE_PIPELINE_SLUG')}-{get('BUILDKITE_BUILD_NUMBER')}"
    # A build that was started by hand may name no commit.
    commit = get("BUILDKITE_COMMIT").removesuffix("HEAD")
    pull = get("BUILDKITE_PULL_REQUEST").removesuffix("false")
    return {"build": build.lstrip("-"), "branch": get("BUILDKITE_BRANCH"), "commit": commit, "pr": pull}


def _circleci(get: _Variables) -> dict[str, str]:
    # Each job has a number of its own, and a rerun from failed has a new workflow id but the same workspace.
    build = get("CIRCLE_WORKFLOW_WORKSPACE_ID") or get("CIRCLE_WORKFLOW_ID")
    pull = get("CIRCLE_PR_NUMBER") or get("CIRCLE_PULL_REQUEST").rpartition("/")[2]
    return {
        "build": build,
        "branch": get("CIRCLE_BRANCH") or get("CIRCLE_TAG"),
        "commit": get("CIRCLE_SHA1"),
        "pr": pull,
    }


def _jenkins(get: _Variables) -> dict[str, str]:
    # Every job, and so every branch of a multibranch project, counts its builds from 1.
    build = get("BUILD_TAG").removeprefix("jenkins-") or get("BUILD_NUMBER")
    branch = get("CHANGE_BRANCH") or get("BRANCH_NAME") or get("GIT_BRANCH").removeprefix("origin/")
    return {"build": build, "branch": branch, "commit": get("GIT_COMMIT"), "pr": get("CHANGE_ID")}


# By the variable that each service always sets.
_SERVICES = {
    "GITHUB_ACTIONS": _github,
    "GITLAB_CI": _gitlab,
    "BUILDKITE": _buildkite,
    "CIRCLECI": _circleci,
    "JENKINS_URL": _jenkins,
}


def ci_tags(environment: Mapping[str, str]) -> dict[str, str]:
    """Empty outside the services that are known. The build is the same for every shard and every re-run job."""
    service = next((service for variable, service in _SERVICES.items() if environment.get(variable)), None)
    found = service(lambda name: environment.get(name, "").strip()) if service else {}
    if found.get("pr") and found["branch"] in _TRUNKS:
        found["branch"] = f"pr-{found['pr']}/{found['branch']}"
    return {name: value for name, value in found.items() if value}


def required_ci_tags(environment: Mapping[str, str]) -> dict[str, str]:
    if "build" not in (tags := ci_tags(environment)):
        raise UsageError(
            "--ci found no build in the variables of GitHub Actions, GitLab, Buildkite, CircleCI or Jenkins. In a "
            "container, pass them in. Elsewhere, give --tag build=NAME --tag branch=NAME."
        )
    return tags
