"""`trailsift pack`: sessions in, a store out."""

import os
import re
from typing import TYPE_CHECKING, Annotated

import typer

from trailsift.cli.arguments import STORE_VARIABLE, Cluster, Inputs, Jobs, Quiet
from trailsift.cli.filters import with_filters
from trailsift.cli.output import progress_bar, say, show, show_document
from trailsift.cli.upkeep import TableOrJson, labelled
from trailsift.snapshot.errors import TrailsiftError
from trailsift.snapshot.filters import SessionFilter, parse_tags
from trailsift.snapshot.text import one_line, plural, size

if TYPE_CHECKING:
    from trailsift.snapshot import PackResult

PANEL = "Start here"
_PARTS = "trees, bodies, llm, screenshots, files, files:GLOB or all"
_NOUNS = {
    "trees": "view tree",
    "bodies": "body",
    "llm": "LLM payload",
    "screenshots": "screenshot",
    "files": "original file",
}


@with_filters
def run(
    inputs: Inputs,
    out: Annotated[
        str,
        typer.Option(
            "--out", "-o", metavar="STORE", envvar=STORE_VARIABLE, help="The store to make or add to: a folder or URL."
        ),
    ],
    filter: SessionFilter,
    keep: Annotated[list[str] | None, typer.Option(metavar="PARTS", help=f"Heavy parts to keep: {_PARTS}.")] = None,
    keep_failed: Annotated[
        list[str] | None, typer.Option(metavar="PARTS", help="Parts to keep for failed sessions only.")
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A fact to record, such as branch=main. Repeatable.")
    ] = None,
    ci: Annotated[
        bool, typer.Option("--ci", help="Take build, branch, commit and pr tags from the CI service.")
    ] = False,
    tags_from: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help="Take tags from the folders below each input, as in '{branch}/{build}'."),
    ] = None,
    no_redact: Annotated[bool, typer.Option("--no-redact", help="Store secrets as they are.")] = False,
    redact_key: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="One more key whose values are secret. Repeatable.")
    ] = None,
    allow_key: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="A key that only looks secret, such as page_token.")
    ] = None,
    redact_env: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A variable whose value to hide everywhere. Repeatable.")
    ] = None,
    max_unreadable: Annotated[
        int, typer.Option(metavar="N", min=0, help="Exit 0 with up to this many unreadable inputs. They are listed.")
    ] = 0,
    repack: Annotated[bool, typer.Option("--repack", help="Pack unchanged sessions again, to mend a store.")] = False,
    format: TableOrJson = "table",
    jobs: Jobs = None,
    cluster: Cluster = None,
    quiet: Quiet = False,
) -> None:
    """Add test runs to a store, which the other commands read. Runs that it has are skipped.

    It finds Playwright reports, JUnit XML and Trailblaze sessions in folders, archives and other stores.

    For example: `trailsift pack test-results --out store --tag branch=main --tag build=1046`
    """
    from trailsift.engine.settings.file import find_settings
    from trailsift.snapshot import pack
    from trailsift.snapshot.ci_services import required_ci_tags

    team = find_settings().decided.pack.in_force(os.environ, redact=not no_redact)
    if filter.where:
        from trailsift.engine.sql import resolve_where

        filter = resolve_where(inputs, filter)
    with progress_bar("Packing", quiet=quiet) as progress:
        result = pack(
            inputs,
            out,
            keep=[*team.keep, *(keep or ())],
            keep_failed=[*team.keep_failed, *(keep_failed or ())],
            tags=(required_ci_tags(os.environ) if ci else {}) | dict(parse_tags(tag or ())),
            tags_from=tags_from,
            redact=not no_redact,
            redact_env=[*team.redact_env, *(redact_env or ())],
            redact_keys=[*team.redact_keys, *(redact_key or ())],
            allow_keys=[*team.allow_keys, *(allow_key or ())],
            filter=filter,
            repack=repack,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    for note in () if quiet else result.notes:
        say(one_line(note))
    for each in result.unreadable:
        say(one_line(f"Unreadable: {each.path}: {each.message}"))
    if format == "json":
        show_document(result)
    else:
        show(_account(result, out, redacting=not no_redact))
    if len(result.unreadable) > max_unreadable:
        raise TrailsiftError(
            f"{plural(len(result.unreadable), 'input')} could not be read, and the rest were packed. "
            "--max-unreadable N tolerates some."
        )


def _account(result: "PackResult", out: str, *, redacting: bool) -> str:
    packed = f"{plural(result.packed, 'session')} into {out}"
    skipped = {
        "unchanged": result.unchanged,
        "met twice": result.duplicates,
        "pruned earlier": result.pruned,
        "filtered out": result.filtered,
        "unreadable": len(result.unreadable),
    }
    lines = {
        "Packed": packed + (f" ({result.replaced:,} replacing an earlier copy)" if result.replaced else ""),
        "Skipped": ", ".join(f"{count:,} {why}" for why, count in skipped.items() if count) or "nothing",
    }
    if result.builds:
        lines["Builds"] = _builds(result.builds)
    if result.skipped_trails:
        lines["Not run"] = f"{plural(result.skipped_trails, 'test')}, listed in the `skipped` table"
    if result.problems:
        lines["Problems"] = f"{result.problems:,}, listed in the `problems` table"
    if result.packed:
        lines["Dropped"] = _dropped(result.dropped)
        lines["Redacted"] = plural(result.redacted_values, "value") if redacting else "nothing (--no-redact)"
        lines["Size"] = f"{size(result.input_bytes)} read, {size(result.stored_bytes)} written"
        if result.input_bytes >= 2 * result.stored_bytes:
            lines["Size"] += f" ({result.input_bytes / result.stored_bytes:,.0f}x smaller)"
    return labelled(lines)


def _builds(names: list[str]) -> str:
    """Runs that were packed as the wrong builds spoil every later answer, so this is where to notice."""
    said = " and ".join(names) if len(names) < 3 else f"{len(names):,}, from {names[0]} to {names[-1]}"
    if any(re.fullmatch(r"\d{4}-\d\d-\d\d", name) for name in names):
        said += ". Runs that name no build count as one build a day (see --tag build=NAME and --tags-from)"
    return one_line(said)


def _dropped(counts: dict[str, int]) -> str:
    said = [plural(count, _NOUNS[part]).replace("bodys", "bodies") for part, count in counts.items()]
    return f"{', '.join(said)} (see --keep)" if said else "nothing"
