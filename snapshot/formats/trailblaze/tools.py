"""Tool calls, from their logs."""

from trailsift.snapshot.formats.trailblaze.logs import Log
from trailsift.snapshot.jsonio import JsonObject, dumps, members, text
from trailsift.snapshot.rows import Row


def tool_rows(logs: list[Log]) -> list[Row]:
    return [
        {
            **log.place,
            "name": tool_name(log.fields),
            "args": dumps(_arguments(log.fields)),
            "successful": log.fields.get("successful") is True,
            "duration_ms": log.duration_ms or 0,
            "error": text(log.fields.get("exceptionMessage")),
            "device_name": text(log.fields.get("deviceName")),
            "log_index": log.index,
        }
        for log in logs
        if log.type == "TrailblazeToolLog"
    ]


def _tool(fields: JsonObject) -> JsonObject:
    return members(fields.get("trailblazeTool") or fields.get("command"))


def tool_name(fields: JsonObject) -> str:
    """The earliest logs name a tool only by its class."""
    if (name := text(fields.get("toolName"))) is not None:
        return name
    return text(_tool(fields).get("toolName")) or (text(_tool(fields).get("class")) or "").rpartition(".")[2]


def _arguments(fields: JsonObject) -> JsonObject:
    tool = _tool(fields)
    if "raw" in tool or "class" not in tool:
        return members(tool.get("raw"))
    # Older logs hold the arguments inline, beside the tool's class.
    return {key: value for key, value in tool.items() if key != "class"}
