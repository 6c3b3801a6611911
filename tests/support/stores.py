"""Small sessions to pack, and everything a store holds in a form that can be compared."""

import json
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from trailsift.snapshot.inputs.locations import open_storage
from trailsift.snapshot.schema import DROPPED, SHARD_TABLES
from trailsift.snapshot.store.checked import read_file
from trailsift.snapshot.store.results import RESULTS
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.store.state import StoreState
from trailsift.snapshot.tables import parquet

_LOG = "xyz.block.trailblaze.logs.client.TrailblazeLog."
_STATUS = "xyz.block.trailblaze.logs.model.SessionStatus."
SURVEY = """
from trailsift.surveys import Finding, Label, survey


@survey
def taps(session):
    for tool in session.tools:
        yield Finding(f"tapped {tool.args['text']}", evidence=[tool])


@taps.label
def by_text(batch):
    for summary, findings in batch.group_by(lambda finding: finding.summary).items():
        yield Label(summary, findings=findings)
"""


def write_session(folder, name, *, day=1, outcome="Succeeded", text=None, rich=False):
    """A session that taps `text`. A rich one also has every kind of heavy part."""
    directory, text = Path(folder) / name, text or f"button of {name}"
    directory.mkdir(parents=True, exist_ok=True)
    started = {"class": f"{_STATUS}Started", "trailConfig": {"id": "cart", "platform": "android"}}
    tool = {"toolName": "tap", "successful": True, "trailblazeTool": {"raw": {"text": text, "pin": "hunter2"}}}
    logs = [("TrailblazeSessionStatusChangeLog", {"sessionStatus": started}), ("TrailblazeToolLog", tool)]
    if rich:
        logs += [("MaestroDriverLog", {"viewHierarchy": {"text": each}}) for each in (text, "Home")]
        exchange = {"id": "1", "method": "GET", "url": "https://shop.example/cart"}
        response = {"phase": "RESPONSE_END", "statusCode": 200, "responseBodyRef": {"inlineText": f"body {text}"}}
        rows = [{**exchange, "phase": "REQUEST_START"}, {**exchange, **response}]
        (directory / "network.ndjson").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (directory / "events").mkdir(exist_ok=True)
        event = {"timeMs": 5, "data": {"name": "Tapped", "properties": {"on": text}}}
        (directory / "events" / "analytics.ndjson").write_text(json.dumps(event) + "\n")
        (directory / "device.log").write_text(f"1790000000.123 I shown {text}\nsecond line\n")
        (directory / "screen.png").write_bytes(b"\x89PNG" + text.encode())
    if outcome:
        logs.append(("TrailblazeSessionStatusChangeLog", {"sessionStatus": {"class": f"{_STATUS}Ended.{outcome}"}}))
    for number, (kind, fields) in enumerate(logs, 1):
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day - 1, seconds=number)
        log = {"class": _LOG + kind, "session": name, "timestamp": moment.isoformat(), **fields}
        (directory / f"{number:03}_{kind}.json").write_text(json.dumps(log, indent=2))
    return directory


def write_zip(path, *directories, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for directory in directories:
            for file in sorted(directory.rglob("*")):
                archive.write(file, file.relative_to(directory.parent))
    return path


def contents(location):
    """Each session's rows by table, with heavy values in place of their refs, and its stored results."""
    state, sessions = StoreState(str(location)), {}
    for live in state.live_shards():
        shard = StoredShard(live)
        assert not live.session_ids & sessions.keys(), "a session is counted twice"
        sessions.update({session_id: {} for session_id in live.session_ids})
        for name, table in SHARD_TABLES.items():
            for row in (row for row in shard.rows(name) if row["session_id"] in live.session_ids):
                for column in (each for each in table.stored if each.part and row[each.name] not in (None, DROPPED)):
                    row[column.name] = shard.payload(column.part, row[column.name])
                sessions[row["session_id"]].setdefault(name, []).append(row)
    fingerprints = state.fingerprints()
    for row in sorted(stored_results(state), key=lambda row: row["written_at_ms"]):
        if fingerprints.get(row["session_id"]) == row["fingerprint"]:
            entry = json.loads(row["entry"])
            found = [each["summary"] for each in entry["findings"]] + [each["name"] for each in entry["labels"]]
            sessions[row["session_id"]].setdefault("results", {})[row["survey"]] = found
    return sessions


def stored_results(state):
    files = (read_file(state.storage, entry.file_name, entry.file) for entry in state.results.values())
    return [row for data in files for row in parquet.open_file(RESULTS, data).read(use_threads=False).to_pylist()]


def files_of(location):
    storage = open_storage(str(location))
    return sorted(file.name for folder in storage.names("") for file in storage.files(folder))


def copy_store(source, target):
    source, target = open_storage(str(source)), open_storage(str(target))
    target.each(lambda name: target.write(name, source.read(name)), files_of(source.location))
    return target.location
