"""`trailsift mcp`: the store's questions, for coding agents."""

from importlib.util import find_spec
from typing import Annotated

import typer

from trailsift.cli.arguments import StoreArgument
from trailsift.snapshot.extras import missing_extra

PANEL = "Questions"


def run(
    store: StoreArgument,
    max_bytes: Annotated[int, typer.Option(min=8000, metavar="N", help="The most bytes in a JSON reply.")] = 20_000,
) -> None:
    """Serve the questions and read-only SQL to a coding agent, by the Model Context Protocol over stdio.

    An agent's client starts it, for example as: `trailsift mcp store`
    """
    if not find_spec("mcp"):
        raise missing_extra("mcp", "the MCP SDK", "mcp")
    from trailsift.engine.api.mcp_server import build_server

    build_server(store, max_bytes).run("stdio")
