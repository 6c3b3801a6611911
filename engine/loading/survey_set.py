"""The surveys of a run, with the derived streams and targets that they rely on."""

import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trailsift.engine.handlers.selection import dependencies_first, order_streams
from trailsift.engine.loading.files import SURVEY_ENDING, Defined, load_files
from trailsift.engine.loading.trailmaps import find_trailmaps, read_targets
from trailsift.engine.settings.workspace import find_config_dir
from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.surveys import EventStream, Survey
from trailsift.surveys.define.naming import origin_of


@dataclass(frozen=True)
class SurveySet:
    """What `load_surveys` found. `loaded["name"]` is one of its surveys."""

    surveys: Sequence[Survey[Any]]
    streams: Sequence[EventStream] = ()
    # The app ids of each target, from the trailmaps.
    targets: Mapping[str, Collection[str]] = field(default_factory=dict)
    # What was passed over, and why.
    notes: Sequence[str] = ()

    # Its surveys are in `surveys`. Without this, Python would iterate by calling `__getitem__` with numbers.
    __iter__ = None

    def __getitem__(self, name: str) -> Survey[Any]:
        """A built-in survey can be named whether or not it was loaded."""
        named = {survey.name: survey for survey in (*dependencies_first(self.surveys), *self.surveys)}
        if found := named.get(name) or next((each for each in _builtin_surveys() if each.name == name), None):
            return found
        if name.endswith(".py") or os.sep in name:
            raise UsageError(f"--survey takes a survey's name. For a path, write --surveys {name}.")
        raise unknown_name("survey", name, list(named))

    def only(self, names: str | Iterable[str]) -> "SurveySet":
        """These surveys alone. A run adds what they depend on."""
        wanted = [names] if isinstance(names, str) else dict.fromkeys(names)
        return replace(self, surveys=[self[name] for name in wanted])


Surveys = SurveySet | Defined | Input | Iterable[Defined | Input]


def load_surveys(
    paths: Input | Iterable[Input] = (), *, trailmaps: Input | Iterable[Input] = (), builtin: bool = False
) -> SurveySet:
    """Loads survey files, and the `*_survey.py` files in folders.

    With no argument, it loads those of the workspace around the current folder, or else the built-in surveys.

    Args:
        trailmaps: Folders of trailmaps, which supply targets and the surveys in each one's `surveys` folder.
        builtin: Add the built-in surveys.
    """
    found, failures = find_surveys(as_paths(paths), as_paths(trailmaps), builtin)
    if failures:
        raise UsageError("\n".join(failures))
    return found


def find_surveys(paths: list[str], trailmap_paths: list[str], builtin: bool) -> tuple[SurveySet, list[str]]:
    """Whatever loads, and a message for each thing that is wrong."""
    notes: list[str] = []
    is_explicit = bool(paths or trailmap_paths or builtin)
    if not is_explicit and (config := find_config_dir(notes.append)):
        paths, trailmap_paths = _existing([config / "surveys"]), _existing([config / "trailmaps"])
    trailmaps = list(find_trailmaps(trailmap_paths))
    loaded = load_files([*paths, *_existing(trailmap.parent / "surveys" for trailmap in trailmaps)])
    surveys = [each for each in loaded.defined if isinstance(each, Survey)]
    streams = [each for each in loaded.defined if isinstance(each, EventStream)]
    failures = [*loaded.failures, *_repeated_names(surveys, loaded.defined)]
    try:
        dependencies_first(surveys)
        order_streams(streams)
    except UsageError as error:
        failures.append(str(error))
    notes += loaded.notes
    if "trailsift.surveys.builtin" in sys.modules:
        # A file may have imported one, which then needs its version too.
        _builtin_surveys()
    if not (surveys or failures or builtin):
        if is_explicit:
            where = ", ".join([*paths, *trailmap_paths])
            advice = f"In a folder, only files named *{SURVEY_ENDING} are loaded."
            failures.append(" ".join([f"No surveys in {where}. {advice}", *notes]))
        else:
            notes.append("Using the built-in surveys, since no workspace here has any. Name yours with --surveys PATH.")
            builtin = True
    if builtin:
        surveys += [each for each in _builtin_surveys() if all(each.name != own.name for own in surveys)]
    return SurveySet(surveys, streams, read_targets(trailmaps, notes.append), notes), failures


def _existing(folders: Iterable[Path]) -> list[str]:
    return [str(folder) for folder in folders if folder.is_dir()]


def _repeated_names(surveys: Sequence[Survey[Any]], files: Mapping[Defined, str]) -> Iterable[str]:
    first: dict[str, Survey[Any]] = {}
    for survey in surveys:
        if (other := first.setdefault(survey.name, survey)) is not survey:
            places = " and ".join(dict.fromkeys((files[other], files[survey])))
            yield f"Two surveys are called {survey.name}, in {places}. Rename one, or give it name=..."


def _builtin_surveys() -> list[Survey[Any]]:
    import hashlib
    from importlib import import_module

    package = import_module("trailsift.surveys.builtin")
    code = b"".join(file.read_bytes() for file in sorted(Path(str(package.__file__)).parent.glob("*.py")))
    surveys = {name: each for name in package.__all__ if isinstance(each := getattr(package, name), Survey)}
    for name, survey in surveys.items():
        survey.version = hashlib.sha256(code).hexdigest()[:12]
        origin_of(survey).reload = _builtin_survey, (name,)
    return list(surveys.values())


def _builtin_survey(name: str) -> Survey[Any]:
    return next(survey for survey in _builtin_surveys() if survey.name == name)


def as_survey_set(given: Surveys) -> SurveySet:
    if isinstance(given, SurveySet):
        return given
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        if not isinstance(item, Survey | EventStream | str | os.PathLike):
            raise UsageError(f"{getattr(item, '__name__', repr(item))} is not a survey. Put @survey above a handler.")
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    loaded = load_surveys(paths) if paths else SurveySet(())
    return replace(
        loaded,
        surveys=[*loaded.surveys, *(item for item in items if isinstance(item, Survey))],
        streams=[*loaded.streams, *(item for item in items if isinstance(item, EventStream))],
    )
