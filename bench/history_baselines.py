"""The least that could answer a question about a JUnit history. It keeps no evidence or retries, and redacts nothing.

history_baselines.py pack HISTORY FILE   every case as a row of one Parquet file (one thread)
history_baselines.py flaky FILE          how often each test changed its outcome on main (DuckDB, all cores)
"""

import sys
from pathlib import Path
from xml.etree.ElementTree import parse

ROW_GROUP = 250_000
CHANGES = """
WITH steps AS (
    SELECT test, message IS NULL AS passed, lag(passed) OVER (PARTITION BY test ORDER BY time) AS passed_before
    FROM read_parquet($file) WHERE branch = 'main'
)
SELECT test, count_if(passed <> passed_before) AS changes FROM steps GROUP BY ALL ORDER BY changes DESC LIMIT 10
"""


def pack(history: Path, file: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = ("branch", "build", "time", "test", "message")
    schema = pa.schema([*((name, pa.string()) for name in texts), ("duration_ms", pa.int64())])
    columns: dict[str, list[object]] = {name: [] for name in schema.names}
    paths = sorted(history.glob("*/*/**/*.xml"))
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for path in paths:
            root = parse(path).getroot()
            cases = root.findall(".//testcase")
            branch, build = path.parts[len(history.parts) :][:2]
            for name, value in (("branch", branch), ("build", build), ("time", root.get("timestamp"))):
                columns[name] += [value] * len(cases)
            columns["test"] += [f"{case.get('classname')}.{case.get('name')}" for case in cases]
            columns["message"] += [case[0].get("message") if len(case) else None for case in cases]
            columns["duration_ms"] += [int(1000 * float(case.get("time", 0))) for case in cases]
            if len(columns["test"]) >= ROW_GROUP or path is paths[-1]:
                writer.write_table(pa.table(columns, schema))
                columns = {name: [] for name in columns}


def flaky(file: Path) -> None:
    import duckdb

    print(duckdb.execute(CHANGES, {"file": str(file)}).fetchall())


if __name__ == "__main__":
    verbs = {"pack": pack, "flaky": flaky}
    if len(sys.argv) < 3 or sys.argv[1] not in verbs:
        sys.exit(__doc__)
    verbs[sys.argv[1]](*map(Path, sys.argv[2:]))
