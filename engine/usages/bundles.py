"""A tool's bundle: its script and every file that the script imports, directly or not."""

from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from trailsift.engine.usages.files import Files, reason
from trailsift.engine.usages.inventory import ToolSource
from trailsift.engine.usages.resolver import Resolver
from trailsift.engine.usages.scripts import CODE_SUFFIXES, Import, Script, read_script
from trailsift.snapshot.yaml_nodes import Invalid

# Trailblaze supplies its SDK when a tool runs, so it is the same at every commit.
_SDK = "@trailblaze/scripting"

ParsedScripts = dict[tuple[bytes, str], Script]


@dataclass(frozen=True)
class ScriptBundle:
    fingerprint: list[bytes | None]
    """The digest of each file in import order, None where it is unreadable. Where files live is left out."""
    mentions: frozenset[str]
    problems: list[str]
    """Why some imports were not followed."""


@dataclass
class _Module:
    digest: bytes | None = None
    imports: list[Path] = field(default_factory=list)
    mentions: frozenset[str] = frozenset()
    problems: list[str] = field(default_factory=list)


class Bundler:
    """Bundles from one side of a comparison. The sides share `parsed`, since most of their files are equal."""

    def __init__(self, files: Files, parsed: ParsedScripts) -> None:
        self._files = files
        self._parsed = parsed
        self._resolver = Resolver(files)
        self._modules: dict[Path, _Module] = {}

    def bundle(self, source: ToolSource) -> ScriptBundle:
        reached: dict[Path, _Module] = {}
        pending = [*source.descriptors, source.script]
        while pending:
            if (path := pending.pop()) not in reached:
                if path not in self._modules:
                    self._modules[path] = self._read_module(path)
                reached[path] = self._modules[path]
                pending += reversed(reached[path].imports)
        return ScriptBundle(
            fingerprint=[module.digest for module in reached.values()],
            mentions=frozenset().union(*(module.mentions for module in reached.values())),
            problems=[f"{path}: {problem}" for path, module in reached.items() for problem in module.problems],
        )

    def _read_module(self, path: Path) -> _Module:
        try:
            content = self._files.read(path)
        except OSError as error:
            return _Module(problems=[reason(error)])
        digest = sha256(content).digest()
        if path.suffix not in CODE_SUFFIXES:
            return _Module(digest)
        if (key := (digest, path.suffix)) not in self._parsed:
            self._parsed[key] = read_script(content, path.suffix)
        script = self._parsed[key]
        module = _Module(digest, mentions=script.mentions, problems=list(script.problems))
        for wanted in script.imports:
            try:
                self._follow(wanted, path, module)
            except Invalid as error:
                module.problems.append(f"cannot resolve {wanted.specifier!r}, because {error}")
        return module

    def _follow(self, wanted: Import, importer: Path, module: _Module) -> None:
        if wanted.specifier == _SDK or wanted.specifier.startswith(f"{_SDK}/"):
            return
        if wanted.unused and not self._resolver.keeps_unused_imports(importer):
            return
        if target := self._resolver.resolve(wanted, importer):
            module.imports.append(target)
        elif not wanted.optional:
            module.problems.append(f"cannot resolve {wanted.specifier!r}")
