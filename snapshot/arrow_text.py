"""Text as Arrow arrays, with no Python object for each line."""

from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_types import Array, ChunkedArray


def split_lines(text: bytes) -> Array:
    """UTF-8 text as an Arrow array of its lines."""
    ends = array("i", [0, len(text) - text.endswith(b"\n")])
    whole = pa.StringArray.from_buffers(1, pa.py_buffer(ends), pa.py_buffer(text))
    return cast(Array, pc.split_pattern(whole, "\n").values)


def cells_with(strings: ChunkedArray, needles: Collection[bytes]) -> Iterator[int]:
    """The positions in a chunked array of the strings that have a needle, once for each. No needle may be empty."""
    first = 0
    for chunk in strings.chunks:
        if chunk.null_count < len(chunk):
            _, offsets, data = chunk.buffers()
            assert offsets is not None
            starts = memoryview(offsets).cast("B")[4 * chunk.offset : 4 * (chunk.offset + len(chunk) + 1)].cast("i")
            base = starts[0]
            text = data[base : starts[-1]].to_pybytes() if data else b""
            for needle in needles:
                at = text.find(needle)
                while at >= 0:
                    cell = bisect_right(starts, base + at) - 1
                    end = starts[cell + 1] - base
                    if at + len(needle) <= end and chunk[cell].is_valid:
                        yield first + cell
                    at = text.find(needle, end)
        first += len(chunk)
