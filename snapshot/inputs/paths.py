"""What a user may name as an input."""

import os
from collections.abc import Iterable

Input = str | os.PathLike[str]


def as_paths(inputs: Input | Iterable[Input]) -> list[str]:
    return [os.fspath(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
