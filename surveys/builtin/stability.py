"""Apps that crashed or stopped responding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from trailsift.surveys import Batch, DeviceLogLine, Finding, Label, Session, redact, survey
from trailsift.surveys.builtin.common import first_line, labels_by, member

# Each group is named as Trailblaze's crash stream names that kind of crash.
_CRASH = re.compile(
    r"(?P<fatal_exception>FATAL EXCEPTION)|(?P<native_crash>Fatal signal \d+)"
    r"|(?P<uncaught_exception>Terminating app due to uncaught exception)|(?P<fatal_error>\.swift:\d+: Fatal error)"
)
_PROCESS = re.compile(r"Process: ([\w.]+)")
_EXCEPTION = re.compile(r"\b(?:[a-z]\w*\.)+\w*(?:Exception|Error)\b|\bNS\w+Exception\b|\bSIG[A-Z]{3,4}\b")
_ANR = re.compile(r"\bANR in ([\w.]+)")
# Android names the process and the exception on the lines after the first.
_LINES_READ = 4
_SEARCHED = 2_000


@dataclass(frozen=True)
class Crash:
    kind: str
    # The exception's class or the signal, if the log names one.
    cause: str | None


@survey(warning=True, requires_finished_session=True)
def crashes(session: Session) -> Iterator[Finding[Crash]]:
    """Crashes of the app, from the crash stream, or from the device log in sessions without one."""
    rows = session.stream("crash")
    for row in rows:
        lines = _lines_from(session, member(row.data, "source", "path"), member(row.data, "source", "line"))
        told = [str(member(row.data, key) or "") for key in ("summary", "detail")]
        crash = Crash(first_line(member(row.data, "kind")) or "crash", _cause([*told, *(line.text for line in lines)]))
        yield Finding(_summary(crash), evidence=[row, *lines[:1]], data=crash)
    for first in [] if rows else session.device_log.filter(text=_CRASH):
        texts = [line.text for line in _lines_from(session, first.file, first.line)]
        process, found = _PROCESS.search("\n".join(texts)), _CRASH.search(first.text)
        if found and (not process or _is_the_app(session, process[1])):
            crash = Crash(str(found.lastgroup), _cause(texts))
            yield Finding(_summary(crash), evidence=[first], data=crash)


def _lines_from(session: Session, file: object, first: object) -> list[DeviceLogLine]:
    if type(first) is not int:
        return []
    nearby = f"line BETWEEN {first} AND {first + _LINES_READ - 1}"
    return session.device_log.filter(sql=nearby, where=lambda line: line.file == file)


def _cause(texts: list[str]) -> str | None:
    return next((found[0] for text in texts if (found := _EXCEPTION.search(redact(text)[:_SEARCHED]))), None)


def _summary(crash: Crash) -> str:
    return f"The app crashed: {crash.cause or crash.kind.replace('_', ' ')}"


def _is_the_app(session: Session, process: str) -> bool:
    """A device log may hold other apps' lines."""
    return session.summary.app_id in (None, process)


@crashes.label
def by_cause(batch: Batch[Crash]) -> Iterator[Label]:
    return labels_by(batch, "crash", lambda crash: crash.cause or crash.kind)


@dataclass(frozen=True)
class Anr:
    process: str


@survey(platforms=["android"], warning=True, requires_finished_session=True)
def anrs(session: Session) -> Iterator[Finding[Anr]]:
    """Times that Android found the app not responding."""
    for line in session.device_log.filter(text=_ANR):
        if (found := _ANR.search(line.text)) and _is_the_app(session, found[1]):
            yield Finding(f"{found[1]} stopped responding", evidence=[line], data=Anr(found[1]))
