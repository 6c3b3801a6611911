"""Strings on each captured screen: from the logs, else from the older export, else from the view trees."""

import re
from collections.abc import Callable, Container
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import unquote_plus

import msgspec
import pyarrow as pa

from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.columns import EACH
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.trailblaze.logs import REMEMBERED_SCREEN_BYTES, REMEMBERED_SCREENS, Log, heavy_value
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.jsonio import Json, JsonObject, JsonView, encode, items, loads, members, text, whole
from trailsift.snapshot.keep import IMAGE
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row
from trailsift.snapshot.text import cut
from trailsift.snapshot.times import epoch_ms
from trailsift.snapshot.trees import visible_strings

EXPORT_FILE = "visible-strings.ndjson"
_URL_SYNTAX = re.compile("[#?%+/]")
_TREE_KEYS = ("trailblazeNodeTree", "viewHierarchy")
_Coordinate = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31)]


class _String(msgspec.Struct, gc=False):
    text: str | None = None
    source: str | None = None
    visible: bool | None = None
    bounds: tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate] | None = None


_decode_strings = msgspec.json.Decoder(list[_String]).decode
_STRING_TYPE = pa.struct(
    [("text", pa.string()), ("source", pa.string()), ("visible", pa.bool_()), ("bounds", pa.list_(pa.int64()))]
)


def image_name(reference: str) -> str:
    """The image that a `screenshotFile` names, which may be a signed URL."""
    if not _URL_SYNTAX.search(reference):
        return reference
    path, _, query = reference.partition("#")[0].partition("?")
    values = [parameter.partition("=")[2] for parameter in query.split("&")]
    names = (unquote_plus(each).rpartition("/")[2] for each in (path, *reversed(values)))
    return next((name for name in names if IMAGE.search(name)), reference)


def picture_of(log: JsonView, names: Container[str]) -> str | None:
    """The name of a capture's image: its screenshot, else a frame that was cut from the video after the run."""
    if reference := text(log.get("screenshotFile")):
        return image_name(reference)
    return frame if (frame := f"{text(log.get('captureId'))}.webp") in names else None


class LoggedScreens:
    """The `screen_text` of a session: a row for each screen, with an Arrow array of its strings under EACH."""

    def __init__(self, files: SessionFiles, problems: Problems, logs: list[Log]) -> None:
        # Screens whose text is known, empty ones included.
        self.rows: list[Row] = []
        self._files = files
        self._problems = problems
        self._from_logs(logs, lambda log: log.fields.get("visibleStrings"), needs_id=True)
        if not self.rows and (export := files.by_lower_case.get(EXPORT_FILE)):
            self._from_export(CaptureFile(export, problems, "screen_text"))
        if not self.rows:
            self._from_logs(logs, self._strings_in_tree, needs_id=False)

    def _from_logs(self, logs: list[Log], strings_of: Callable[[Log], Any], *, needs_id: bool) -> None:
        seen = set()
        for log in logs:
            if (strings := strings_of(log)) is None or not (encoded := encode(strings)).startswith(b"["):
                continue
            if (coverage := members(log.fields.get("captureCoverage"))).get("looksTruncated") is True:
                _note_partial(CaptureFile(log.file, self._problems, "screen_text"), None, text(coverage.get("reason")))
            reference = text(log.fields.get("screenshotFile"))
            image = image_name(reference) if reference else None
            capture_id = image or text(log.fields.get("captureId")) or (None if needs_id else log.file)
            if capture_id and capture_id not in seen:
                seen.add(capture_id)
                try:
                    array = (_remembered if len(encoded) <= REMEMBERED_SCREEN_BYTES else _sound_strings)(encoded)
                except msgspec.ValidationError:
                    array = _array(_parsed(loads(encoded), CaptureFile(log.file, self._problems, "screen_text"), None))
                place = {**log.place, "capture_id": capture_id, "step_index": len(self.rows)}
                place["screenshot"] = image or picture_of(log.fields, self._files.sizes)
                self.rows.append({**place, EACH: array})

    def _strings_in_tree(self, log: Log) -> Json:
        for key in _TREE_KEYS:
            if key in log.heavy_keys:
                try:
                    strings = visible_strings({**log.fields, key: heavy_value(self._files, log.file, key)})
                except UnreadableError:
                    CaptureFile(log.file, self._problems, "screen_text").lost(None, f"its {key} cannot be read")
                    continue
                if strings is not None:
                    return strings
        return None

    def _from_export(self, file: CaptureFile) -> None:
        earlier: dict[Any, list[_String]] = {}
        version = None
        for first_line, block in file.blocks(self._files):
            for line, value in zip(*file.rows(block, first_line), strict=True):
                row = members(value)
                version = row.get("v", version)
                if row.get("kind") != "screen" or not isinstance(row.get("strings"), list):
                    continue
                if row.get("partialCapture") is True:
                    _note_partial(file, line, None)
                strings, capture_id = _parsed(row["strings"], file, line), text(row.get("captureId")) or ""
                step = whole(row.get("stepIndex")) if version != 2 else None
                step = len(self.rows) if step is None else step
                if version == 1:
                    _sizes_to_corners(strings)
                repeated = text(row.get("repeatOf")) or whole(row.get("repeatOfStepIndex"))
                earlier[capture_id] = earlier[step] = strings = strings or earlier.get(repeated, [])
                place = {"file": file.name, "line": line, "time_ms": epoch_ms(row.get("timestamp"))}
                screenshot = text(row.get("screenshot"), capture_id if IMAGE.search(capture_id) else None)
                place.update(capture_id=capture_id, screenshot=screenshot, step_index=step)
                self.rows.append({**place, EACH: _array(strings)})


def _note_partial(file: CaptureFile, line: int | None, reason: str | None) -> None:
    file.lost(line, "only part of the screen was captured" + (f" ({cut(reason, 200)})" if reason else ""), "cut_off")


def _array(strings: list[_String]) -> Array:
    rows = [(each.text, each.source or "text", each.visible is not False, each.bounds) for each in strings if each.text]
    return pa.array(rows, _STRING_TYPE)


def _sound_strings(encoded: bytes) -> Any:
    return _array(_decode_strings(encoded))


_remembered = lru_cache(maxsize=REMEMBERED_SCREENS)(_sound_strings)


def _parsed(entries: Json, file: CaptureFile, line: int | None) -> list[_String]:
    try:
        return msgspec.convert(entries, list[_String])
    except msgspec.ValidationError:
        if not all(isinstance(entry, dict) for entry in entries):
            file.lost(line, "some of its visible strings are not JSON objects")
        return [file.fill(_String, _whole_bounds(entry), line) for entry in entries if isinstance(entry, dict)]


def _whole_bounds(entry: JsonObject) -> JsonObject:
    return {**entry, "bounds": [whole(side) for side in items(entry.get("bounds"))] or None}


def _sizes_to_corners(strings: list[_String]) -> None:
    for string in strings:
        if string.bounds:
            x, y, width, height = string.bounds
            string.bounds = (x, y, x + width, y + height)
