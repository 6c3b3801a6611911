"""Whose crash it is, as the built-in survey and SQL both decide it."""

from itertools import chain

import pytest

from support.reading import START, lines, status, write_session
from trailsift.engine import open_store, run_surveys
from trailsift.snapshot import pack
from trailsift.snapshot.crashes import crashes_sql
from trailsift.surveys.builtin.stability import crashes


def logcat(pid, tag, *messages, at=1):
    return [f"{START // 1000 + at}.000  {pid}  {pid} E {tag}: {message}" for message in messages]


def java(pid, who, at=1):
    return logcat(pid, "AndroidRuntime", "FATAL EXCEPTION: main", *who, "java.io.IOException: x", at=at)


def native(pid, name):
    return logcat(pid, "libc", f"Fatal signal 11 (SIGSEGV), code 1 in tid 9 (worker), pid {pid} ({name})")


def tombstone(pid, name):
    return logcat(70, "DEBUG", f"pid: {pid}, tid: 9, name: worker  >>> {name} <<<")


def ios(process):
    return [
        f"2026-09-21 14:13:21.000 Df {process}[9:1a] *** Terminating app due to uncaught exception 'NSRangeException'"
    ]


OURS, THEIRS = ["Process: org.tea.shop, PID: 5"], ["Process: org.tea.shopper, PID: 6"]
LOGS = {
    "named": (java(5, OURS), ["java.io.IOException"]),
    "its_service": (java(5, ["Process: org.tea.shop:sync, PID: 5"]), ["java.io.IOException"]),
    "another_app": (java(6, THEIRS), []),
    "interleaved": ([*chain(*zip(java(6, THEIRS), java(5, OURS), strict=True))], ["java.io.IOException"]),
    "cut_short": (java(5, [])[:1], [None]),
    "shell_tool": (java(7, ["PID: 7"]), []),
    "started_by_the_shell": (logcat(7, "AndroidRuntime", "Calling main entry a.Tool") + java(7, []), []),
    "pid_used_again": (
        logcat(5, "AndroidRuntime", "Calling main entry a.Tool") + java(5, OURS),
        ["java.io.IOException"],
    ),
    "mention": (logcat(5, "Shop", "FATAL EXCEPTION was not seen", "no Fatal signal 6 either"), []),
    "before_the_run": (java(5, OURS, at=-60) + logcat(5, "Shop", "started"), []),
    "slow_clock": (java(5, OURS, at=-60), ["java.io.IOException"]),
    "native": (native(5, "worker") + tombstone(5, "org.tea.shop"), ["SIGSEGV"]),
    "native_daemon": (native(6, "netd") + tombstone(6, "/system/bin/netd"), []),
    "native_by_name_end": (native(6, "droid.nfc") + native(5, "g.tea.shop"), ["SIGSEGV"]),
    "ios": (ios("Shop"), ["NSRangeException"]),
    "ios_other_name": (ios("Tea Time"), ["NSRangeException"]),
    "ios_extension": (ios("ShopShareExtension") + ios("locationd"), []),
    "indexed": (java(6, THEIRS) + java(5, OURS), ["java.io.IOException"]),
    "many": ([line for _ in range(2000) for line in java(5, OURS)], ["java.io.IOException"] * 2000),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("crashes")
    for name, (texts, _) in LOGS.items():
        files = {"device.log": lines(*texts)}
        if name == "indexed":
            rows = [{"kind": "fatal_exception", "source": {"path": "device.log", "line": line}} for line in (1, 4)]
            files["events/crash.ndjson"] = lines(*({"timeMs": START, "data": row} for row in rows))
        started = {**status("Started", targetAppInfo={"appId": "org.tea.shop"}), "session": name}
        write_session(root / "runs" / name, files, [started])
    pack(root / "runs", root / "store", jobs=1)
    return root / "store"


def test_the_survey(store):
    results = run_surveys(crashes, store, jobs=1).sessions
    assert [error for result in results for error in result.errors] == []
    found = {result.session.id: [finding.data["cause"] for finding in result.findings] for result in results}
    assert found == {name: causes for name, (_, causes) in LOGS.items()}


def test_sql(store):
    events = "(SELECT *, data::VARCHAR AS envelope FROM events)"
    found = open_store(store).sql(crashes_sql("sessions", events, "device_log")).select("session_id", "cause").rows()
    assert sorted(found) == sorted((name, cause) for name, (_, causes) in LOGS.items() for cause in causes)
