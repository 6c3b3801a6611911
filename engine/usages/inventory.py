"""The scripted tools that a trailmaps folder declares."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from trailsift.engine.usages.document import Diagnostic
from trailsift.engine.usages.files import Files, reason
from trailsift.snapshot.yaml_nodes import Invalid, items, mapping, parse, text

_NOT_DESCRIPTORS = (".tool.yaml", ".shortcut.yaml", ".trailhead.yaml", ".waypoint.yaml")
_NOT_TOOL_SCRIPTS = (".test.ts", ".d.ts")
_SKIPPED_FOLDERS = (".trailblaze", "node_modules")
_BINDING = re.compile(r"^[ \t]*export\s+const\s+([\w$]+)\s*=\s*trailblaze\s*\.\s*tool\s*[(<]", re.MULTILINE)


@dataclass
class ToolSource:
    script: Path
    descriptors: list[Path] = field(default_factory=list)


class Inventory:
    """`tools` maps each name to its source in every trailmap that has one. A problem never stops the scan."""

    def __init__(self, files: Files, trailmaps: Path | None) -> None:
        self.tools: dict[str, dict[str, ToolSource]] = {}
        self.problems: list[str] = []
        self._files = files
        if trailmaps is not None:
            for name in self._names(trailmaps):
                if self._files.is_folder(trailmaps / name) and "tools" in self._names(trailmaps / name):
                    self._read_trailmap(name, trailmaps / name / "tools")

    def source_paths(self, tool: str) -> list[str]:
        return sorted({str(source.script) for source in self.tools.get(tool, {}).values()})

    def diagnostics(self, side: str, prefix: str = "") -> list[Diagnostic]:
        return [Diagnostic.incomplete("tool-inventory-incomplete", side, prefix + problem) for problem in self.problems]

    def _read_trailmap(self, trailmap: str, folder: Path) -> None:
        paths = sorted(self._walk(folder), key=str)
        described: set[Path] = set()
        for path in paths:
            if path.suffix == ".yaml" and not path.name.endswith(_NOT_DESCRIPTORS):
                try:
                    self._read_descriptor(trailmap, path, described)
                except (OSError, Invalid) as error:
                    self.problems.append(f"Cannot use the tool descriptor {path}: {reason(error)}")
        for path in paths:
            if path.suffix == ".ts" and not path.name.endswith(_NOT_TOOL_SCRIPTS):
                try:
                    if (script := self._files.real(path)) not in described:
                        self._read_bare_script(trailmap, script)
                except (OSError, Invalid) as error:
                    self.problems.append(f"Cannot use the script {path}: {reason(error)}")

    def _read_descriptor(self, trailmap: str, path: Path, described: set[Path]) -> None:
        fields = mapping(parse(self._files.read(path)), "a descriptor")
        written = text(fields.get("script"), "`script`")
        if not written or not written.endswith((".ts", ".js")):
            raise Invalid("it needs `script`, the path of a .ts or .js file")
        script = self._files.real(path.parent / written)
        if not self._files.is_file(script):
            raise Invalid(f"its script {written} does not exist")
        described.add(script)
        entries = items(fields.get("tools"), "`tools`")
        names = [(text(mapping(entry, "an item of `tools`").get("name"), "`name`") or "") for entry in entries]
        if not all(names):
            raise Invalid.at(entries[names.index("")], "each item of `tools` needs a `name`")
        if not names:
            name = text(fields.get("name"), "`name`")
            names = [name] if name else self._bindings(script)
        if not names:
            raise Invalid(f"it names no tool, and {written} has no `export const NAME = trailblaze.tool(...)`")
        for name in names:
            self._register(name, trailmap, script, [path])

    def _read_bare_script(self, trailmap: str, script: Path) -> None:
        names = self._bindings(script)
        if len(names) > 1:
            raise Invalid(f"it declares several tools ({', '.join(names)}), so it needs a descriptor")
        for name in names:
            self._register(name, trailmap, script, [])

    def _bindings(self, script: Path) -> list[str]:
        return list(dict.fromkeys(_BINDING.findall(self._files.read(script).decode("utf-8-sig", "replace"))))

    def _register(self, name: str, trailmap: str, script: Path, descriptors: list[Path]) -> None:
        kept = self.tools.setdefault(name, {}).setdefault(trailmap, ToolSource(script))
        if kept.script == script:
            kept.descriptors += descriptors
        else:
            self.problems.append(f"Trailmap {trailmap} declares {name} twice: {kept.script} is used, {script} is not")

    def _walk(self, top: Path) -> list[Path]:
        paths, pending, visited = [], [top], set()
        while pending:
            path = pending.pop()
            if not self._files.is_folder(path):
                paths.append(path)
            elif (real := self._files.real(path)) not in visited:
                visited.add(real)
                pending += [path / name for name in reversed(self._names(path)) if name not in _SKIPPED_FOLDERS]
        return paths

    def _names(self, folder: Path) -> list[str]:
        try:
            return sorted(self._files.names(folder))
        except OSError as error:
            self.problems.append(f"Cannot list {folder}: {reason(error)}")
            return []
