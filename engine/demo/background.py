"""What the invented app does whatever the trail: polling, telemetry and log chatter."""

from random import Random

from trailsift.engine.demo.recorder import Recorder

API_HOST = "api.crema.example"
ANALYTICS_STREAM = "com.example.crema.analytics"

_POLLS = (
    ("GET", API_HOST, "/v2/feature-flags"),
    ("GET", API_HOST, "/v2/offers"),
    ("GET", API_HOST, "/v2/stores/wait-times"),
    ("GET", API_HOST, "/v2/inbox/unread"),
    ("GET", "images.crema.example", "/manifest.json"),
    ("POST", "telemetry.crema.example", "/v1/batch"),
)
_EVENTS = ("Tile Shown", "Image Loaded", "List Scrolled", "Flag Evaluated", "Offer Shown", "Frame Rate Sampled")
_COMPONENTS = ("offer_carousel", "drink_tile", "tab_bar", "store_card", "stars_badge")
_CHATTER = (
    ("D", "ImageCache", "hit for tile_{}"),
    ("D", "Http", "connection reused after {} ms idle"),
    ("I", "Renderer", "frame drawn in {} us"),
    ("D", "Flags", "evaluated {} flags from cache"),
    ("I", "Sync", "queue drained, {} bytes sent"),
    ("W", "Location", "fix is {} s old"),
    ("D", "Database", "query finished in {} us"),
)


def add_background(
    recorder: Recorder, random: Random, start_ms: int, end_ms: int, traffic: int, headers: dict[str, str]
) -> None:
    def moments(per_unit: int) -> list[int]:
        count = round(per_unit * traffic * random.uniform(0.9, 1.1))
        return random.choices(range(start_ms, end_ms), k=count)

    for time_ms in moments(20):
        method, host, path = random.choice(_POLLS)
        status = 503 if path == "/v2/offers" and random.random() < 0.02 else 200
        items = [{"id": random.getrandbits(20), "kind": kind} for kind in _COMPONENTS[: time_ms % 4]]
        if path == "/manifest.json" and random.random() < 0.05:
            items = [{"id": n, "kind": "drink_tile"} for n in range(180)]
        recorder.exchange(
            time_ms,
            int(random.lognormvariate(4.4, 0.5)),
            method,
            host,
            path,
            status,
            headers=headers if host == API_HOST else {"Accept": "*/*"},
            request={"events": time_ms % 40} if method == "POST" else None,
            response={"items": items} if status == 200 else {"error": "offers_unavailable"},
        )
    for time_ms in moments(85):
        draw = random.getrandbits(24)
        properties = {"component": _COMPONENTS[draw % 5], "position": draw % 11, "elapsed_ms": time_ms - start_ms}
        recorder.event(ANALYTICS_STREAM, time_ms, {"name": _EVENTS[draw % 6], "source": "ui", "properties": properties})
    for time_ms in moments(170):
        draw = random.getrandbits(24)
        level, tag, message = _CHATTER[draw % len(_CHATTER)]
        recorder.device_line(time_ms, level, tag, message.format(draw % 900))
