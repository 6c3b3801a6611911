"""Where and how the rows of a query are written."""

import codecs
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from trailsift.cli.output import say, while_read
from trailsift.cli.tables import TextTable, terminal_width
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.storage import write_whole
from trailsift.snapshot.text import one_line, printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from trailsift.engine.sql import Database

Format = Literal["table", "csv", "json", "parquet"]
TABLE_ROWS = 1000
_BY_EXTENSION: dict[str, Format] = {".csv": "csv", ".parquet": "parquet", ".txt": "table"}


def format_for(out: Path | None) -> Format:
    return "table" if out is None else _BY_EXTENSION.get(out.suffix.lower(), "json")


@dataclass
class QueryOutput:
    format: Format
    out: Path | None
    max_rows: int
    quiet: bool

    def check(self, *, shell: bool) -> None:
        """Refuses what cannot be written, before any work is done."""
        if shell and self.out:
            raise UsageError("--out needs a query. In the shell, use COPY (SELECT ...) TO 'file.csv'.")
        if self.format == "parquet" and self._to_terminal:
            raise UsageError("Parquet is not text. Name a file with --out.")
        if self.out and (self.out.is_dir() or not self.out.parent.is_dir()):
            raise UsageError(f"Cannot write {self.out}: name a file in a folder that exists.")

    @property
    def _to_terminal(self) -> bool:
        return self.out is None and sys.stdout.isatty()

    def note(self, message: str) -> None:
        if not self.quiet:
            say(message)

    def run(self, database: "Database", query: str) -> None:
        # That columns or rows are missing is said even with --quiet.
        database.read(query, partial(self._write_rows, database), notify=say)

    def _write_rows(self, database: "Database", result: "DuckDBPyRelation | None") -> None:
        from trailsift.engine.sql.export import export, first_rows

        if result is None:
            if self.out:
                raise UsageError(f"The last statement gives no rows, so {self.out} was not written.")
        elif self.format == "table":
            rows, more = first_rows(result, self.max_rows)
            lines = _table_lines(result, rows, None if self.out else terminal_width())
            self._write(f"{line}\n".encode() for line in lines)
            if more:
                say(f"Only the first {self.max_rows:,} rows are shown. Raise --max-rows, or use another --format.")
        else:
            self._write(export(database.connection, result, self.format))

    def _write(self, chunks: Iterable[bytes]) -> None:
        if self.out:
            write_whole(self.out, chunks)
            return
        if self._to_terminal:
            chunks = (printable(text).encode() for text in codecs.iterdecode(chunks, "utf-8"))
        with while_read():
            sys.stdout.buffer.writelines(chunks)


def _table_lines(result: "DuckDBPyRelation", rows: Sequence[Sequence[str | None]], width: int | None) -> list[str]:
    from trailsift.engine.sql.export import is_numeric

    if result.columns == ["explain_key", "explain_value"]:
        return [one_line(line) for _, plan in rows for line in str(plan).splitlines()]
    cells = (["NULL" if cell is None else cell for cell in row] for row in rows)
    table = TextTable(result.columns, cells, list(map(is_numeric, result.types)))
    return table.blocks() if rows and not table.fits(width) else table.lines(width)
