"""What a team would do without trailsift. Each baseline does less than trailsift: none redacts, or keeps line numbers.

baselines.py pack SESSIONS OUT   one gzipped JSON document per session, without the heavy keys (one thread)
baselines.py scan OUT            gunzips and parses every such document, and asks it nothing (one thread)
baselines.py tar SESSIONS FILE   `tar | zstd --long`, which loses nothing (all cores)
baselines.py sql SESSIONS        DuckDB straight over the NDJSON: the p95 duration of each path (all cores)
"""

import gzip
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from msgspec.json import decode, encode

HEAVY_KEYS = ("viewHierarchy", "trailblazeNodeTree", "llmMessages", "llmResponse", "toolOptions", "responseBodyRef")
LOG_FILE = re.compile(r"[0-9a-f]+_.*\.json")
P95_BY_PATH = """
SELECT split_part(urlPath, '?', 1) AS path, quantile_cont(durationMs, 0.95) AS p95
FROM read_ndjson(?, columns = {urlPath: 'VARCHAR', durationMs: 'BIGINT', phase: 'VARCHAR'}, ignore_errors = true)
WHERE phase = 'RESPONSE_END' GROUP BY ALL ORDER BY p95 DESC
"""


def light_values(documents: list[bytes]) -> list[Any]:
    values = []
    for document in documents:
        try:
            values.append(value := decode(document))
        except ValueError:
            continue
        for key in HEAVY_KEYS if isinstance(value, dict) else ():
            value.pop(key, None)
    return values


def lines(folder: Path, pattern: str) -> list[bytes]:
    return [line for path in sorted(folder.glob(pattern)) for line in path.read_bytes().splitlines()]


def pack(sessions: Path, out: Path) -> None:
    out.mkdir()
    for session in filter(Path.is_dir, sorted(sessions.iterdir())):
        document = {
            "logs": light_values([path.read_bytes() for path in session.iterdir() if LOG_FILE.fullmatch(path.name)]),
            "network": light_values(lines(session, "network.ndjson")),
            "events": light_values(lines(session, "events/*.ndjson")),
            "deviceLog": [line.decode(errors="replace") for line in lines(session, "device.log")],
            "trace": light_values([path.read_bytes() for path in session.glob("trace.json")]),
        }
        (out / f"{session.name}.json.gz").write_bytes(gzip.compress(encode(document), compresslevel=6))


def scan(out: Path) -> None:
    print(sum(len(decode(gzip.decompress(path.read_bytes()))["events"]) for path in out.iterdir()), "events")


def tar(sessions: Path, archive: Path) -> None:
    import zstandard

    long = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, enable_ldm=True, threads=-1)
    with (
        subprocess.Popen(["tar", "-cf", "-", "-C", sessions, "."], stdout=subprocess.PIPE) as run,
        archive.open("wb") as out,
    ):
        zstandard.ZstdCompressor(compression_params=long).copy_stream(run.stdout, out)
    sys.exit(run.returncode)


def sql(sessions: Path) -> None:
    import duckdb

    print(duckdb.execute(P95_BY_PATH, [f"{sessions}/*/network.ndjson"]).fetchall())


if __name__ == "__main__":
    verbs = {"pack": pack, "scan": scan, "tar": tar, "sql": sql}
    if len(sys.argv) < 3 or sys.argv[1] not in verbs:
        sys.exit(__doc__)
    verbs[sys.argv[1]](*map(Path, sys.argv[2:]))
