"""The source of survey files and of the files they import, read once, so that every worker runs the same code."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trailsift.engine.handlers.finding import LIBRARIES

_LOADS_CODE_LATE = {"import_module", "__import__", "exec", "run_path", "run_module", "spec_from_file_location"}


def module_file(path: str) -> str:
    """The file of a module, given its path without an ending."""
    return f"{path}.py"


def package_file(path: str) -> str:
    return os.path.join(path, "__init__.py")


@dataclass
class SourceFiles:
    # Where `import helpers` looks, after the importing file's own folder.
    roots: Sequence[str]
    # By absolute path. None where a file was looked for and not found.
    files: dict[str, bytes | None] = field(default_factory=dict)
    folders: dict[str, bool] = field(default_factory=dict)

    def read(self, path: str) -> bytes | None:
        if path not in self.files:
            self.files[path] = None
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    self.files[path] = file.read()
        return self.files[path]

    def is_folder(self, path: str) -> bool:
        if path not in self.folders:
            self.folders[path] = os.path.isdir(path)
        return self.folders[path]

    def file_of(self, path: str) -> str | None:
        """The file that importing this path runs, if any."""
        if any(root.startswith(os.path.join(path, "")) for root in self.roots):
            # Folders above the surveys only serve relative imports. What they hold is not the surveys' code.
            return None
        return next((file for file in (package_file(path), module_file(path)) if self.read(file) is not None), None)

    def folder_of(self, importer: str, module: str, names: Sequence[str]) -> str | None:
        """The folder in which an absolute import is found beside the surveys, or None if it is an installed one."""
        parts = module.split(".")
        own_roots = [root for root in self.roots if importer.startswith(os.path.join(root, ""))]
        for folder in (os.path.dirname(importer), *own_roots):
            first, whole = os.path.join(folder, parts[0]), os.path.join(folder, *parts)
            # A plain folder counts only if it has the module asked for, so one named `json` hides nothing.
            candidates = (
                [first, whole, *(os.path.join(whole, name) for name in names)] if self.is_folder(first) else [first]
            )
            if any(map(self.file_of, candidates)):
                return folder
        return None

    def closure(self, entry: str) -> tuple[list[str], bool]:
        """The file and all local files that it imports, also inside functions, and whether that list is certain."""
        files, is_certain = [entry], True
        for file in files:
            try:
                nodes = list(ast.walk(ast.parse(self.read(file) or b"")))
            except (SyntaxError, ValueError):
                is_certain = False
                continue
            called = (node.func for node in nodes if isinstance(node, ast.Call))
            is_certain &= _LOADS_CODE_LATE.isdisjoint(getattr(each, "id", getattr(each, "attr", "")) for each in called)
            files += [each for each in dict.fromkeys(self._imported(file, nodes)) if each not in files]
        return files, is_certain

    def _imported(self, file: str, nodes: list[ast.AST]) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self._files_for(file, alias.name, [], 0)
            elif isinstance(node, ast.ImportFrom):
                yield from self._files_for(file, node.module or "", [alias.name for alias in node.names], node.level)

    def _files_for(self, importer: str, module: str, names: list[str], level: int) -> Iterator[str]:
        folder = (
            os.path.normpath(os.path.join(importer, *[".."] * level))
            if level
            else self.folder_of(importer, module, names)
        )
        if folder is None:
            yield from _project_files([module, *(f"{module}.{name}" for name in names)])
            return
        paths = [folder] if level else []
        for part in filter(None, module.split(".")):
            paths.append(folder := os.path.join(folder, part))
        paths += [os.path.join(folder, name) for name in names] if self.is_folder(folder) else []
        yield from filter(None, map(self.file_of, paths))

    def version(self, entry: str) -> str | None:
        """A hash of a survey file's code, or None if it may load more than can be seen."""
        files, is_certain = self.closure(entry)
        digest = hashlib.sha256()
        for file in files:
            # A checkout with other line endings is the same code.
            text = (self.read(file) or b"").replace(b"\r\n", b"\n")
            name = os.path.relpath(file, os.path.dirname(entry)).replace(os.sep, "/")
            digest.update(os.fsencode(f"{name}\n{len(text)}\n") + text)
        return digest.hexdigest()[:12] if is_certain else None


def _project_files(modules: list[str]) -> Iterator[str]:
    """The author's own modules that came through `sys.path`. Installed packages are not a survey's code."""
    for module in modules:
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if file.endswith(".py") and not file.startswith(LIBRARIES) and module.partition(".")[0] != "trailsift":
            yield file
