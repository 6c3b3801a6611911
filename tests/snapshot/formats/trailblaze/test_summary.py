import pytest

from support.reading import START, status, tool

STARTED = status(
    "Started",
    5,
    trailConfig={"id": "shop/cart", "title": "Cart", "target": "shop", "metadata": {"a": "1", "b": ["x"], "c": 3}},
    trailblazeDeviceInfo={"trailblazeDriverType": "IOS_HOST", "classifiers": ["ipad", "iOS"]},
    targetAppInfo={"bundleId": "com.example.shop", "version": "2.4"},
)


def fields(summary, names):
    return tuple(getattr(summary, name) for name in names.split())


def test_the_summary_comes_from_the_status_logs(read):
    summary = read(logs=[tool("tap", 1), STARTED, status("Ended.Failed", 95, exceptionMessage="no button")]).summary
    assert fields(summary, "id title trail_id test_key target") == ("run", "Cart", "shop/cart", "shop/cart", "shop")
    assert fields(summary, "platform driver app_id app_version") == ("ios", "IOS_HOST", "com.example.shop", "2.4")
    assert fields(summary, "outcome failure_reason ci") == ("FAILED", "no button", None)
    assert fields(summary, "started_at_ms ended_at_ms duration_ms") == (START + 5, START + 95, 90)
    assert summary.metadata == {"a": "1", "b": '["x"]'}


@pytest.mark.parametrize(
    ("endings", "outcome"),
    [
        ([], "UNKNOWN"),
        (["SucceededWithSelfHeal"], "PASSED"),
        (["FailedWithSelfHeal"], "FAILED"),
        (["FailedWithFallback"], "FAILED"),
        (["Cancelled"], "CANCELLED"),
        (["TimeoutReached"], "TIMEOUT"),
        (["MaxCallsLimitReached"], "FAILED"),
        (["SomethingNew"], "UNKNOWN"),
        (["Succeeded", "Failed"], "FAILED"),
    ],
)
def test_the_last_ending_gives_the_outcome(read, endings, outcome):
    assert read(logs=[STARTED, *(status(f"Ended.{each}") for each in endings)]).summary.outcome == outcome


def test_the_platform_is_found_in_the_device_id(read):
    device = {"trailblazeDeviceId": {"trailblazeDevicePlatform": "WEB"}}
    assert read(logs=[status("Started", trailblazeDeviceInfo=device)]).summary.platform == "web"


def test_a_session_without_a_start_begins_with_its_first_log(read):
    assert fields(read(logs=[tool("tap", 9)]).summary, "started_at_ms platform") == (START + 9, None)


def test_the_result_row_overrides_the_logs_where_its_values_have_the_right_type(read):
    result = {"session_id": "from-ci", "title": "", "test_key": 42, "outcome": "error", "duration_ms": 0}
    result |= {"metadata": {"a": "2"}, "ci_job_id": "old", "ci_agent_name": "mac-3"}
    files = {"session_result.json": result, "host_ci_context.json": {"ci_job_id": "job-7"}}
    summary = read(files, [STARTED, status("Ended.Succeeded", durationMs=7)]).summary
    assert fields(summary, "id title test_key outcome duration_ms") == ("from-ci", "", "shop/cart", "ERROR", 0)
    assert fields(summary.ci, "job_id agent_name") == ("job-7", "mac-3")
    assert (summary.metadata["a"], summary.build) == ("2", "job-7")


def test_malformed_ci_files_count_as_missing_and_are_listed(read):
    seen = read({"session_result.json": '{"outcome": "FAI', "host_ci_context.json": "[]"}, [status("Ended.Succeeded")])
    assert fields(seen.summary, "outcome ci") == ("PASSED", None)
    assert seen.problems == [("host_ci_context.json", None, "unreadable"), ("session_result.json", None, "unreadable")]


def test_an_empty_capture_was_still_captured(read):
    names = "has_network_capture has_device_log event_streams"
    assert fields(read({"network.ndjson": "", "logcat.txt": "", "events/a.ndjson": ""}).summary, names) == (
        True,
        True,
        [],
    )
    assert fields(read().summary, names) == (False, False, [])
