"""Runs survey files as modules that import their siblings with no packaging, and without touching `sys.path`.

Each load mirrors the file system as a package of its own, so two `helpers.py` in different folders never meet.
"""

import builtins
import importlib
import importlib.abc
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import PurePath
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote

from trailsift.engine.loading.sources import SourceFiles

_PACKAGE = "trailsift_surveys_"


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self.loads: dict[str, Modules] = {}

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        modules = self.loads.get(fullname.partition(".")[0])
        return modules.spec(fullname) if modules else None


_FINDER = _Finder()


class Modules(importlib.abc.Loader):
    """Sent to a worker, it carries the sources and finds or makes the same load there."""

    def __init__(self, sources: SourceFiles, package: str | None = None) -> None:
        self.sources = sources
        self._package = package or _PACKAGE + os.urandom(6).hex()
        self._builtins = {**vars(builtins), "__import__": self._import}
        _FINDER.loads[self._package] = self
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)

    def __reduce__(self) -> tuple[Any, ...]:
        return _same_load, (self.sources, self._package)

    def load(self, file: str) -> ModuleType:
        """A file that does not end in `.py` is loaded too."""
        stem = file.removesuffix(".py")
        self.sources.files[f"{stem}.py"] = self.sources.read(file)
        return importlib.import_module(self._name_of(stem))

    def _name_of(self, path: str) -> str:
        parts = (quote(part, safe="", errors="surrogateescape").replace(".", "%2E") for part in PurePath(path).parts)
        return ".".join([self._package, *parts])

    def spec(self, name: str) -> ModuleSpec | None:
        parts = [unquote(part, errors="surrogateescape") for part in name.split(".")[1:]]
        path = os.path.join(*parts) if parts else ""
        file = self.sources.file_of(path) if path else None
        if path and not file and not self.sources.is_folder(path):
            return None
        # Any module may have children, since a file and a folder of surveys can share a name.
        spec = ModuleSpec(name, self, origin=file, is_package=file is None or file.endswith("__init__.py"))
        spec.has_location = file is not None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        if file := getattr(module, "__file__", None):
            vars(module)["__builtins__"] = self._builtins
            exec(compile(self.sources.read(file) or b"", file, "exec", dont_inherit=True), vars(module))

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        importer = (globals or {}).get("__file__")
        # An import made by C code passes an empty list, and never means a sibling.
        is_statement = importer and not level and fromlist != []
        folder = self.sources.folder_of(str(importer), name, fromlist or ()) if is_statement else None
        if folder is None:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        package = self._name_of(folder)
        module = builtins.__import__(f"{package}.{name}", fromlist=fromlist or ("__name__",))
        return module if fromlist else sys.modules[f"{package}.{name.partition('.')[0]}"]


def _same_load(sources: SourceFiles, package: str) -> Modules:
    return _FINDER.loads.get(package) or Modules(sources, package)
