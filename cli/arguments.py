"""Arguments and options that several commands share, so that they read alike everywhere."""

from pathlib import Path
from typing import Annotated

import typer

STORE_VARIABLE = "TRAILSIFT_STORE"

StoreArgument = Annotated[
    str, typer.Argument(metavar="STORE", envvar=STORE_VARIABLE, help="A store: a folder or an s3:// URL.")
]
Runs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", envvar=STORE_VARIABLE, help="Stores, or the files and folders that pack reads."),
]
Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Reports, result files, session directories, archives or stores."),
]
OwnerNames = Annotated[
    list[str] | None, typer.Option("--owner", metavar="NAME", help="Only the tests that this owner has. Repeatable.")
]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", metavar="N", help="Processes to use. All cores by default.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress or notes.")]
SurveyPaths = Annotated[
    list[Path] | None,
    typer.Option("--surveys", metavar="PATH", help="A survey file or a folder of them, in place of the workspace's."),
]
TrailmapPaths = Annotated[
    list[Path] | None,
    typer.Option("--trailmaps", metavar="PATH", help="A folder of trailmaps, in place of the workspace's."),
]
