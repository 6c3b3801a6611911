"""Names for Arrow's values in annotations. Importing them does not load PyArrow."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pyarrow as pa

    Array: TypeAlias = pa.Array[Any]
    ChunkedArray: TypeAlias = pa.ChunkedArray[Any]
    ArrowTable: TypeAlias = pa.Table
else:
    Array = ChunkedArray = ArrowTable = object
