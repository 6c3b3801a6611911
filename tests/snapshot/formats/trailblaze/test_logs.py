import json

import pytest

from support.reading import START, columns, log, status, tool
from trailsift.engine import open_store
from trailsift.engine.demo.recorder import iso
from trailsift.snapshot import pack

TASK = "xyz.block.trailblaze.agent.model.AgentTaskStatus."


def test_distinct_ordinals_order_logs_as_numbers_whatever_their_times(read):
    seen = read({"1000_a.json": tool("third", 1), "999_b.JSON": tool("second", 2), "007_c.json": tool("first", 3)}, [])
    assert columns(seen.tools, "name") == ["first", "second", "third"]
    assert columns(seen.trailblaze_logs, "index") == [0, 1, 2]


@pytest.mark.parametrize(
    "names",
    [
        ["002_Log.json", "001_1790000000123_Log.json", "001_Log.json"],
        ["f1a2_Log.json", "9c41e7b0_Log.json", "0b77_Log.json"],
        ["2026_run_1790000000003_0000000001.json", "2026_run_1790000000002Log.json", "2026_run_1790000000001.json"],
    ],
    ids=["resumed", "hashed", "on-device"],
)
def test_other_names_order_logs_by_time_with_untimed_ones_last(read, names):
    seen = read(dict(zip(names, [tool("early", 1), tool("late", 2), tool("untimed", None)], strict=True)), [])
    assert columns(seen.tools, "name time_ms") == [("early", START + 1), ("late", START + 2), ("untimed", None)]


def test_logs_of_one_time_are_ordered_by_name_as_a_locale_would(read):
    names = ["1_b.json", "10_a.json", "a_a.json", "B_a.json"]
    assert columns(read(dict.fromkeys(names, tool("tap")), []).trailblaze_logs, "file") == names


def test_only_direct_children_with_a_hex_prefix_are_logs(read):
    others = ["capture_metadata.json", "notes_1.json", "001_Log.json.tmp", "sub/002_a.json", "._001_Log.json"]
    seen = read(dict.fromkeys(others, tool("tap")))
    assert columns(seen.trailblaze_logs, "file") == ["001_Log.json"]
    assert not seen.problems


def test_times_are_truncated_to_milliseconds(read):
    stamps = ["00.9999Z", "00.120733999Z", "00Z", "00.5+01:00"]
    seen = read(logs=[{**tool("tap"), "timestamp": f"1970-01-02T00:00:{stamp}"} for stamp in stamps])
    assert [time - 86_400_000 for time in columns(seen.tools, "time_ms")] == [999, 120, 0, -3_599_500]


def test_unreadable_logs_are_listed_and_leave_surveys_in_doubt(read):
    seen = read(logs=['{"class": "cut of', "[1]", {"class": 7}, "", tool("tap")])
    assert columns(seen.trailblaze_logs, "file index") == [("005_Log.json", 0)]
    assert seen.problems == [(f"00{ordinal}_Log.json", None, "unreadable") for ordinal in (1, 2, 3, 4)]
    assert seen.doubts


def test_a_session_with_no_readable_log_is_named_by_its_folder(read):
    seen = read(logs=["?"])
    assert (seen.summary.id, seen.summary.outcome, seen.trailblaze_logs) == ("run", "UNKNOWN", [])


@pytest.mark.parametrize("padding", [0, 5000], ids=["small", "large"])
def test_pretty_and_compact_logs_are_read_whole_and_alike(read, padding):
    capture = log(
        "MaestroDriverLog",
        viewHierarchy={"nodeId": 1, "children": [{"text": "é" * padding}]},
        trailblazeNodeTree=None,
        llmMessages=[],
        visibleStrings=[{"text": "Pay", "ref": "a1", "bounds": [1, 2, 3, 4]}],
        screenshotFile="a.png",
    )
    seen = read(logs=[json.dumps(capture, indent=4), json.dumps(capture, separators=(",", ":"))])
    assert columns(seen.trailblaze_logs, "log") == [capture, capture]


def test_older_forms_are_read_as_current_ones(read):
    inline = {"class": "xyz.block.trailblaze.toolcalls.commands.InputTextTrailblazeTool", "text": "latte"}
    seen = read(
        logs=[
            log("AgentDriverLog"),
            log("AttemptAiFallbackLog"),
            log("TrailblazeToolLog", toolName="inputText", trailblazeTool=inline, successful=True),
            log("TrailblazeToolLog", command=inline, successful=True),
            log("ObjectiveStartLog", description="Order a latte"),
            log("SomeFutureLog"),
            status("Ended.SucceededWithFallback", usedFallback=True),
        ]
    )
    types = columns(seen.trailblaze_logs, "type")
    assert (types[:2], types[5]) == (["MaestroDriverLog", "SelfHealInvokedLog"], "SomeFutureLog")
    assert columns(seen.tools, "name args") == [
        (name, {"text": "latte"}) for name in ("inputText", "InputTextTrailblazeTool")
    ]
    assert columns(seen.objectives, "prompt") == ["Order a latte"]
    assert seen.summary.outcome == "PASSED"


def test_a_delegating_log_is_not_a_tool_call(read):
    seen = read(
        logs=[log("DelegatingTrailblazeToolLog", toolName="signIn"), tool("tap", successful=False, deviceName="pos")]
    )
    assert columns(seen.tools, "name successful device_name") == [("tap", False, "pos")]


def test_a_completion_ends_the_latest_open_step_with_its_prompt_else_the_latest(read):
    def start(at, **step):
        return log("ObjectiveStartLog", at, promptStep=step)

    def end(at, prompt, result):
        outcome = {"class": TASK + result, "llmExplanation": f"at {at}"}
        return log("ObjectiveCompleteLog", at, promptStep={"step": prompt}, objectiveResult=outcome)

    seen = read(
        logs=[
            end(0, "never started", "Success.ObjectiveComplete"),
            start(1, step="outer", recording={"tools": [{"name": "tap"}, {"name": ""}]}),
            start(2, verify="left open"),
            start(3, step="inner"),
            end(4, "outer", "InProgress"),
            end(5, "outer", "Success.ObjectiveComplete"),
            end(6, "reworded", "Failure.MaxCallsLimitReached"),
        ]
    )
    assert columns(seen.objectives, "step prompt status file explanation recorded_tools") == [
        (1, "outer", "complete", "006_Log.json", "at 5", ["tap"]),
        (2, "left open", "unknown", "003_Log.json", None, []),
        (3, "inner", "failed", "007_Log.json", "at 6", []),
    ]


def test_llm_calls_have_their_tokens_and_cost_and_count_once(read, tmp_path):
    model = {"modelId": "large", "trailblazeLlmProvider": {"id": "example"}}
    usage = {"inputTokens": 100, "outputTokens": 7, "promptCost": 0.25, "completionCost": 0.5}
    read(
        logs=[
            log("TrailblazeLlmRequestLog", traceId="a", trailblazeLlmModel=model, llmRequestUsageAndCost=usage),
            log("McpSamplingLog", traceId="a", usageAndCost=usage),
            log("McpSamplingLog", traceId="b", modelName="small", usageAndCost={**usage, "totalCost": 2}),
            log("TrailblazeLlmRequestLog", llmResponseId="c", llmModelId="early"),
        ]
    )
    pack(tmp_path / "0" / "run", tmp_path / "store")
    query = "SELECT model, provider, input_tokens, cache_read_tokens, cost_usd, trace_id FROM llm_calls"
    assert open_store(tmp_path / "store").sql(query).rows() == [
        ("large", "example", 100, 0, 0.75, "a"),
        ("small", None, 100, 0, 2.0, "b"),
        ("early", None, None, None, None, "c"),
    ]


def on_device(name, at, delay, **fields):
    return tool(name, at, clock="device", durationMs=200, hostReceivedAt=iso(START + at + 200 + delay), **fields)


def test_device_stamped_logs_are_shifted_by_the_smallest_delay(read):
    seen = read(
        logs=[
            on_device("a", 10_000, 3000),
            on_device("b", 20_000, 3500),
            log("Other", 50, clock="device"),
            tool("c", 7),
        ]
    )
    assert [time - START for time in columns(seen.trailblaze_logs, "time_ms")] == [13_000, 23_000, 3050, 7]
    assert set(columns(seen.trailblaze_logs, "clock")) == {None}


def test_without_a_sample_device_times_stay_and_are_flagged(read):
    seen = read(logs=[tool("tap", 5, clock="device")])
    assert columns(seen.tools, "time_ms clock host_time_ms") == [(START + 5, "device", None)]


def test_each_device_has_its_own_offset_by_name_handover_or_trace(read):
    seen = read(
        logs=[
            on_device("unnamed", 0, 100),
            tool("switchDevice", 1000, deviceName="kiosk"),
            tool("switchDevice", 1500, deviceName="gone", successful=False),
            on_device("handed over", 2000, 700, traceId="t"),
            on_device("named", 3000, 400, deviceName="pos"),
            log("Traced", 4000, clock="device", traceId="t"),
            log("Unsampled", 5000, clock="device", deviceName="other"),
        ]
    )
    times = [time - START for time in columns(seen.trailblaze_logs, "time_ms")]
    assert times == [100, 1000, 1500, 2700, 3400, 4700, 5100]
