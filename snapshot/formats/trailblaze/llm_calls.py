"""Requests to a language model, with their tokens and cost."""

from trailsift.snapshot.formats.trailblaze.logs import Log
from trailsift.snapshot.jsonio import JsonObject, members, text, whole
from trailsift.snapshot.rows import Row

_DECISION = "TrailblazeDecisionRequestLog"


def llm_call_rows(logs: list[Log]) -> list[Row]:
    requested = {_trace_id(log) for log in logs if log.type == "TrailblazeLlmRequestLog"} - {None}
    return [
        _decision_row(log) if log.type == _DECISION else _row(log)
        for log in logs
        # A sampling log with a request's trace id is the same call, seen from the MCP side.
        if log.type in ("TrailblazeLlmRequestLog", _DECISION)
        or (log.type == "McpSamplingLog" and _trace_id(log) not in requested)
    ]


def _trace_id(log: Log) -> str | None:
    return text(log.fields.get("traceId"), log.fields.get("llmResponseId"))


def _row(log: Log) -> Row:
    fields = log.fields
    usage = members(fields.get("llmRequestUsageAndCost") or fields.get("usageAndCost"))
    model = members(fields.get("trailblazeLlmModel") or usage.get("trailblazeLlmModel"))
    costs = _amounts(usage, "totalCost") or _amounts(usage, "promptCost", "completionCost")
    return {
        **log.place,
        "model": text(model.get("modelId"), fields.get("llmModelId"), fields.get("modelName")),
        "provider": text(members(model.get("trailblazeLlmProvider")).get("id")),
        "input_tokens": whole(usage.get("inputTokens")),
        "output_tokens": whole(usage.get("outputTokens")),
        "cache_read_tokens": whole(usage.get("cacheReadInputTokens", 0)) if usage else None,
        "cost_usd": sum(costs) if costs else None,
        "duration_ms": log.duration_ms,
        "trace_id": _trace_id(log),
        "log_index": log.index,
    }


def _decision_row(log: Log) -> Row:
    """A decision engine's request, which is paid for like any other."""
    request, response = members(log.fields.get("request")), members(log.fields.get("response"))
    usage, costs = members(response.get("usage")), _amounts(members(log.fields.get("cost")), "inputCost", "outputCost")
    return {
        **_row(log),
        "model": text(response.get("model"), request.get("model")),
        "provider": text(log.fields.get("engine")),
        "input_tokens": whole(usage.get("input_tokens")),
        "output_tokens": whole(usage.get("output_tokens")),
        "cache_read_tokens": 0 if usage else None,
        "cost_usd": sum(costs) if costs else None,
    }


def _amounts(usage: JsonObject, *keys: str) -> list[float]:
    return [float(usage[key]) for key in keys if whole(usage.get(key)) is not None]
