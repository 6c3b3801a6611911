"""The app's own copy of its traffic, which adds exchanges and fills what the capture left unset."""

from typing import Any

from trailsift.snapshot.formats.exchanges import set_request_body
from trailsift.snapshot.formats.lines import plain_number
from trailsift.snapshot.formats.trailblaze.clocks import Clocks
from trailsift.snapshot.formats.trailblaze.network import Exchange, Exchanges, PhaseRow, new_exchange
from trailsift.snapshot.jsonio import Json, JsonObject, dumps, loads, members, text, whole
from trailsift.snapshot.rows import Row

# An event's `file`, `line`, `time_ms`, `clock` and `stream`.
Place = Row


def add_streams(exchanges: Exchanges, events: list[Row], clocks: Clocks) -> None:
    """Adds the rows of the streams with `network` in their name, given in time order, once the capture is read."""
    placed = [(loads(event["data_ref"]), {"clock": None, **event}) for event in events]
    for payload, place in sorted(placed, key=lambda each: (each[1]["file"], each[1]["line"])):
        exchanges.add_event(payload, place)
    added: dict[str, Exchange] = {}
    for payload, place in placed:
        if (key := in_app_id(payload)) is not None:
            known = exchanges.find(key) or added.get(key)
            if (exchange := with_event(known, payload, place, clocks)) and not known:
                added[key] = exchange
    exchanges.rows += added.values()


def in_app_id(payload: Json) -> str | None:
    """The exchange that an event is about."""
    request, response = _messages(payload)
    return text(request.get("id")) if request else text(*map(response.get, ("requestID", "requestId", "id")))


def with_event(exchange: Exchange | None, payload: Json, place: Place, clocks: Clocks) -> Exchange | None:
    """Changes the exchange, or begins it. A response to no known request gives None."""
    request, response = _messages(payload)
    if request:
        if exchange is None:
            method, url = text(request.get("httpMethod"), request.get("method")), text(request.get("url"))
            row = PhaseRow(method=method, url=url, timestamp_ms=place["time_ms"], clock=place["clock"], source="IN_APP")
            exchange = new_exchange(request["id"], row, place["file"], place["line"], place["stream"], clocks)
        _fill(exchange, request_headers=_headers(request))
        if exchange.get("request_text") is None and exchange.get("request_body_ref") is None:
            set_request_body(exchange, text(*map(request.get, ("humanReadableBody", "rawBody", "body"))))
    elif exchange is not None:
        if exchange.get("response_line") is None:
            exchange.update(response_line=place["line"], response_file=place["file"])
        _fill(
            exchange,
            status=whole(plain_number(response.get("statusCode"))),
            end_ms=place["time_ms"],
            response_headers=_headers(response),
            response_body_ref=text(response.get("humanReadableBody"), response.get("body")),
        )
    return exchange


def _messages(payload: Json) -> tuple[JsonObject, JsonObject]:
    event = members(payload)
    response = _unwrapped(event.get("finalizedResponse")) or _unwrapped(event.get("response"))
    return _unwrapped(event.get("request")), response


def _unwrapped(value: Json) -> JsonObject:
    # Swift writes an enum's payload under `_0`.
    return members(members(value).get("_0")) or members(value)


def _headers(message: JsonObject) -> str | None:
    return dumps(message["headers"]) if isinstance(message.get("headers"), dict) else None


def _fill(exchange: Exchange, **values: Any) -> None:
    for column, value in values.items():
        if exchange.get(column) is None:
            exchange[column] = value
