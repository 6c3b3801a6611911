"""Where and how the rows of a query are written."""

import codecs
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from trailsift.cli.output import say, while_read
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.storage import write_whole
from trailsift.snapshot.text import printable

if TYPE_CHECKING:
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
        database.interruptibly(lambda: self._run(database, query))

    def _run(self, database: "Database", query: str) -> None:
        from trailsift.engine.sql.export import export, first_rows, table_lines

        # That columns or rows are missing is said even with --quiet.
        with database.result(query, notify=say) as result:
            if result is None:
                if self.out:
                    raise UsageError(f"The last statement gives no rows, so {self.out} was not written.")
            elif self.format == "table":
                rows, more = first_rows(result, self.max_rows)
                width = shutil.get_terminal_size().columns if self._to_terminal else None
                self._write(f"{line}\n".encode() for line in table_lines(result, rows, width))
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
