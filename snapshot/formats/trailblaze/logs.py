"""The runner's own logs: parsed without building their heavy keys, aligned to the host's clock, and ordered."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import FROM_RUNNER_LOGS
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import CaptureFile, without_bom
from trailsift.snapshot.formats.trailblaze.clocks import LogOffsets
from trailsift.snapshot.formats.trailblaze.known_trees import KnownTrees, top_level
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.formats.trailblaze.passwords import passwords_in
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.jsonio import Json, JsonObject
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import HEAVY_LOG_KEYS
from trailsift.snapshot.times import epoch_ms

TYPE_ALIASES = {"AgentDriverLog": "MaestroDriverLog", "AttemptAiFallbackLog": "SelfHealInvokedLog"}
_ORDINAL = re.compile(r"([0-9]+)_")
_NUMBERED = re.compile(r"([0-9]{3,6})_(?:[0-9]{13}_)?[A-Za-z]*Log\.json")
_NAMED_CLASS = re.compile(r"[_0-9]([A-Z][A-Za-z]+)Log\.json")
_STEP_LOG = re.compile(
    r"[0-9]+_((Agent|Maestro)Driver|MaestroCommand|Objective(Start|Complete)|(Delegating)?TrailblazeTool"
    r"|Trailblaze(LlmRequest|Snapshot|AgentTaskStatusChange))Log\.json"
)
# Trailblaze compares names by locale, in which these come before digits.
_PUNCTUATION_FIRST = str.maketrans("_-.", "\1\2\3")
# A smaller log is quicker to parse whole than in two steps.
_SMALL_BYTES = 2048
_KNOWN_TREES = KnownTrees()
_NULL = msgspec.Raw(b"null")
# Runs of a trail pass the same screens again and again, so the strings of recent ones are parsed only once.
REMEMBERED_SCREENS = 512
REMEMBERED_SCREEN_BYTES = 64 << 10


class Log(msgspec.Struct, gc=False):
    file: str
    type: str
    # Everything but the heavy keys, which are only named. `visibleStrings` may be left as compact JSON, in a Raw.
    fields: JsonObject
    heavy_keys: list[str]
    time_ms: int | None
    duration_ms: int | None
    clock: str | None = None
    index: int = 0

    @property
    def place(self) -> Row:
        """The columns that every record made from this log shares."""
        return {"file": self.file, "time_ms": self.time_ms, "clock": self.clock}


def log_files(files: SessionFiles) -> tuple[list[str], list[str]]:
    """The logs that the summary may come from, and those whose names show that they tell only of one step."""
    names = sorted(filter(LOG_FILE.fullmatch, files.sizes))
    ordinals = {int(found[1]): name for name in names if (found := _ORDINAL.match(name))}
    if not names or len(ordinals) < len(names):
        # Only their times tell which is the first.
        return names, []
    steps = set(filter(_STEP_LOG.fullmatch, names)) - {ordinals[min(ordinals)]}
    return [name for name in names if name not in steps], [name for name in names if name in steps]


def read_logs(files: SessionFiles, problems: Problems) -> tuple[list[Log], LogOffsets]:
    return in_order(parse_logs(files, sorted(filter(LOG_FILE.fullmatch, files.sizes)), problems))


def parse_logs(
    files: SessionFiles, names: list[str], problems: Problems, passwords: set[str] | None = None
) -> list[Log]:
    """`passwords` gets the text of the password fields in the logs' trees."""
    logs = []
    for name in names:
        file = CaptureFile(name, problems, "logs")
        try:
            logs.append(_read_log(file, without_bom(files.read(name)), passwords))
        except (UnreadableError, jsonio.BadJson) as error:
            file.lost(None, str(error))
            if may_hold_status(name):
                problems.note_gap("unreadable", name, None, str(error), "summary")
    return logs


def may_hold_status(name: str) -> bool:
    named = _NAMED_CLASS.search(name)
    return named is None or named[1] == "TrailblazeSessionStatusChange"


def note_mixed_runs(summary_logs: list[Log], problems: Problems) -> None:
    """Runs whose logs were put in one folder under names that do not tell them apart would pass for one."""
    statuses = [log for log in summary_logs if "sessionStatus" in log.fields and jsonio.text(log.fields.get("session"))]
    if other := next((log for log in statuses if log.fields["session"] != statuses[0].fields["session"]), None):
        message = f"it is of another session than {statuses[0].file}; give each a folder of its own"
        problems.lost("unreadable", other.file, None, message, "summary")
        problems.note_gap("unreadable", other.file, None, message, "logs")


def note_missing_logs(files: SessionFiles, summary_logs: list[Log], problems: Problems) -> None:
    """The runner numbers its logs from 1, so a number that no file has is a log that was lost."""
    names = [*filter(LOG_FILE.fullmatch, files.sizes), *filter(LOG_FILE.fullmatch, files.refused)]
    numbered = {int(found[1]): name for name in names if (found := _NUMBERED.fullmatch(name))}
    if not numbered or len(numbered) >= max(numbered) + (0 in numbered):
        return
    # Logs that CI named by a hash may be those that seem to be missing.
    if any(name.endswith("Log.json") and not _NUMBERED.fullmatch(name) for name in names):
        return
    first = next(number for number in range(1, max(numbered)) if number not in numbered)
    after, count = (
        numbered[min(number for number in numbered if number > first)],
        max(numbered) - len({*numbered} - {0}),
    )
    message = f"log {first} is missing before it" + (f", and {count - 1:,} more" if count > 1 else "")
    with problems.concerning(*FROM_RUNNER_LOGS, "screen_text"):
        problems.lost("unreadable", after, None, message, "logs")
    if first == 1 or sum("sessionStatus" in log.fields for log in summary_logs) < 2:
        problems.note_gap("unreadable", after, None, message, "summary")


def in_order(logs: list[Log]) -> tuple[list[Log], LogOffsets]:
    """Moves device times to the host's clock, and numbers the logs."""
    logs = sorted(logs, key=lambda log: log.file)
    offsets = LogOffsets([log.fields for log in logs if log.type == "TrailblazeToolLog"])
    for log in logs:
        if log.fields.get("clock") == "device":
            offset = offsets.of(log.fields, is_tool=log.type == "TrailblazeToolLog")
            if offset is None:
                log.clock = "device"
            elif log.time_ms is not None:
                log.time_ms = jsonio.whole(log.time_ms + offset)
    _sort(logs)
    for index, log in enumerate(logs):
        log.index = index
    return logs, offsets


def _read_log(file: CaptureFile, data: bytes, passwords: set[str] | None) -> Log:
    try:
        fields, heavy_keys = _skipping_heavy_keys(data, passwords)
    except jsonio.REFUSED:
        fields, mended = jsonio.parse(data)
        if passwords is not None:
            passwords.update(passwords_in(data))
        if not isinstance(fields, dict):
            raise jsonio.BadJson("it is not a JSON object") from None
        heavy_keys = _pop_heavy_keys(fields, None)
        if mended:
            file.mended(None, mended)
    if not isinstance(log_class := fields.get("class"), str):
        raise jsonio.BadJson("it has no class")
    name = log_class.rpartition(".")[2]
    duration = file.whole(None, "durationMs", fields.get("durationMs"))
    if (time := epoch_ms(fields.get("timestamp"))) is None:
        time = file.time(None, fields.get("timestamp"))
    return Log(file.name, TYPE_ALIASES.get(name, name), fields, heavy_keys, time, duration)


def _skipping_heavy_keys(data: bytes, passwords: set[str] | None) -> tuple[JsonObject, list[str]]:
    heavy_keys = strings = None
    if len(data) > _SMALL_BYTES:
        unparsed, tree = _KNOWN_TREES.split(data)
        if passwords is not None and tree:
            passwords.update(tree.passwords)
        heavy_keys = _pop_heavy_keys(unparsed, _NULL)
        if 0 < len(unparsed.get("visibleStrings", b"")) <= REMEMBERED_SCREEN_BYTES:
            strings, unparsed["visibleStrings"] = _compact_strings(bytes(unparsed["visibleStrings"])), _NULL
        data = jsonio.encode(unparsed)
    elif passwords is not None:
        passwords.update(passwords_in(data))
    fields = _shallow(data)
    if type(fields) is not dict:
        raise ValueError("left to the second try, which names the cause")
    if strings is not None:
        fields["visibleStrings"] = strings
    return fields, _pop_heavy_keys(fields, None) if heavy_keys is None else heavy_keys


def _shallow(data: bytes) -> Json:
    value = jsonio.loads(data)
    if jsonio.may_be_too_deep(data) and jsonio.too_deep(value):
        raise RecursionError
    return value


@lru_cache(maxsize=REMEMBERED_SCREENS)
def _compact_strings(raw: bytes) -> msgspec.Raw:
    return msgspec.Raw(jsonio.encode(_shallow(raw)))


def _pop_heavy_keys(fields: JsonObject, null: Any) -> list[str]:
    if fields.keys().isdisjoint(HEAVY_LOG_KEYS):
        return []
    keys = [key for key in HEAVY_LOG_KEYS if key in fields and fields[key] != null]
    for key in keys:
        del fields[key]
    return keys


def _sort(logs: list[Log]) -> None:
    ordinals = {log.file: int(found[1]) for log in logs if (found := _ORDINAL.match(log.file))}
    if len(set(ordinals.values())) == len(logs):
        logs.sort(key=lambda log: ordinals[log.file])
    else:
        logs.sort(key=lambda log: (log.file.lower().translate(_PUNCTUATION_FIRST), log.file))
        logs.sort(key=lambda log: (log.time_ms is None, log.time_ms or 0))


@lru_cache(maxsize=1)
def _unparsed_keys(files: SessionFiles, name: str) -> dict[str, msgspec.Raw]:
    data = without_bom(files.read(name))
    try:
        return top_level(data)
    except jsonio.REFUSED:
        return top_level(jsonio.dumps(jsonio.parse(data)[0]))


def heavy_value(files: SessionFiles, name: str, key: str) -> Json:
    """A heavy key of a log, read again from its file."""
    try:
        raw = _unparsed_keys(files, name)[key]
        try:
            return jsonio.loads(raw)
        except jsonio.REFUSED:
            return jsonio.parse(bytes(raw))[0]
    except (UnreadableError, jsonio.BadJson, KeyError) as error:
        raise UnreadableError(f"{key} of {files.path}/{name} cannot be read: {error}") from None


def _heavy_text(files: SessionFiles, name: str, key: str) -> str:
    return jsonio.dumps(heavy_value(files, name, key))


def log_rows(logs: list[Log], files: SessionFiles) -> list[Row]:
    rows = []
    for log in logs:
        row = log.place
        row["index"] = log.index
        row["type"] = log.type
        row["duration_ms"] = log.duration_ms
        row["trace_id"] = jsonio.text(log.fields.get("traceId"), log.fields.get("llmResponseId"))
        row["fields"] = jsonio.dumps(log.fields)
        for key in log.heavy_keys:
            load: Callable[[], str] = partial(_heavy_text, files, log.file, key)
            row[f"{HEAVY_LOG_KEYS[key][0]}_ref"] = load
        rows.append(row)
    return rows
