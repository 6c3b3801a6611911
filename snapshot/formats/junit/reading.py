"""A file as bundles: one, or several if it is large."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from time import gmtime, strftime

from trailsift.snapshot import limits
from trailsift.snapshot.formats.format import Identity, Note, Reading
from trailsift.snapshot.formats.junit.attempts import attempts_of
from trailsift.snapshot.formats.junit.document import Document, first_time_ms, may_be_junit, parse
from trailsift.snapshot.formats.junit.mending import as_utf8
from trailsift.snapshot.formats.junit.tables import BUNDLE_OUTPUT_CHARACTERS, in_bundles, tables_of
from trailsift.snapshot.formats.junit.totals import hiding_failures, lacking_cases
from trailsift.snapshot.formats.records import BUNDLE_SESSIONS, Bundle
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.text import place_of

_MEMBER_TAG = re.compile(rb"<(?:test|flaky|rerun)")
_NOT_IN_IDS = re.compile(r"[^A-Za-z0-9._]+")


def starts_like_junit(file: File) -> bool:
    return may_be_junit(as_utf8(next(file.chunks(), b"")))


def read_file(file: File, size: int, build: str | None, without: Collection[int]) -> Iterator[Reading]:
    # XML of another kind is passed over however large it is.
    is_other = size > limits.WHOLE_FILE_BYTES and not starts_like_junit(file)
    data = b"" if is_other else as_utf8(file.read())
    if is_other or (document := parse(data)) is None:
        yield Note("Passed over {} of XML that is not JUnit.", place=file.path)
        return
    names = _Names(data)
    del data
    attempts = attempts_of(document, names.time_ms or file.modified_ms)
    if attempts and names.time_ms is None:
        yield Note("Found no timestamp in {} of JUnit XML, so used the file's modification time.", place=file.path)
    yield from _notes(document, file.path)
    del document
    for part, members in enumerate(in_bundles(attempts, size)):
        bundle_id = names.id(part, build)
        tables = tables_of(members, bundle_id, file.name, names.time_ms is None)
        bundle = Bundle(bundle_id, names.fingerprint, file.path, 0 if part else size, len(members), tables)
        bundle.untagged_id = names.id(part, None) if build else None
        if not without:
            yield bundle
        elif own := {member for member, attempt in enumerate(members) if attempt.position not in without}:
            yield bundle.only(own)


def identities_of(file: File, size: int, build: str | None) -> Sequence[Identity]:
    """Nothing for a file so large that only reading it tells how many bundles it gives."""
    if size > BUNDLE_OUTPUT_CHARACTERS:
        return ()
    data = as_utf8(file.read())
    if data.count(b"<") > BUNDLE_SESSIONS and len(_MEMBER_TAG.findall(data)) > BUNDLE_SESSIONS:
        return ()
    names = _Names(data)
    return [Identity(names.id(0, build), names.fingerprint.__eq__)]


def _notes(document: Document, path: str) -> Iterator[Note]:
    if document.was_mended:
        yield Note("Replaced characters that XML forbids in {}.", place=path)
    if suite := hiding_failures(document):
        text = "In {}, a suite counts failures but lists none, so no session has them."
        yield Note(text, place=place_of(path, suite.line))
    elif suite := lacking_cases(document):
        text = "In {}, a suite counts more tests than it lists. Only those listed are read."
        yield Note(text, place=place_of(path, suite.line))
    elif not document.cases:
        yield Note("Found no test case in {} of JUnit XML.", place=path)


class _Names:
    """A file's ids follow from its content and build, and not from where or when it was downloaded."""

    def __init__(self, data: bytes) -> None:
        digest = hashlib.sha256(data.replace(b"\r\n", b"\n") if b"\r" in data else data)
        self.fingerprint = digest.hexdigest()[:16]
        self.time_ms = first_time_ms(data)

    def id(self, part: int, build: str | None) -> str:
        """Runs that are packed together have ids that sort together, so that other shards can be passed over."""
        if self.time_ms is None:
            start = _NOT_IN_IDS.sub("_", build or "junit")[:24]
        else:
            start = strftime("%Y%m%dT%H%M%S", gmtime(self.time_ms // 1000))
        content = hashlib.sha256(f"{self.fingerprint} {build or ''}".encode()).hexdigest()[:12]
        return f"{start}-{content}.{part:03}" if part else f"{start}-{content}"
