"""Payloads of the commonest log types, for `of_type`. They guide an editor and are not checked at run time.

A log leaves out every value that equals its default, so any key may be missing.
"""

from typing import Any, TypedDict

Json = dict[str, Any]
_Log = TypedDict(
    "_Log", {"class": str, "session": str, "timestamp": str, "clock": str, "hostReceivedAt": str}, total=False
)


class _Timed(_Log, total=False):
    durationMs: int
    traceId: str | None


class _Capture(_Timed, total=False):
    screenshotFile: str | None
    captureId: str
    deviceWidth: int
    deviceHeight: int
    visibleStrings: list[Json]
    captureCoverage: Json
    viewHierarchy: Json | None
    viewHierarchyFiltered: Json | None
    trailblazeNodeTree: Json | None
    driverMigrationTreeNode: Json | None


class StatusLog(_Log, total=False):
    sessionStatus: Json


class ToolLog(_Timed, total=False):
    toolName: str
    trailblazeTool: Json
    rawTrailblazeTool: Json
    successful: bool
    exceptionMessage: str | None
    errorPayload: Any
    deviceName: str
    isRecordable: bool
    isTopLevelToolCall: bool
    isVerification: bool
    dispatchedHostSide: bool


class ObjectiveLog(_Log, total=False):
    promptStep: Json
    objectiveResult: Json


class SelfHealLog(_Log, total=False):
    promptStep: Json
    stepIndex: int
    recordingResult: Json


class LlmUsage(TypedDict, total=False):
    inputTokens: int
    outputTokens: int
    cacheReadInputTokens: int
    cacheCreationInputTokens: int
    promptCost: float
    completionCost: float
    totalCost: float
    trailblazeLlmModel: Json
    inputTokenBreakdown: Json


class LlmRequestLog(_Capture, total=False):
    trailblazeLlmModel: Json
    llmRequestUsageAndCost: LlmUsage | None
    instructions: str
    llmMessages: list[Json]
    llmResponse: list[Any]
    actions: list[Json]
    toolCatalogId: str
    toolNames: list[str]
    toolOptions: list[Json]
    agentTaskStatus: Json
    llmRequestLabel: str | None
    requestContext: Any
    screenshotIsAnnotated: bool


class DriverLog(_Capture, total=False):
    action: Json
    frameTrees: list[Json]


class SnapshotLog(_Capture, total=False):
    displayName: str | None
    viewHierarchyText: str | None
