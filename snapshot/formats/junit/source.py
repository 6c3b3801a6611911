"""JUnit XML as a format. Each file gives one bundle, or several if it is large."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from time import gmtime, strftime
from typing import Any

from trailsift.snapshot import limits
from trailsift.snapshot.ci import build_of
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Batch, Format, Identity, Note, Offer, Reading, Source
from trailsift.snapshot.formats.junit.attempts import Attempt, attempts_of
from trailsift.snapshot.formats.junit.document import Document, first_time_ms, may_be_junit, parse
from trailsift.snapshot.formats.junit.mending import as_utf8
from trailsift.snapshot.formats.junit.runners import rerun_name
from trailsift.snapshot.formats.junit.tables import BUNDLE_OUTPUT_CHARACTERS, in_bundles, tables_of
from trailsift.snapshot.formats.junit.totals import hiding_failures, lacking_cases
from trailsift.snapshot.formats.records import BUNDLE_SESSIONS, Bundle
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.text import place_of

# As much work as one session with all its captures, and the work of opening a file in the same terms.
_BYTES_PER_WEIGHT = 20_000
_FILE_WEIGHT = 0.02
_MEMBER_TAG = re.compile(rb"<(?:test|flaky|rerun)")
_NOT_IN_IDS = re.compile(r"[^A-Za-z0-9._]+")


def attempts_in(file: File) -> list[Attempt] | None:
    """None if the file is not JUnit XML. Raises UnreadableError if it is broken."""
    document = parse(data := as_utf8(file.read()))
    return attempts_of(document, first_time_ms(data) or file.modified_ms) if document else None


@dataclass
class JUnitSource(Source):
    has_parts = False

    file: File
    # The `position` of each case that another format tells of. The other sessions keep their ids.
    without: frozenset[int] = frozenset()

    @cached_property
    def weight(self) -> float:
        try:
            return _FILE_WEIGHT + self.file.size / _BYTES_PER_WEIGHT
        except (OSError, UnreadableError):
            return _FILE_WEIGHT

    def read(self) -> Iterator[Reading]:
        is_other = self.weight * _BYTES_PER_WEIGHT > limits.WHOLE_FILE_BYTES and not _starts_like_junit(self.file)
        data = b"" if is_other else as_utf8(self.file.read())
        if is_other or (document := parse(data)) is None:
            yield Note("Passed over {} of XML that is not JUnit.", place=self.path)
            return
        names, size = _Names(data, self), len(data)
        del data
        time = names.time_ms or self.file.modified_ms
        attempts = attempts_of(document, time)
        yield from self._notes(document, is_timed=names.time_ms is not None or not attempts)
        del document
        for part, members in enumerate(in_bundles(attempts, size)):
            bundle_id = names.id(part, names.build)
            tables = tables_of(members, bundle_id, self.file.name, names.time_ms is None)
            bundle = Bundle(bundle_id, names.fingerprint, self.path, 0 if part else size, len(members), tables)
            bundle.untagged_id = names.id(part, None) if names.build else None
            if not self.without:
                yield bundle
            elif own := {member for member, attempt in enumerate(members) if attempt.position not in self.without}:
                yield bundle.only(own)

    def _notes(self, document: Document, is_timed: bool) -> Iterator[Note]:
        if not is_timed:
            yield Note("Found no timestamp in {} of JUnit XML, so used the file's modification time.", place=self.path)
        if document.was_mended:
            yield Note("Replaced characters that XML forbids in {}.", place=self.path)
        if suite := hiding_failures(document):
            text = "In {}, a suite counts failures but lists none, so no session has them."
            yield Note(text, place=place_of(self.path, suite.line))
        elif suite := lacking_cases(document):
            text = "In {}, a suite counts more tests than it lists. Only those listed are read."
            yield Note(text, place=place_of(self.path, suite.line))
        elif not document.cases:
            yield Note("Found no test case in {} of JUnit XML.", place=self.path)

    def identities(self) -> Sequence[Identity]:
        if self.weight * _BYTES_PER_WEIGHT > BUNDLE_OUTPUT_CHARACTERS:
            return ()
        data = as_utf8(self.file.read())
        if data.count(b"<") > BUNDLE_SESSIONS and len(_MEMBER_TAG.findall(data)) > BUNDLE_SESSIONS:
            # Only reading it tells how many bundles it gives.
            return ()
        names = _Names(data, self)
        return [Identity(names.id(0, names.build), names.fingerprint.__eq__)]


class _Names:
    """A file's ids follow from its content and build, and not from where or when it was downloaded."""

    def __init__(self, data: bytes, source: JUnitSource) -> None:
        digest = hashlib.sha256(data.replace(b"\r\n", b"\n") if b"\r" in data else data)
        self.fingerprint = digest.hexdigest()[:16]
        self.time_ms = first_time_ms(data)
        self.build = build_of(source.tags, None, None)

    def id(self, part: int, build: str | None) -> str:
        """Runs that are packed together have ids that sort together, so that other shards can be passed over."""
        if self.time_ms is None:
            start = _NOT_IN_IDS.sub("_", build or "junit")[:24]
        else:
            start = strftime("%Y%m%dT%H%M%S", gmtime(self.time_ms // 1000))
        content = hashlib.sha256(f"{self.fingerprint} {build or ''}".encode()).hexdigest()[:12]
        return f"{start}-{content}.{part:03}" if part else f"{start}-{content}"


def _starts_like_junit(file: File) -> bool:
    return may_be_junit(as_utf8(next(file.chunks(), b"")))


class JUnit(Format):
    name = "junit"
    looks_like = "JUnit XML"

    def rerun_name(self, session: Mapping[str, Any]) -> str:
        return rerun_name(session)

    def claim(self, offer: Offer, batch: Batch) -> Collection[str]:
        """XML is told apart only when it is read, so that the search opens no file."""
        files = {
            name: file
            for name in offer.names
            if (is_xml := name.lower().endswith(".xml")) or offer.is_named
            if isinstance(file := offer.folder.child(name), File) and (is_xml or _starts_like_junit(file))
        }
        batch.sources += [JUnitSource(file.path, file) for file in files.values()]
        return files
