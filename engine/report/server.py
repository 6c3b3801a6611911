"""The report's pages served on loopback: the routes, and who may ask."""

import asyncio
import json
import os
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from mimetypes import guess_type
from typing import Literal

import msgspec
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from trailsift.engine.loading import Surveys
from trailsift.engine.report.following import Follower
from trailsift.engine.report.page import page
from trailsift.engine.report.questions import Question
from trailsift.engine.report.served import NotFoundError, Reading, ReadOptions
from trailsift.engine.sql.description import schema
from trailsift.engine.sql.error_places import PlacedError
from trailsift.snapshot.errors import StoreError, TrailsiftError, UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.locations import is_store
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.text import plural

# Is given notes and problems.
Tell = Callable[[Sequence[str], Sequence[str]], None]

_LOOPBACK = "127.0.0.1"
_JSON = "application/json"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class _Query:
    query: str
    # For the whole result as a file, in place of its first rows.
    format: Literal["csv", "json"] | None = None


class _Refusal(msgspec.Struct, omit_defaults=True):
    detail: str
    # The characters of the query that are at fault.
    span: tuple[int, int] | None = None


def _json(value: msgspec.Struct | Sequence[msgspec.Struct], status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type=_JSON)


def _refusal(error: TrailsiftError) -> Response:
    status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, UsageError) else 409
    if isinstance(error, PlacedError):
        return _json(_Refusal(error.reason, (error.start, error.end)), status)
    return _json(_Refusal(str(error)), status)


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


def _app(follower: Follower, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None)
    frame = b"".join(page("server"))

    def answer(respond: Callable[[Reading], Response]) -> Response:
        """Every response that rests on the store says which reading it is from, and whether that is still current."""

        def respond_or_refuse(reading: Reading) -> Response:
            try:
                return respond(reading)
            except StoreError:
                raise
            except TrailsiftError as error:
                return _refusal(error)

        response, standing = follower.ask(respond_or_refuse)
        response.headers["Trailsift-Standing"] = json.dumps(msgspec.to_builtins(standing))
        return response

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_own(request, port):
            return _json(_Refusal(f"This server answers only its own page, at {_address(port)}."), 403)
        response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(TrailsiftError)
    def refuse(request: Request, error: TrailsiftError) -> Response:
        return _refusal(error)

    @app.get("/")
    def get_page() -> Response:
        return Response(frame, media_type="text/html")

    @app.get("/api/standing")
    def get_standing() -> Response:
        return answer(lambda reading: Response(status_code=204))

    @app.get("/api/batch")
    def get_batch() -> Response:
        return answer(lambda reading: Response(reading.batch_json, media_type=_JSON))

    @app.get("/api/parts/{name}")
    def get_part(name: str, session: str) -> Response:
        return answer(lambda reading: Response(reading.runs.part_json(session, name), media_type=_JSON))

    @app.get("/api/answers/{question}")
    def get_answer(question: Question, about: str) -> Response:
        return answer(lambda reading: _json(reading.answer(question, about)))

    @app.get("/api/media")
    def get_media(session: str, name: str) -> Response:
        media_type = guess_type(name)[0] or "image/webp"
        return answer(lambda reading: Response(reading.runs.media(session, name), media_type=media_type))

    @app.get("/api/schema")
    def get_schema() -> Response:
        return _json(schema())

    @app.post("/api/sql")
    async def post_sql(request: Request, asked: _Query) -> Response:
        """A page cancels a query by hanging up, which it also does when it is closed."""
        hung_up = asyncio.ensure_future(request.receive())

        def is_cancelled() -> bool:
            return hung_up.done() or follower.is_stopped

        def respond(reading: Reading) -> Response:
            if asked.format is None:
                return _json(reading.sandbox.run(asked.query, is_cancelled=is_cancelled))
            content = reading.sandbox.export(asked.query, asked.format, is_cancelled=is_cancelled)
            return Response(content, media_type="text/csv" if asked.format == "csv" else _JSON)

        try:
            return await run_in_threadpool(answer, respond)
        finally:
            hung_up.cancel()

    return app


def _address(port: int) -> str:
    return f"http://{_LOOPBACK}:{port}/"


class Server:
    """Listening from the start, and answering from `run` until `stop` or an interrupt."""

    def __init__(self, follower: Follower, listener: socket.socket, notes: list[str]) -> None:
        port = listener.getsockname()[1]
        self.url = _address(port)
        self.problems = follower.latest.problems
        self.notes = [*follower.latest.notes, *notes]
        self._follower, self._listener = follower, listener
        app = _app(follower, port)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)

    def run(self, tell: Tell = lambda notes, problems: None) -> None:
        """The store is read again on the caller's thread, where Ctrl-C can stop its surveys."""

        def on_read(reading: Reading) -> None:
            served = plural(reading.sessions.database.session_count, "session")
            tell([f"The store has changed. Now serving {served}.", *reading.notes], reading.problems)

        answering = threading.Thread(target=self._answer)
        answering.start()
        try:
            self._follower.follow(on_read, lambda error: tell([], [f"The store cannot be read again. {error}"]))
        finally:
            self.stop()
            answering.join()

    def _answer(self) -> None:
        try:
            self._server.run([self._listener])
        finally:
            self._follower.stop()

    def stop(self) -> None:
        self._server.should_exit = True
        self._follower.stop()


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
    """A server that follows the store as it changes. Port 0 takes any that is free."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise UsageError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Give another --port."
        ) from None
    options = ReadOptions(surveys, warnings, filter, STANDARD if redact else None, jobs)
    with listener, closing(Follower(store, options)) as follower:
        notes = [] if is_store(store) else [f"{store} is not a store, so it is served as it is now, and not followed."]
        yield Server(follower, listener, notes)
