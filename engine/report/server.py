"""The report's pages served on loopback, with each run loaded when it is opened."""

import os
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from mimetypes import guess_type
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
import uvicorn
from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from trailsift.engine.loading import Surveys
from trailsift.engine.report.batch import BatchListing
from trailsift.engine.report.overview import older_note, positions_of, read_batch
from trailsift.engine.report.page import page
from trailsift.engine.report.run_parts import PARTS, RunParts
from trailsift.engine.report.session_rows import OpenShard, SessionRows, key_of, open_home
from trailsift.engine.report.sessions import Sessions, open_sessions
from trailsift.engine.report.surveyed import Surveyed, survey_batch
from trailsift.engine.sql.description import schema
from trailsift.engine.sql.sandbox import Sandbox
from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.privacy.redaction import STANDARD, Redaction

_LOOPBACK = "127.0.0.1"
_SHARDS_HELD = 2
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Runs:
    """Opens runs one at a time, since a shard's readers are not for several threads."""

    def __init__(
        self, batch: BatchListing, sessions: Sessions, surveyed: Surveyed, redaction: Redaction | None
    ) -> None:
        self._positions = positions_of(batch.runs)
        self._homes = sessions.homes
        self._surveyed = surveyed
        self._redaction = redaction
        self._lock = threading.Lock()
        self._shards: dict[tuple[str, str], OpenShard] = {}
        self._parts = lru_cache(maxsize=1)(self._open)

    def _position(self, session_id: str) -> int:
        if session_id not in self._positions:
            raise HTTPException(404, "There is no such session here.")
        return self._positions[session_id]

    def _open(self, session_id: str) -> RunParts:
        cited = self._surveyed.cited_lines(self._position(session_id))
        if (home := self._homes.get(session_id)) is None:
            raise HTTPException(404, "Nothing was recorded of this run but its result.")
        key = key_of(home)
        shard = self._shards[key] = self._shards.pop(key) if key in self._shards else open_home(home, self._redaction)
        if len(self._shards) > _SHARDS_HELD:
            del self._shards[next(iter(self._shards))]
        return RunParts(SessionRows(shard, session_id), cited)

    def part(self, session_id: str, name: str) -> Any:
        if name == "findings":
            return self._surveyed.findings.get(self._position(session_id), [])
        with self._lock:
            parts = self._parts(session_id)
            if name == "media":
                return {
                    reference: {"url": f"api/media?{urlencode({'session': session_id, 'name': file})}"}
                    for reference, file in parts.media_files.items()
                }
            if name not in PARTS:
                raise HTTPException(404, "A run has no such part.")
            return parts.part(name)

    def media(self, session_id: str, name: str) -> bytes:
        with self._lock:
            parts = self._parts(session_id)
            if name not in parts.media_files.values() or (content := parts.file(name)) is None:
                raise HTTPException(404, "The run has no such screenshot or video.")
            return content


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def _is_own(request: Request, port: int) -> bool:
    """A page elsewhere can make a browser ask for this port, under this name or one that it resolves here."""
    host = request.headers.get("host", "").lower()
    names = [f"{name}:{port}".removesuffix(":80") for name in (_LOOPBACK, "localhost")]
    from_this_page = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    return (
        host in names
        and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        # A link from elsewhere may open the page, which holds no data.
        and (from_this_page or request.url.path == "/")
    )


def _app(batch: BatchListing, runs: _Runs, sandbox: Sandbox, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None)
    frame, batch_json = b"".join(page("server")), msgspec.json.encode(batch)

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_own(request, port):
            return JSONResponse({"detail": f"This server answers only its own page, at {_address(port)}."}, 403)
        response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(TrailsiftError)
    def explain(request: Request, error: TrailsiftError) -> Response:
        return JSONResponse({"detail": str(error)}, 400 if isinstance(error, UsageError) else 409)

    @app.get("/")
    def get_page() -> Response:
        return Response(frame, media_type="text/html")

    @app.get("/api/batch")
    def get_batch() -> Response:
        return Response(batch_json, media_type="application/json")

    @app.get("/api/parts/{name}")
    def get_part(name: str, session: str) -> Response:
        return _json(runs.part(session, name))

    @app.get("/api/media")
    def get_media(session: str, name: str) -> Response:
        return Response(runs.media(session, name), media_type=guess_type(name)[0] or "image/webp")

    @app.get("/api/tables")
    def get_tables() -> Response:
        return _json(schema().tables)

    @app.post("/api/sql")
    def post_sql(query: Annotated[str, Body(embed=True)]) -> Response:
        return _json(sandbox.run(query))

    return app


def _address(port: int) -> str:
    return f"http://{_LOOPBACK}:{port}/"


class Server:
    """Listening from the start, and answering from `run` until `stop` or an interrupt."""

    def __init__(self, app: FastAPI, listener: socket.socket, problems: list[str], notes: list[str]) -> None:
        self.url = _address(listener.getsockname()[1])
        self.problems = problems
        self.notes = notes
        self._listener = listener
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True


@contextmanager
def open_server(
    store: str,
    port: int,
    *,
    surveys: Surveys | None = None,
    warnings: bool = True,
    filter: SessionFilter | None = None,
    redact: bool = True,
    jobs: int | None = None,
) -> Iterator[Server]:
    """A server of the store as it is now. Port 0 takes any that is free."""
    redaction = STANDARD if redact else None
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise UsageError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Give another --port."
        ) from None
    with listener, open_sessions(store, filter, redaction, jobs=jobs) as sessions:
        batch = read_batch("server", [store], sessions, redaction)
        problems = list(map(str, batch.problems))
        surveyed = survey_batch(batch, sessions, surveys, warnings=warnings, redaction=redaction, jobs=jobs)
        runs = _Runs(batch, sessions, surveyed, redaction)
        app = _app(batch, runs, Sandbox(sessions.database), listener.getsockname()[1])
        yield Server(
            app, listener, [*problems, *surveyed.problems], [*sessions.notes, *older_note(batch), *surveyed.notes]
        )
