"""The values of `--redact-env`. They stay in memory: a store records the variables' names alone."""

import base64
import os
from collections.abc import Sequence

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.privacy.spans import SHORTEST


def values_of(names: Sequence[str]) -> tuple[str, ...]:
    """What to hide for these variables. One that cannot be hidden is an error, lest the user trust that it was."""
    for name in names:
        if len(os.environ.get(name, "").strip()) < SHORTEST:
            # What was given may be the secret itself, if the shell expanded it.
            shown = name if name.replace("_", "").isalpha() and name.isupper() else "a variable that it names"
            raise UsageError(
                f"--redact-env cannot hide {shown}, which is not set or has fewer than {SHORTEST} characters. "
                "Give the variable's name, without a $, and export it."
            )
    values = [os.environ[name].strip() for name in names]
    lines = [line.strip() for value in values for line in value.splitlines() if len(line.strip()) >= 16]
    encoded = [_in_base64(value, offset) for value in values if len(value) >= 8 for offset in range(3)]
    return tuple(dict.fromkeys([*values, *(line for line in lines if not line.startswith("-----")), *encoded]))


def _in_base64(value: str, offset: int) -> str:
    """The characters that the value alone decides, when so many bytes come before it."""
    data = bytes(offset) + value.encode(errors="replace")
    return base64.b64encode(data).decode()[(offset * 4 + 2) // 3 : len(data) * 4 // 3]
