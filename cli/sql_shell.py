"""The shell that `trailsift sql` opens when it has no query."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from trailsift.cli.output import say, show
from trailsift.cli.query_output import QueryOutput
from trailsift.engine.sql import Database
from trailsift.engine.sql.description import schema, schema_text
from trailsift.engine.sql.statements import is_complete
from trailsift.engine.sql.tables import TABLES
from trailsift.snapshot.errors import TrailsiftError, UsageError, unknown_name
from trailsift.snapshot.text import plural

_HELP = """\
End a query with ; to run it. Tab completes names, and Ctrl-C stops a query.
  .tables            list the tables
  .schema [TABLE]    explain columns and macros
  .format NAME       print rows as table, csv or json
  .quit              leave, as does Ctrl-D"""
_COMMANDS = [".help", ".tables", ".schema", ".format", ".quit"]


class NameCompleter(Completer):
    """Completes the columns of the tables that the query names, then tables and macros."""

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor.lower()
        typed = before if re.fullmatch(r"\.\w*", before) else re.split(r"\W", before)[-1]
        described, words = schema(), set(re.findall(r"\w+", document.text.lower()))
        names = {table.name: table.meaning for table in described.tables}
        if typed.startswith("."):
            names = dict.fromkeys(_COMMANDS, "")
        elif not re.search(r"(\bfrom|\bjoin|^\.schema)\s+\w*$", before):
            tables = [table for table in described.tables if table.name in words] or described.tables
            columns = {column.name: column.meaning for table in tables for column in table.columns}
            macros = {macro.signature.partition("(")[0] + "(": macro.meaning for macro in described.macros}
            names = columns | macros | names
        for name, meaning in names.items():
            if name.startswith(typed):
                yield Completion(name, -len(typed), display_meta=meaning.replace("`", ""))


def run_shell(database: Database, output: QueryOutput) -> None:
    keys = KeyBindings()

    @keys.add("enter", filter=Condition(lambda: _is_ready(get_app().current_buffer.text)))
    def submit(event: KeyPressEvent) -> None:
        event.current_buffer.validate_and_handle()

    session: PromptSession[str] = PromptSession(
        "sql> ",
        multiline=True,
        prompt_continuation="...> ",
        key_bindings=keys,
        history=_history(),
        completer=NameCompleter(),
        complete_while_typing=False,
    )
    say(f"{plural(database.session_count, 'session')}. End a query with ; or type .help")
    while True:
        try:
            entered = session.prompt().strip()
            if entered.rstrip(";") in (".quit", ".exit"):
                return
            if entered.startswith("."):
                _run_command(entered.rstrip(";").lower().split(), output)
            elif entered:
                output.run(database, entered)
        except EOFError:
            return
        except KeyboardInterrupt:
            continue
        except TrailsiftError as error:
            say(f"Error: {error}")


def _is_ready(text: str) -> bool:
    return not text.strip() or text.lstrip().startswith(".") or is_complete(text)


def _run_command(words: list[str], output: QueryOutput) -> None:
    match words:
        case [".help", *_]:
            show(_HELP)
        case [".tables", *_]:
            show("\n".join(f"{table.name:<17}{table.meaning.replace('`', '')}" for table in TABLES.values()))
        case [".schema"]:
            show(schema_text())
        case [".schema", name, *_]:
            if name not in TABLES:
                raise unknown_name("table", name, list(TABLES))
            show(schema_text(name))
        case [".format", "table" | "csv" | "json" as format]:
            output.format = format
        case [".format", *_]:
            raise UsageError("Choose .format table, .format csv or .format json.")
        case _:
            raise unknown_name("command", words[0], _COMMANDS)


def _history() -> History:
    """Queries can hold secrets, so only their author may read the file. Without a writable home, none is kept."""
    with suppress(OSError, RuntimeError):
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "trailsift", "sql_history")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        return FileHistory(path)
    return InMemoryHistory()
