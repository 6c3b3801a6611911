"""Package exports that load on first use, so that a command pays only for the libraries it needs."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, names_by_module: dict[str, list[str]]) -> Callable[[str], Any]:
    """A module-level `__getattr__` that finds each name in its submodule."""
    modules = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name], package), name)

    return find
