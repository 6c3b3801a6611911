"""Text as Arrow arrays, with no Python object for each line."""

from array import array
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def split_lines(text: bytes) -> Any:
    """UTF-8 text as an Arrow array of its lines."""
    ends = array("i", [0, len(text) - text.endswith(b"\n")])
    return pc.split_pattern(pa.StringArray.from_buffers(1, pa.py_buffer(ends), pa.py_buffer(text)), "\n").values
