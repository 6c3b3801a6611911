"""Requests to a language model, with their tokens and cost."""

from typing import Any

from trailsift.snapshot.formats.trailblaze.logs import Log
from trailsift.snapshot.jsonio import members, text, whole


def llm_call_rows(logs: list[Log]) -> list[dict[str, Any]]:
    requested = {_trace_id(log) for log in logs if log.type == "TrailblazeLlmRequestLog"} - {None}
    return [
        _row(log)
        for log in logs
        # A sampling log with a request's trace id is the same call, seen from the MCP side.
        if log.type == "TrailblazeLlmRequestLog" or (log.type == "McpSamplingLog" and _trace_id(log) not in requested)
    ]


def _trace_id(log: Log) -> str | None:
    return text(log.fields.get("traceId"), log.fields.get("llmResponseId"))


def _row(log: Log) -> dict[str, Any]:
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


def _amounts(usage: dict[str, Any], *keys: str) -> list[float]:
    return [float(usage[key]) for key in keys if whole(usage.get(key)) is not None]
