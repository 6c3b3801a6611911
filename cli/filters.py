"""The session filters, declared once for every command that reads sessions."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from trailsift.snapshot.filters import SessionFilter

_REPEATABLE = {
    "platform": ("NAME", "android, ios, web or desktop."),
    "device": ("NAME", "A device, or one of its classifiers, such as tablet."),
    "app_id": ("ID", "The app's package or bundle id."),
    "target": ("ID", "The target app."),
    "outcome": ("NAME", "passed, failed, cancelled, timeout or unknown."),
    "trail": ("NAME", "A test's whole name or title, or a trail's id."),
    "build": ("NAME", "A build."),
    "tag": ("NAME=VALUE", "A tag, such as branch=main."),
}
_SINGLE = {
    "after": ("TIME", "Started at or after this UTC date or time, or an age such as 7d."),
    "before": ("TIME", "Started before this."),
    "where": ("SQL", "A condition on the sessions table."),
}
_FLAGS = {"trail": ["--test", "--trail"]}
_PANEL = "Session filters (repeat one for any of several values)"


def with_filters(command: Callable[..., Any], *, without: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Replaces the command's `filter: SessionFilter` parameter with an option for each filter.

    A filter is left out if it is in `without`, or if the command has a parameter of its name.
    """
    signature = inspect.signature(command)
    own = [each.replace(kind=each.KEYWORD_ONLY) for name, each in signature.parameters.items() if name != "filter"]
    options = [
        _option(name, kind, *shown)
        for kind, declared in ((list[str] | None, _REPEATABLE), (str | None, _SINGLE))
        for name, shown in declared.items()
        if name not in signature.parameters and name not in without
    ]

    @wraps(command)
    def run(**arguments: Any) -> Any:
        given = {option.name: arguments.pop(option.name) for option in options}
        return command(
            **arguments, filter=SessionFilter(**{name: value for name, value in given.items() if value is not None})
        )

    run.__signature__ = inspect.Signature([*own, *options])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *options)}
    return run


def _option(name: str, kind: Any, metavar: str, help: str) -> inspect.Parameter:
    option = typer.Option(
        *_FLAGS.get(name, [f"--{name.replace('_', '-')}"]), metavar=metavar, help=help, rich_help_panel=_PANEL
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])
