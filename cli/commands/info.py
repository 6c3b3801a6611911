"""`trailsift info`: what a store holds, or what its columns mean."""

from typing import Annotated, Literal

import typer

from trailsift.cli.arguments import STORE_VARIABLE
from trailsift.cli.filters import with_filters
from trailsift.cli.output import show, show_document, show_table
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter

PANEL = "Stores"


@with_filters
def run(
    filter: SessionFilter,
    store: Annotated[
        str | None,
        typer.Argument(metavar="STORE", envvar=STORE_VARIABLE, help="A store: a folder or an s3:// URL."),
    ] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Explain every table, column and macro instead.")] = False,
    format: Annotated[
        Literal["table", "json", "markdown"], typer.Option(case_sensitive=False, help="How to print it.")
    ] = "table",
) -> None:
    """Describe a store: its sessions, its tables, and what it kept and dropped.

    For example: `trailsift info store`
    """
    from trailsift.engine.sql import description
    from trailsift.engine.sql.opening import open_database, require_store

    if schema:
        document: object = description.schema()
    elif store is None:
        raise UsageError("Name a store, or ask for --schema.")
    else:
        with open_database(require_store(store), filter) as database:
            document = description.describe(database, store)
    if format == "json":
        show_document(document)
    elif isinstance(document, description.StoreInfo) and format == "table":
        show("".join(f"{name:<11}{fact}\n" for name, fact in description.facts(document)))
        show_table(description.TABLE_HEADERS, description.table_rows(document), [False, True, True, False])
    elif isinstance(document, description.StoreInfo):
        show(description.as_markdown(document))
    else:
        show(description.schema_page() if format == "markdown" else description.schema_text())
