"""Copies the stored survey results that still count into new files."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

import pyarrow as pa

from trailsift.snapshot.arrow_types import ArrowTable
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.store.checked import read_file, write_file
from trailsift.snapshot.store.commits import ResultsEntry
from trailsift.snapshot.store.results import RESULTS
from trailsift.snapshot.store.rewrite import TableFile
from trailsift.snapshot.tables import parquet

# A session's id and fingerprint, a survey, and when the row was written.
Key = tuple[str, str, str, int]
ResultsFile = tuple[Storage, ResultsEntry]
_KEY_COLUMNS = ["session_id", "fingerprint", "survey", "written_at_ms"]
_FILE_ROWS = 100_000


def _row_groups(file: ResultsFile, columns: list[str] | None = None) -> Iterator[tuple[ArrowTable, list[Key]]]:
    storage, entry = file
    reader = parquet.open_file(RESULTS, read_file(storage, entry.file_name, entry.file))
    for position in range(reader.num_row_groups):
        rows = reader.read_row_group(position, columns, use_threads=False)
        yield (
            rows,
            list(zip(*(parquet.values_of(rows[n]) for n in _KEY_COLUMNS), strict=True)),
        )


def _keys(file: ResultsFile) -> Iterator[Key]:
    return (key for _, keys in _row_groups(file, _KEY_COLUMNS) for key in keys)


class CurrentResults:
    """Finds the latest row for each survey and session, among those of the `(id, fingerprint)` pairs given."""

    def __init__(self, files: Sequence[ResultsFile], sessions: Container[tuple[str, str]]) -> None:
        self._latest: dict[tuple[str, str], Key] = {}
        self._copies: Counter[Key] = Counter()
        for key in (key for file in files for key in _keys(file) if key[:2] in sessions):
            latest = self._latest.setdefault((key[0], key[2]), key)
            if key[3] > latest[3]:
                self._latest[key[0], key[2]] = key
                del self._copies[latest]
            if key[3] >= latest[3]:
                self._copies[key] += 1

    def all_count(self, file: ResultsFile) -> bool:
        return all(self._copies[key] == 1 for key in _keys(file))

    def leave_out(self, files: Sequence[ResultsFile]) -> None:
        """Rows that are in these files already are not to be copied."""
        for key in (key for file in files for key in _keys(file)):
            del self._copies[key]

    def copy(self, files: Sequence[ResultsFile], storage: Storage) -> list[ResultsEntry]:
        written: list[ResultsEntry] = []
        out = TableFile(RESULTS)
        # Of rows written in the same millisecond, readers take the one whose entry sorts last.
        ties: dict[Key, str] = {}
        for rows, keys in (group for file in files for group in _row_groups(file)):
            for position, key in enumerate(keys):
                if self._copies[key] > 1:
                    ties[key] = max(ties.get(key, ""), rows["entry"][position].as_py())
            out.add(rows.filter(pa.array([self._copies[key] == 1 for key in keys], pa.bool_())))
            if out.rows >= _FILE_ROWS:
                written.append(_write(storage, out))
                out = TableFile(RESULTS)
        settled = [{**dict(zip(_KEY_COLUMNS, key, strict=True)), "entry": entry} for key, entry in ties.items()]
        out.add(pa.Table.from_pylist(settled, parquet.encoded_schema(RESULTS)))
        return [*written, _write(storage, out)] if out.rows else written


def sessions_with_secrets(files: Sequence[ResultsFile], redaction: Redaction, given: Sequence[str]) -> set[str]:
    """Those with a result that the rules would change, as one from before the session was packed again may be."""
    from trailsift.snapshot.privacy.values import Secrets

    secrets = Secrets(given=given)
    return {
        key[0]
        for file in files
        for rows, keys in _row_groups(file)
        for key, entry in zip(keys, parquet.values_of(rows["entry"]), strict=True)
        if redaction.hide(entry, "json", secrets) != entry
    }


def _write(storage: Storage, out: TableFile) -> ResultsEntry:
    name = storage.new_name()
    return ResultsEntry(name, write_file(storage, f"{RESULTS.name}/{name}.parquet", out.finish()))
