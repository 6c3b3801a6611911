"""Surveys and streams take the name that they are defined under."""

import sys
from dataclasses import dataclass
from typing import Any, SupportsIndex


@dataclass
class Origin:
    """Where a survey or stream was defined."""

    # The globals of that module or notebook. A worker gets none.
    namespace: dict[str, Any]
    # For one loaded from a file, a function and its arguments that load it again in a worker.
    reload: tuple[Any, ...] | None = None

    @property
    def module(self) -> str:
        return str(self.namespace.get("__name__", ""))

    @property
    def file(self) -> str:
        return str(self.namespace.get("__file__", "<unknown>"))

    @property
    def is_trailsift(self) -> bool:
        return self.module.startswith("trailsift.")


class Named:
    def __init__(self, name: str | None, fallback: str) -> None:
        self._name = name
        self._fallback = fallback
        # The nearest module or notebook cell that is being run, and not a helper that builds surveys.
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        self._origin = Origin(frame.f_globals)
        # Set for those loaded from a file, unless its code cannot be pinned down.
        self.version: str | None = None

    @property
    def name(self) -> str:
        if self._name is None:
            # A notebook also holds its latest results under `_` and the like.
            names = [name for name, value in list(self._origin.namespace.items()) if value is self]
            self._name = min(names, key=lambda name: name.startswith("_"), default=None)
        return self._name or self._fallback

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self._origin.reload or super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_name": self.name, "_origin": Origin({})}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def origin_of(named: Named) -> Origin:
    return named._origin  # noqa: SLF001
