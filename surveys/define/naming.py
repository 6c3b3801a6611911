"""Surveys and streams take the name that they are defined under."""

import sys
from typing import Any, SupportsIndex


class Named:
    def __init__(self, name: str | None, fallback: str) -> None:
        self._name = name
        self._fallback = fallback
        # The nearest module or notebook cell that is being run. A helper that builds surveys is not their home.
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        self._home: dict[str, Any] = frame.f_globals
        # Set for those loaded from a file, unless its code cannot be pinned down.
        self.version: str | None = None
        # For those too, a function and its arguments that load this again in a worker.
        self._reload: tuple[Any, ...] | None = None

    @property
    def name(self) -> str:
        if self._name is None:
            # A notebook also holds its latest results under `_` and the like.
            names = [name for name, value in list(self._home.items()) if value is self]
            self._name = min(names, key=lambda name: name.startswith("_"), default=None)
        return self._name or self._fallback

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self._reload or super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_name": self.name, "_home": {}}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
