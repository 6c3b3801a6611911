"""Requests that went wrong, took long, or were sent again and again."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from trailsift.surveys import Batch, Finding, Label, Request, Session, ge, one_of, survey
from trailsift.surveys.builtin.common import CITED, endpoint_of, grouped, labels_by, times

SLOW_MS = 5_000
# Any run ends with requests in flight. One has failed only if it had waited this long.
UNANSWERED_MS = 30_000
STORM_REQUESTS = 5
STORM_MS = 10_000


@dataclass(frozen=True)
class ServerError:
    endpoint: str
    status: int
    count: int


@survey(warning=True)
def server_errors(session: Session) -> Iterator[Finding[ServerError]]:
    """Endpoints that answered 500 or above, whether or not the test noticed."""
    answers = grouped(session.network.filter(status=ge(500)), lambda each: (endpoint_of(each), each.status or 0))
    for (endpoint, status), requests in answers.items():
        yield Finding(
            f"{endpoint} answered {status}{times(len(requests))}",
            evidence=requests[:CITED],
            data=ServerError(endpoint, status, len(requests)),
        )


@server_errors.label
def by_failing_endpoint(batch: Batch[ServerError]) -> Iterator[Label]:
    return labels_by(batch, "server-error", lambda data: f"{data.status} from {data.endpoint}")


@dataclass(frozen=True)
class FailedRequests:
    endpoint: str
    count: int


@survey
def failed_requests(session: Session) -> Iterator[Finding[FailedRequests]]:
    """Requests that broke off, or had waited 30 seconds for a response when the run ended."""
    ended_at_ms = session.summary.ended_at_ms if session.final else None

    def had_its_chance(request: Request) -> bool:
        sent_at_ms = request.host_time_ms or request.time_ms
        waited_ms = ended_at_ms - sent_at_ms if ended_at_ms and sent_at_ms else 0
        return request.end_ms is not None or waited_ms >= UNANSWERED_MS

    failures = session.network.filter(status="failed", where=had_its_chance)
    for endpoint, requests in grouped(failures, endpoint_of).items():
        yield Finding(
            f"{endpoint} got no response{times(len(requests))}",
            evidence=requests[:CITED],
            data=FailedRequests(endpoint, len(requests)),
        )


@dataclass(frozen=True)
class SlowRequests:
    endpoint: str
    count: int
    # Of the slowest.
    seconds: float


@survey
def slow_requests(session: Session) -> Iterator[Finding[SlowRequests]]:
    """Endpoints that took 5 seconds or more to answer."""
    # A socket, which answers 101, is meant to stay open.
    slow = session.network.filter(status=ge(200), duration_ms=ge(SLOW_MS))
    if any("network" in stream.lower() for stream in session.summary.event_streams):
        # An exchange that only the app captured has no duration, but SQL can work it out.
        slow += session.network.filter(status=ge(200), sql=f"source = 'IN_APP' AND end_ms - time_ms >= {SLOW_MS}")
    for endpoint, requests in grouped(slow, endpoint_of).items():
        requests.sort(key=_seconds, reverse=True)
        seconds, count = _seconds(requests[0]), len(requests)
        yield Finding(
            f"{endpoint} took {seconds:.1f} s" + (f", and was slow{times(count)}" if count > 1 else ""),
            evidence=requests[:CITED],
            data=SlowRequests(endpoint, count, seconds),
        )


def _seconds(request: Request) -> float:
    return (request.duration_ms or (request.end_ms or 0) - request.start_ms) / 1000


@slow_requests.label
def by_slow_endpoint(batch: Batch[SlowRequests]) -> Iterator[Label]:
    return labels_by(batch, "slow-endpoint", lambda data: data.endpoint)


@dataclass(frozen=True)
class RetryStorm:
    endpoint: str
    # In its worst 10 seconds.
    count: int


@survey(warning=True)
def retry_storms(session: Session) -> Iterator[Finding[RetryStorm]]:
    """One request that was sent, and failed, 5 times or more within 10 seconds."""
    failures = session.network.filter(status=one_of("error", "failed"), where=lambda each: each.time_ms is not None)
    if len(failures) < STORM_REQUESTS:
        return
    # The URL in `detail` is redacted, so a retry with a fresh token is the same request.
    alike = grouped(failures, lambda each: (each.device_name, each.method, each.detail["url"], each.operation))
    for requests in alike.values():
        if len(burst := _largest_burst(requests)) >= STORM_REQUESTS:
            endpoint, seconds = endpoint_of(burst[0]), (burst[-1].start_ms - burst[0].start_ms) / 1000
            yield Finding(
                f"{endpoint} failed{times(len(burst))} in {seconds:.1f} s",
                evidence=burst[:CITED],
                data=RetryStorm(endpoint, len(burst)),
            )


def _largest_burst(requests: list[Request]) -> list[Request]:
    requests = sorted(requests, key=lambda request: request.start_ms)
    starts = [request.start_ms for request in requests]
    windows = (range(first, bisect_right(starts, start + STORM_MS)) for first, start in enumerate(starts))
    return [requests[at] for at in max(windows, key=len)]
