"""The public surface, pinned a fact to a line in `surface.txt`.

A line that goes missing is a break for someone's program. To record additions, run `python tests/test_surface.py`.
"""

import dataclasses
import inspect
import json
import re
import typing
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import typer

from trailsift.cli.main import build_app
from trailsift.engine.report import write_report
from trailsift.engine.sql.description import schema
from trailsift.engine.testing import SessionBuilder
from trailsift.surveys.query.queries import COLLECTIONS
from trailsift.surveys.session.collection import Logs

PINNED = Path(__file__).with_name("surface.txt")
PACKAGES = ["snapshot", "surveys", "surveys.builtin", "engine", "engine.report", "engine.testing", "engine.usages"]
# Every document that a command prints or writes as JSON, other than those that a public function returns.
DOCUMENTS = {
    "commit": "snapshot.store.commits:Commit",
    "info": "engine.sql.description:StoreInfo",
    "schema": "engine.sql.description:Schema",
    "mark": "engine.live.marks:Mark",
}


def parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name.startswith("_") or each.name == "self":
            continue
        place = f" at {position}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        default = f" = {each.default!r}" if isinstance(each.default, bool | int | str | tuple | None) else " = ..."
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        yield f"{name}({stars}{each.name}{'' if each.default is each.empty else default}){place}"


def is_ours(kind):
    return inspect.isclass(kind) and kind.__module__.startswith("trailsift.")


def members(name, kind):
    if typing.is_typeddict(kind):
        yield from (f"{name}[{key!r}]" for key in kind.__annotations__)
        return
    if dataclasses.is_dataclass(kind) or name.endswith(("SessionBuilder", "LiveSession")):
        yield from parameters(name, kind)
    for base in filter(is_ours, kind.__mro__):
        yield from [f"{name} is a {base.__name__}"] * (base is not kind and issubclass(kind, Exception))
        is_written = inspect.isfunction(vars(base).get("__init__")) and not dataclasses.is_dataclass(base)
        assigned = re.findall(r"self\.(\w+)[^=\n(]* = ", inspect.getsource(base.__init__)) if is_written else ()
        for member in {*vars(base), *inspect.get_annotations(base), *assigned}:
            if not member.startswith(("_", "model_")):
                yield f"{name}.{member}"
                if inspect.isfunction(value := vars(base).get(member)):
                    yield from parameters(f"{name}.{member}", value)


def json_fields(name, node, definitions, seen=()):
    if (reference := node.get("$ref")) and reference not in seen:
        yield from json_fields(name, definitions[reference.rpartition("/")[2]], definitions, (*seen, reference))
    for option in node.get("anyOf", ()):
        yield from json_fields(name, option, definitions, seen)
    for inner in (node.get("items"), node.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from json_fields(f"{name}[]", inner, definitions, seen)
    for key, inner in node.get("properties", {}).items():
        yield f"json {name}.{key}"
        yield from json_fields(f"{name}.{key}", inner, definitions, seen)
    if node.get("type") in ("string", "integer", "number", "boolean"):
        yield f"json {name}: {node['type']}"


def document(name, kind):
    described = (
        kind.model_json_schema(mode="serialization") if hasattr(kind, "model_fields") else msgspec.json.schema(kind)
    )
    return json_fields(name, described, described.get("$defs", {}))


def is_document(kind):
    return is_ours(kind) and "schema_version" in getattr(kind, "__struct_fields__", getattr(kind, "model_fields", ()))


def python_api():
    for package in (import_module(f"trailsift.{name}") for name in PACKAGES):
        for short in package.__all__:
            name, value = f"{package.__name__}.{short}", getattr(package, short)
            yield name
            if inspect.isfunction(value):
                yield from parameters(name, value)
                value = inspect.signature(value).return_annotation
            elif inspect.isclass(value):
                yield from members(name, value)
            if is_document(value):
                yield from document(value.__name__, value)
    yield from members("session.<collection>", Logs)
    for collection, kind in COLLECTIONS.items():
        yield from (f"query {collection}({field})" for field in kind.fields)


def command_line():
    for name, command in typer.main.get_command(build_app()).commands.items():
        yield f"trailsift {name}"
        for each in command.params:
            flags = [each.metavar] if each.param_type_name == "argument" else [*each.opts, *each.secondary_opts]
            yield from (f"trailsift {name} {flag}{' (required)' * each.required}" for flag in flags)
            choices = each.type_descriptor.choices or ()
            yield from (f"trailsift {name} {flags[0]} {choice}" for choice in choices)


def tables():
    described = json.loads(msgspec.json.encode(schema()))
    for table in described["tables"]:
        yield from (f"sql {table['name']}.{column['name']} {column['type']}" for column in table["columns"])
    yield from (f"sql {macro['signature']}" for macro in described["macros"])


def report_summary():
    """It has Trailblaze's shape and no type of ours, so it is read from a real one."""
    with TemporaryDirectory() as folder:
        write_report(SessionBuilder(trail_id="pay").write(folder), Path(folder, "report"), jobs=1)
        summary = json.loads(Path(folder, "report", "summary.json").read_bytes())
    for prefix, fields in {"": summary, ".metadata": summary["metadata"], ".results[]": summary["results"][0]}.items():
        yield from (f"json summary{prefix}.{key}" for key in fields)


@cache
def surface():
    facts = {*python_api(), *command_line(), *tables(), *report_summary()}
    for name, place in DOCUMENTS.items():
        module, _, kind = place.partition(":")
        facts.update(document(name, getattr(import_module(f"trailsift.{module}"), kind)))
    return facts


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def test_nothing_released_has_gone():
    assert sorted(pinned() - surface()) == []


def test_whatever_is_public_is_pinned():
    assert sorted(surface() - pinned()) == [], "Make it private, or run `python tests/test_surface.py`."


if __name__ == "__main__":
    PINNED.write_text("".join(f"{fact}\n" for fact in sorted(pinned() | surface())), encoding="utf-8")
