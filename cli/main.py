"""The entry point: finds the commands, runs one, and turns errors into messages and exit codes."""

import gc
import io
import pkgutil
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Annotated

import typer

from trailsift.cli import commands
from trailsift.cli.help import Command, Group
from trailsift.cli.output import say
from trailsift.snapshot.errors import TrailsiftError, UsageError

INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"trailsift {version('trailsift')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Question Playwright, JUnit and Trailblaze test runs in bulk."""


def build_app(only: str | None = None) -> typer.Typer:
    """The Typer app. With `only` naming a command, the others are not loaded."""
    app = typer.Typer(
        cls=Group,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )
    app.callback()(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only in names else names:
        module = import_module(f"{commands.__name__}.{name}")
        app.command(name, cls=Command, rich_help_panel=module.PANEL)(module.run)
    return app


def run(arguments: list[str]) -> int:
    """Runs one command line and returns its exit code."""
    arguments = arguments or ["--help"]
    try:
        code = build_app(only=arguments[0])(arguments, prog_name="trailsift", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        say(f"Error: {error.format_message()}\nTry '{context.command_path if context else 'trailsift'} --help'.")
        return UsageError.exit_code
    except TrailsiftError as error:
        say(f"Error: {error}")
        return error.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except OSError as error:
        say(f"Error: {error}")
        return TrailsiftError.exit_code
    return code if isinstance(code, int) else 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Session text can hold any character, and a terminal's encoding may not.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Looking for cycles among the libraries' objects, as they load and again at exit, takes a tenth of a second.
    gc.set_threshold(200_000, 20, 100)
    terminated = _unwind_when_terminated()
    code = run(sys.argv[1:])
    if terminated:
        # What holds workers or temporary files may be kept by the exception's frames.
        gc.collect()
    gc.freeze()
    sys.exit(128 + terminated[0] if terminated else code)


def _unwind_when_terminated() -> list[int]:
    """CI cancels a job by SIGTERM. Taken as Ctrl-C, it stops the workers and removes temporary files."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    return received
