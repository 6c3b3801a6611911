"""The surveys and derived streams that survey files define."""

import os
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from trailsift.engine.handlers.finding import AUTHOR_ERRORS, describe
from trailsift.engine.loading.modules import Modules
from trailsift.engine.loading.sources import SourceFiles
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.paths import IGNORED_FOLDERS
from trailsift.surveys import EventStream, Survey
from trailsift.surveys.define.naming import origin_of

Defined = Survey[Any] | EventStream
SURVEY_ENDING = "_survey.py"
_TYPESCRIPT_ENDINGS = (".survey.ts", ".survey.js", ".survey.mjs", ".survey.mts")
NOT_LOADED = "Not loaded, since trailsift runs Python surveys"
_FOLDER_DEPTH = 8
# A built copy of a survey would run a second time.
_IGNORED = IGNORED_FOLDERS | {"build", "dist"}


class Loaded(NamedTuple):
    # Each with the survey file that gave it.
    defined: dict[Defined, str]
    # A message for each file that failed to load.
    failures: list[str]
    notes: list[str]


def walk(folder: str, depth: int) -> Iterator[str]:
    """The files under a folder, in name order. Hidden folders, such as a virtual environment, are left out."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry.path
        elif depth > 0 and entry.name not in _IGNORED:
            yield from walk(entry.path, depth - 1)


def load_files(paths: Sequence[str]) -> Loaded:
    """Loads the named files, and the `*_survey.py` files under the named folders."""
    loaded, files, roots = Loaded({}, [], []), [], []
    for given in paths:
        path = os.path.realpath(given)
        if not os.path.exists(path):
            raise UsageError(f"{given}: no such survey file or folder.")
        found = list(walk(path, _FOLDER_DEPTH)) if os.path.isdir(path) else [path]
        if others := [file for file in found if file.lower().endswith(_TYPESCRIPT_ENDINGS)]:
            names = ", ".join(os.path.basename(file) for file in others)
            loaded.notes.append(
                f"{NOT_LOADED} (*{SURVEY_ENDING}): {names}. To run TypeScript surveys on a store, give Trailblaze what "
                "`trailsift export --format snapshots` writes."
            )
        files += [
            os.path.realpath(file) for file in found if file not in others and (file == path or _is_survey_file(file))
        ]
        roots.append(path if os.path.isdir(path) else os.path.dirname(path))
    modules = Modules(SourceFiles(roots))
    for file in dict.fromkeys(files):
        try:
            module = modules.load(file)
        except AUTHOR_ERRORS as error:
            loaded.failures.append(f"{file} cannot be loaded: {describe(error)}")
            continue
        own = _pin(modules, module, file)
        if not own:
            loaded.notes.append(
                f"{file} defines no survey. Put @survey above a function, or assign a rule(...) to a name."
            )
        loaded.defined.update({each: file for each in own if each not in loaded.defined})
    return loaded


def _is_survey_file(path: str) -> bool:
    name = os.path.basename(path).lower()
    return name.endswith(SURVEY_ENDING) and not name.startswith("test_")


def _visible(module: ModuleType) -> list[Defined]:
    """What the module holds under a name, or in a list or dict."""
    values = list(vars(module).values())
    for value in list(values):
        if type(value) in (list, tuple, dict):
            values += value.values() if type(value) is dict else value
    return list(dict.fromkeys(value for value in values if isinstance(value, Survey | EventStream)))


def _pin(modules: Modules, module: ModuleType, file: str) -> list[Defined]:
    """Gives what the file holds a version and a way to be loaded again, and returns what counts as the file's own."""
    visible, version = _visible(module), modules.sources.version(file)
    needed = {dependency for each in visible for dependency in each.depends_on}
    own = []
    for position, each in enumerate(visible):
        origin = origin_of(each)
        is_here = origin.namespace is vars(module)
        if is_here or (origin.reload is None and not origin.is_trailsift):
            each.version = version if is_here else modules.sources.version(origin.file)
            origin.reload = _reloaded, (modules, file, position, each.name, each.version)
        # Importing a survey to depend on it, or from another survey file, defines nothing new.
        if is_here or isinstance(each, EventStream) or not (each in needed or _is_survey_file(origin.file)):
            own.append(each)
    return own


def _reloaded(modules: Modules, file: str, position: int, name: str, version: str | None) -> Defined:
    try:
        visible = _visible(modules.load(file))
    except AUTHOR_ERRORS as error:
        raise UsageError(f"A worker cannot load {file}: {describe(error)}") from None
    if position >= len(visible) or visible[position].name != name:
        raise UsageError(f"{file} does not define {name} in a worker. It must define the same surveys every time.")
    visible[position].version = version
    return visible[position]
