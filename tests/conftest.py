import os
import signal
from importlib.resources import files
from types import SimpleNamespace

import pytest

from support import REFERENCE_DATA
from support.awkward import write_cases
from trailsift.engine.demo.history import write_history, write_pull_request
from trailsift.snapshot import pack

CI_VARIABLES = ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITLAB_CI", "BUILDKITE", "CIRCLECI", "JENKINS_URL")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Keeps the developer's own settings, sealing key and logs out of every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TRAILSIFT_STORE", "TRAILSIFT_RESULTS_KEY", "TRAILBLAZE_CONFIG_DIR", *CI_VARIABLES):
            patch.delenv(name, raising=False)
        patch.setenv("TRAILBLAZE_HOME", os.fspath(tmp_path_factory.mktemp("trailblaze-home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts a background job with SIGINT ignored, which the tests and their commands would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Ten builds of the demo's history, its store and its surveys. Tests must not change them."""
    root = tmp_path_factory.mktemp("demo")
    write_history(root / "sessions", 240)
    write_pull_request(root / "pull-request", 240)
    pack(root / "sessions", root / "store", jobs=1)
    (root / "surveys").mkdir()
    source = files("trailsift.engine.demo") / "assets" / "coffee_survey.py"
    (root / "surveys" / source.name).write_bytes(source.read_bytes())
    return SimpleNamespace(root=root, sessions=root / "sessions", store=root / "store", surveys=root / "surveys")


@pytest.fixture
def awkward_sessions(request, tmp_path):
    """See `on_awkward_sessions`."""
    return write_cases(tmp_path / "awkward") if request.param == "ours" else REFERENCE_DATA / "conformance" / "sessions"
