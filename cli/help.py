"""Help pages in two plain columns. Typer's own tables cut long option names short on a narrow terminal."""

import inspect
from typing import Any

from typer.core import TyperCommand, TyperGroup

from trailsift.cli.default_store import with_default_store

_PANELS = ("Start here", "Questions", "Reports", "Surveys", "Stores", "Trails")
_NAME_WIDTH = 26
_EXAMPLE = "For example: "


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        return super().parse_args(ctx, with_default_store(self, args))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(each.metavar or "" for each in self.params if each.param_type_name == "argument"), "[OPTIONS]"]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        for paragraph in inspect.cleandoc(self.help or "").split("\n\n"):
            formatter.write_paragraph()
            if paragraph.startswith(_EXAMPLE):
                # Never wrapped, so that it can be copied.
                formatter.write(
                    f"{_EXAMPLE.strip()}\n  {' '.join(paragraph.removeprefix(_EXAMPLE).split()).strip('`')}\n"
                )
            else:
                formatter.write_text(paragraph)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            if record := each.get_help_record(ctx):
                is_argument = each.param_type_name == "argument"
                panel = "Arguments" if is_argument else getattr(each, "rich_help_panel", None) or "Options"
                sections.setdefault(panel, []).append((each.metavar or "", record[1]) if is_argument else record)
        _write_sections(formatter, sections)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {panel: [] for panel in _PANELS}
        for name, command in self.commands.items():
            first_sentence = " ".join((command.help or "").partition("\n\n")[0].split()).partition(". ")[0]
            sections[getattr(command, "rich_help_panel", "")].append((f"{name:8}", f"{first_sentence.rstrip('.')}."))
        _write_sections(formatter, sections)


def _write_sections(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows, col_max=_NAME_WIDTH)
