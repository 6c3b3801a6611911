"""A trace's requests, which its `.network` files hold as HAR entries."""

import re
from functools import partial

import msgspec

from trailsift.snapshot import limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.exchanges import Body, set_request_body, url_parts
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.playwright.events import resource_name
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.jsonio import Whole, dumps, whole
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row
from trailsift.snapshot.text import size
from trailsift.snapshot.times import epoch_ms

_BINARY = re.compile(r"(?:image/(?!svg)|font/|audio/|video/)|application/(?:wasm|pdf|zip|gzip|(?:x-)?font)")


class _Header(msgspec.Struct, gc=False):
    name: str = ""
    value: str = ""


class _Content(msgspec.Struct, gc=False, rename={"file": "_file", "sha1": "_sha1", "mime_type": "mimeType"}):
    text: str | None = None
    mime_type: str | None = None
    size: float | None = None
    file: str | None = None
    sha1: str | None = None


class _Request(msgspec.Struct, gc=False, rename="camel"):
    method: str = ""
    url: str = ""
    headers: list[_Header] = []
    post_data: _Content | None = None


class _Response(msgspec.Struct, gc=False, rename={"failure": "_failureText"}):
    status: Whole | None = None
    headers: list[_Header] = []
    content: _Content | None = None
    failure: str | None = None


class _Entry(msgspec.Struct, gc=False, rename={"started": "startedDateTime", "was_aborted": "_wasAborted"}):
    started: str | None = None
    time: float | None = None
    request: _Request | None = None
    response: _Response = msgspec.field(default_factory=_Response)
    was_aborted: bool = False


class _Line(msgspec.Struct, gc=False):
    snapshot: _Entry | None = None


_LINE = msgspec.json.Decoder(_Line)


def network_rows(files: SessionFiles, problems: Problems) -> list[Row]:
    rows = []
    for name in sorted(name for name in files.sizes if name.endswith(".network")):
        file = CaptureFile(name, problems, "network")
        for first_line, block in file.blocks(files):
            for line, said in zip(*file.rows(block, first_line, _LINE), strict=True):
                if said.snapshot and said.snapshot.request:
                    row = _row(said.snapshot, said.snapshot.request, name, line)
                    set_request_body(row, _body(said.snapshot.request.post_data, row, files, problems))
                    row["response_body_ref"] = _body(said.snapshot.response.content, row, files, problems)
                    rows.append(row)
                else:
                    file.lost(line, "it holds no request that can be read")
    return sorted(rows, key=lambda row: row["time_ms"] or 0)


def _row(entry: _Entry, request: _Request, file: str, line: int) -> Row:
    """Playwright writes -1 for a status or a duration that it never learned."""
    response, start, duration = entry.response, epoch_ms(entry.started), whole(entry.time)
    status = response.status if response.status and response.status > 0 else None
    duration = duration if duration is not None and duration >= 0 else None
    host, path, query = url_parts(request.url, "")
    return {
        "id": f"{file}:{line}",
        "file": file,
        "line": line,
        "time_ms": start,
        "source": "PLAYWRIGHT_WEB",
        "method": request.method.upper(),
        "url": request.url,
        "host": host,
        "path": path,
        "query": query,
        "status": status,
        "aborted": entry.was_aborted or response.failure is not None,
        "duration_ms": duration,
        "end_ms": None if start is None or duration is None else start + duration,
        "request_headers": _headers(request.headers),
        "response_headers": _headers(response.headers) if status else None,
        "response_line": line if status else None,
    }


def _headers(listed: list[_Header]) -> str:
    headers: dict[str, str] = {}
    for header in listed:
        headers[header.name] = f"{headers[header.name]}, {header.value}" if header.name in headers else header.value
    return dumps(headers)


def _body(content: _Content | None, row: Row, files: SessionFiles, problems: Problems) -> Body | None:
    """Images, fonts and the like are not text, and have no body here."""
    if content is None or _BINARY.match(content.mime_type or ""):
        return None
    if (name := resource_name(content.file, content.sha1)) is None:
        return content.text or None
    name = row["file"][: row["file"].rfind("/") + 1] + name
    try:
        if name not in files.sizes:
            raise UnreadableError("it is not in the trace")
        row.setdefault("body_files", []).append(name)
        if files.sizes[name] > limits.BODY_BYTES:
            raise UnreadableError(f"it is over {size(limits.BODY_BYTES)}")
        load = partial(files.read_text, name)
        # A response is read only if it is to be kept. Of a request, only its length tells whether it is heavy.
        is_request = "request_text" not in row
        return load() if is_request and files.sizes[name] <= 4 * limits.REQUEST_BODY_CHARACTERS else load
    except UnreadableError as error:
        problems.lost("body_unread", row["file"], row["line"], f"its body, {name}, is left out: {error}", "bodies")
        return None
