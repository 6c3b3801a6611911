"""A log as a dict whose heavy keys are fetched, or refused, only when they are read."""

from collections.abc import Callable, Iterator
from typing import Any


class Unread:
    """Stands under a heavy key, so that code which bypasses the dict's methods fails rather than misses the key."""

    def __init__(self, load: Callable[[], Any]) -> None:
        self.load = load

    def __repr__(self) -> str:
        return "<heavy value>"


class LogFields(dict[str, Any]):
    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if type(value) is Unread:
            value = self[key] = value.load()
        return value

    # Overriding this is what makes `dict(log)` and `{**log}` go through `__getitem__`.
    def __iter__(self) -> Iterator[str]:
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def pop(self, key: str, *default: Any) -> Any:
        self.get(key)
        return super().pop(key, *default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        super().setdefault(key, default)
        return self[key]

    def copy(self) -> dict[str, Any]:
        return {key: self[key] for key in self}

    def items(self) -> Any:
        return self.copy().items()

    def values(self) -> Any:
        return self.copy().values()

    def __eq__(self, other: object) -> bool:
        return self.copy() == other

    def __ne__(self, other: object) -> bool:
        return self.copy() != other
