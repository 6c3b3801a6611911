"""A survey's stored result for a session: how it is written, sealed, trusted and merged with others."""

import hashlib
import hmac
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from trailsift.engine.handlers.finding import STREAM_PREFIX
from trailsift.engine.results.document import ReportedLabel, SessionResult
from trailsift.engine.settings.workspace import trailblaze_home
from trailsift.snapshot.errors import StoreError, UsageError
from trailsift.snapshot.inputs.storage import random_name, write_whole
from trailsift.snapshot.jsonio import Json, JsonObject, JsonView, items, members
from trailsift.surveys import ReportedFinding, Survey

Entry = JsonObject
KEY_VARIABLE = "TRAILSIFT_RESULTS_KEY"
_KEY_BYTES = 32
_SHORTEST_SECRET = 16


def sealing_key(*, create: bool) -> bytes | None:
    """The key from the environment, else this user's key file, which is made on the first write."""
    if secret := os.environ.get(KEY_VARIABLE, "").strip():
        if len(secret) < _SHORTEST_SECRET:
            raise UsageError(f"{KEY_VARIABLE} needs {_SHORTEST_SECRET} characters or more. Try `openssl rand -hex 32`.")
        return hashlib.sha256(os.fsencode(secret)).digest()
    path = trailblaze_home() / "survey-results.key"
    with suppress(OSError):
        if len(key := path.read_bytes()) == _KEY_BYTES:
            return key
    if not create:
        return None
    fresh = path.with_name(f"{path.name}.{random_name()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(fresh, [os.urandom(_KEY_BYTES)], mode=0o600)
        # A link fails if the file exists, so runs that race here end up with one key.
        with suppress(FileExistsError):
            is_damaged = path.exists() and path.stat().st_size != _KEY_BYTES
            (os.replace if is_damaged else os.link)(fresh, path)
        return path.read_bytes()
    except (OSError, StoreError) as error:
        raise StoreError(f"Cannot create the sealing key {path} ({error}). Set {KEY_VARIABLE} instead.") from None
    finally:
        with suppress(OSError):
            fresh.unlink()


def _seal(key: bytes, session_id: str, name: str, entry: Entry) -> str:
    unsealed = msgspec.json.encode({field: value for field, value in entry.items() if field != "seal"})
    return hmac.new(key, f"{session_id}\n{name}\n".encode() + unsealed, "sha256").hexdigest()


class Stamp(msgspec.Struct):
    """What every entry of one session in one run shares."""

    key: bytes
    generated_at: str
    # A hash of everything about the session that a survey can see.
    inputs: str

    @property
    def whole_inputs(self) -> str:
        """In place of `inputs`, this vouches that every capture that the survey read was there, and not cut off."""
        return hashlib.sha256(f"{self.inputs} whole".encode()).hexdigest()


def entry_of(
    result: SessionResult,
    name: str,
    survey: Survey[Any],
    stamp: Stamp,
    labels: Iterable[ReportedLabel],
    *,
    telling: Sequence[str],
    saw_all: bool,
) -> Entry:
    """`labels` must be narrowed to this session. The other arguments come back in `Current`."""
    # A stream that failed leaves every survey of the session in doubt.
    errors = [each.message for each in result.errors if each.survey == name or each.survey.startswith(STREAM_PREFIX)]
    optional = {
        "version": survey.version,
        "skipped": name in result.skipped,
        "errors": errors,
        "inconclusive": [each.reason for each in result.inconclusive if each.survey == name],
        "warning": survey.warning,
        "telling": telling,
    }
    entry: Entry = msgspec.to_builtins(
        {
            "generatedAt": stamp.generated_at,
            "inputs": stamp.whole_inputs if saw_all else stamp.inputs,
            "findings": [finding for finding in result.findings if finding.survey == name],
            "labels": list(labels),
            **{field: value for field, value in optional.items() if value},
        }
    )
    return entry | {"seal": _seal(stamp.key, result.session.id, name, entry)}


class Current(msgspec.Struct):
    findings: list[ReportedFinding[Any]]
    inconclusive: list[str] = []
    # The tables that a later run must read again if it is to tell the same of this result.
    telling: list[str] = []
    # Whether every capture that the survey read was there, and not cut off.
    saw_all: bool = False


def current(entry: Json, session_id: str, name: str, survey: Survey[Any], stamp: Stamp) -> Current | None:
    """What an entry holds, if running the survey again would give the same."""
    entry = members(entry)
    if (
        survey.version is None
        or entry.get("version") != survey.version
        or entry.get("inputs") not in (stamp.inputs, stamp.whole_inputs)
        or entry.get("skipped")
        or entry.get("errors")
        or not hmac.compare_digest(str(entry.get("seal")).encode(), _seal(stamp.key, session_id, name, entry).encode())
    ):
        return None
    try:
        return msgspec.convert(entry | {"saw_all": entry["inputs"] != stamp.inputs}, Current)
    except msgspec.ValidationError:
        return None


def outdated_by(new: Mapping[str, Entry], stored: JsonView) -> set[str]:
    """Other surveys' entries whose labels cite findings that have changed. A citation is a position, so it is void."""
    changed = {name for name, entry in new.items() if members(stored.get(name)).get("findings") != entry["findings"]}
    outdated: set[str] = set()
    while more := {
        name for name in stored.keys() - new.keys() - outdated if _cited(stored[name]) & (changed | outdated)
    }:
        outdated |= more
    return outdated


def _cited(entry: Json) -> set[str]:
    labels = items(members(entry).get("labels"))
    return {str(members(cited).get("survey")) for label in labels for cited in items(members(label).get("findings"))}
