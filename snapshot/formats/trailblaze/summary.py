"""A session's row in `sessions`, from its status logs and what CI added."""

from trailsift.snapshot.formats.lines import in_ms
from trailsift.snapshot.formats.trailblaze.logs import Log
from trailsift.snapshot.jsonio import Json, JsonObject, dumps, items, members, text, whole
from trailsift.snapshot.outcomes import FAILED_OUTCOMES, OUTCOME_PREFIXES, normalised_outcome
from trailsift.snapshot.rows import Row

_PLATFORMS = ("android", "ios", "web", "desktop")


def _ending(status: JsonObject) -> str:
    return (text(status.get("class")) or "").partition(".Ended.")[2]


def _outcome(result: JsonObject, ending: str) -> str:
    if stated := text(result.get("outcome")):
        return normalised_outcome(stated)
    outcome = "FAILED" if ending == "MaxCallsLimitReached" else normalised_outcome(ending)
    return outcome if outcome in OUTCOME_PREFIXES.values() else "UNKNOWN"


def _first_number(*values: Json) -> int | None:
    return next((number for number in map(whole, values) if number is not None), None)


def _test_columns(start: JsonObject, result: JsonObject) -> dict[str, str | None]:
    """`naming.with_old_names_sql` does the same for the rows of store format 1."""
    file, test_class, method = (
        text(start.get(said)) or text(result.get(reported))
        for said, reported in (
            ("trailFilePath", "trail_file_path"),
            ("testClassName", "test_class"),
            ("testMethodName", "test_name"),
        )
    )
    return {
        "test_file": file.replace("\\", "/") if file else None,
        "test_method": ":".join(filter(None, (test_class, method))) or None,
    }


def _metadata(*layers: Json) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else dumps(value)
        for layer in layers
        for key, value in members(layer).items()
        if isinstance(value, str | list | dict)
    }


def summary_row(logs: list[Log], ci_result: Json, ci_context: Json) -> Row:
    """`session_id` is None if nothing in the session names it."""
    result, context = members(ci_result), members(ci_context)
    statuses = [(log, members(log.fields["sessionStatus"])) for log in logs if "sessionStatus" in log.fields]
    start = next((status for _, status in statuses if (text(status.get("class")) or "").endswith("Started")), {})
    # A run that passed can still fail while its captures are finalised, so the last ending counts.
    end_log = next((log for log, status in reversed(statuses) if _ending(status)), None)
    end = members(end_log and end_log.fields["sessionStatus"])
    config, app = members(start.get("trailConfig")), members(start.get("targetAppInfo"))
    device = members(start.get("trailblazeDeviceInfo"))
    classifiers = [name for name in items(device.get("classifiers")) if isinstance(name, str)]
    platform = text(
        result.get("platform"),
        device.get("platform"),
        members(device.get("trailblazeDeviceId") or start.get("trailblazeDeviceId")).get("trailblazeDevicePlatform"),
        config.get("platform"),
        *(name for name in classifiers if name.lower() in _PLATFORMS),
    )
    platform = platform and platform.lower()
    first_times = [log.time_ms for log, _ in statuses[:1]] + [log.time_ms for log in logs[:1]]
    started = _first_number(in_ms(result.get("started_at_epoch_ms"))[0], *first_times)
    ended = _first_number(in_ms(result.get("completed_at_epoch_ms"))[0], end_log and end_log.time_ms)
    elapsed = None if started is None or ended is None else ended - started
    outcome = _outcome(result, _ending(end))
    return {
        "session_id": text(result.get("session_id")) or text(*(log.fields.get("session") for log in logs[:1])) or None,
        "title": text(result.get("title"), config.get("title")),
        "trail_id": text(config.get("id")),
        "test_key": text(result.get("test_key"), config.get("id")),
        **_test_columns(start, result),
        "target": text(config.get("target")),
        "platform": platform,
        "device": "-".join(classifiers) or text(result.get("device_classifier")) or platform,
        "device_classifiers": classifiers,
        "driver": text(config.get("driver"), device.get("trailblazeDriverType")),
        "app_id": text(result.get("app_id"), app.get("appId"), app.get("packageName"), app.get("bundleId")),
        "app_version": text(result.get("app_version_name"), app.get("versionName"), app.get("version")),
        "outcome": outcome,
        "failed": outcome in FAILED_OUTCOMES,
        "failure_reason": text(result.get("failure_reason"), end.get("exceptionMessage")),
        "self_healed": result.get("self_heal_ran") is True
        or _ending(end).endswith(("WithSelfHeal", "WithFallback"))
        or any(log.type == "SelfHealInvokedLog" for log in logs),
        "started_at_ms": started,
        "ended_at_ms": ended,
        "duration_ms": _first_number(result.get("duration_ms"), end.get("durationMs"), elapsed),
        "metadata": dumps(_metadata(config.get("metadata"), result.get("metadata"))),
        "ci_job_id": text(context.get("ci_job_id"), result.get("ci_job_id")),
        "ci_agent_name": text(context.get("ci_agent_name"), result.get("ci_agent_name")),
        "ci_zip_filename": text(context.get("logs_zip_filename"), result.get("logs_zip_filename")),
        "ci_result": dumps(ci_result) if isinstance(ci_result, dict) else None,
        "ci_context": dumps(ci_context) if isinstance(ci_context, dict) else None,
    }
