"""From an import's specifier to a file, by the rules that bundlers share."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from trailsift.engine.usages.files import Files, reason
from trailsift.engine.usages.scripts import Import
from trailsift.snapshot.jsonio import JsonObject
from trailsift.snapshot.yaml_nodes import Invalid

_IMPLIED_SUFFIXES = (".tsx", ".ts", ".jsx", ".js", ".css", ".json")
_IMPLIED_IN_PACKAGES = (".jsx", ".js", ".tsx", ".ts", ".css", ".json")
# TypeScript imports name the file that compiling will produce.
_SOURCE_SUFFIXES = {".js": (".ts", ".tsx"), ".jsx": (".ts", ".tsx"), ".mjs": (".mts",), ".cjs": (".cts",)}
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")


@dataclass(frozen=True)
class _CompilerOptions:
    base_url: Path | None = None
    paths: JsonObject = field(default_factory=dict)
    paths_folder: Path | None = None
    keeps_unused_imports: bool | None = None

    def overridden_by(self, other: "_CompilerOptions") -> "_CompilerOptions":
        return replace(self, **{name: value for name, value in vars(other).items() if value not in (None, {})})


class Resolver:
    """Its methods raise `Invalid` for a `tsconfig.json` or `package.json` that cannot be read."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._options: dict[Path, _CompilerOptions] = {}

    def keeps_unused_imports(self, importer: Path) -> bool:
        return bool(self._options_in(importer.parent).keeps_unused_imports)

    def resolve(self, wanted: Import, importer: Path) -> Path | None:
        found = next(filter(self._files.is_file, self._candidates(wanted, importer.parent)), None)
        return found and self._files.real(found)

    def _candidates(self, wanted: Import, folder: Path) -> Iterator[Path]:
        specifier = wanted.specifier
        conditions = ("require" if wanted.is_require else "import", "default")
        if specifier.startswith(("./", "../", "/")) or specifier in (".", ".."):
            names_folder = specifier.rpartition("/")[2] in ("", ".", "..")
            yield from (self._as_folder if names_folder else self._as_file_or_folder)(folder / specifier)
            return
        options = self._options_in(folder)
        targets, star = _match(options.paths, specifier)
        for target in _targets(targets, star, conditions):
            yield from self._as_file_or_folder((options.base_url or options.paths_folder or folder) / target)
        if options.base_url:
            yield from self._as_file_or_folder(options.base_url / specifier)
        if not specifier.startswith("#"):
            yield from self._in_package(specifier, folder, conditions)
        elif manifest := self._nearest(folder, "package.json"):
            for target in _targets(*_match(_object(self._json(manifest).get("imports")), specifier), conditions):
                yield from _as_file(manifest.parent / target)

    def _in_package(self, specifier: str, folder: Path, conditions: tuple[str, ...]) -> Iterator[Path]:
        name = "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])
        for above in (folder, *folder.parents):
            package = above / "node_modules" / name
            exports = self._json(package / "package.json").get("exports")
            if exports is None:
                yield from self._as_file_or_folder(above / "node_modules" / specifier)
                continue
            by_subpath = exports if any(key.startswith(".") for key in _object(exports)) else {".": exports}
            for target in _targets(*_match(by_subpath, "." + specifier.removeprefix(name)), conditions):
                yield from _as_file(package / target)
            return

    def _as_file_or_folder(self, path: Path) -> Iterator[Path]:
        yield from _as_file(path)
        yield from self._as_folder(path)

    def _as_folder(self, folder: Path) -> Iterator[Path]:
        manifest = self._json(folder / "package.json")
        for key in ("module", "main"):
            if isinstance(entry := manifest.get(key), str):
                yield from _as_file(folder / entry)
                yield from _as_file(folder / entry / "index")
        yield from _as_file(folder / "index")

    def _nearest(self, folder: Path, name: str) -> Path | None:
        return next(filter(self._files.is_file, (above / name for above in (folder, *folder.parents))), None)

    def _options_in(self, folder: Path) -> _CompilerOptions:
        if folder not in self._options:
            file = None if "node_modules" in folder.parts else self._nearest(folder, "tsconfig.json")
            self._options[folder] = self._read_options(file, set()) if file else _CompilerOptions()
        return self._options[folder]

    def _read_options(self, file: Path, seen: set[Path]) -> _CompilerOptions:
        seen.add(file)
        config = self._json(file)
        options = _CompilerOptions()
        for base in _targets(config.get("extends"), "*", ()):
            folders = [file.parent, *(above / "node_modules" for above in file.parents)]
            choices = (folder / f"{base}{ending}" for folder in folders for ending in ("", ".json", "/tsconfig.json"))
            found = next(filter(self._files.is_file, choices), None)
            if found and (found := self._files.real(found)) not in seen:
                options = options.overridden_by(self._read_options(found, seen))
        own = _object(config.get("compilerOptions"))
        base_url, paths = own.get("baseUrl"), _object(own.get("paths"))
        return options.overridden_by(
            _CompilerOptions(
                base_url=file.parent / base_url if isinstance(base_url, str) else None,
                paths=paths,
                paths_folder=file.parent if paths else None,
                keeps_unused_imports=own.get("verbatimModuleSyntax"),
            )
        )

    def _json(self, file: Path) -> JsonObject:
        """A missing file is empty. `tsconfig.json` allows comments and trailing commas."""
        if not self._files.is_file(file):
            return {}
        try:
            source = _COMMENT.sub(r"\1", self._files.read(file).decode("utf-8-sig"))
            return _object(json.loads(_TRAILING_COMMA.sub(r"\1", source).strip() or "{}"))
        except (OSError, ValueError, RecursionError) as error:
            raise Invalid(f"{file} cannot be read ({reason(error)})") from None


def _as_file(path: Path) -> Iterator[Path]:
    yield path
    implied = _IMPLIED_IN_PACKAGES if "node_modules" in path.parts else _IMPLIED_SUFFIXES
    yield from (Path(f"{path}{suffix}") for suffix in implied)
    yield from map(path.with_suffix, _SOURCE_SUFFIXES.get(path.suffix, ()))


def _object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _match(patterns: JsonObject, specifier: str) -> tuple[object, str]:
    """The value of the exact key, else of the `*` pattern with the longest prefix, and what `*` stands for."""
    if specifier in patterns:
        return patterns[specifier], "*"
    for pattern in sorted(patterns, key=lambda pattern: -pattern.find("*")):
        prefix, star, suffix = pattern.partition("*")
        if star and specifier.startswith(prefix) and specifier[len(prefix) :].endswith(suffix):
            return patterns[pattern], specifier[len(prefix) :].removesuffix(suffix)
    return None, "*"


def _targets(value: object, star: str, conditions: tuple[str, ...]) -> Iterator[str]:
    """The paths in a target, which is a path, a list of targets, or a map from conditions to targets."""
    if isinstance(value, str):
        yield value.replace("*", star)
    else:
        chosen = [target for condition, target in _object(value).items() if condition in conditions]
        for target in value if isinstance(value, list) else chosen:
            yield from _targets(target, star, conditions)
