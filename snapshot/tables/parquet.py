"""Arrow schemas and Parquet encodings for the tables."""

from functools import cache
from io import RawIOBase
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from trailsift.snapshot.arrow_types import Array, ArrowTable, ChunkedArray
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import DEVICE_LOG, Column, Table

if TYPE_CHECKING:
    import pyarrow.parquet as pq

ZSTD_LEVEL = 9
# Where more effort is not worth its time: random ids, and bulky text that level 9 makes little smaller.
_LEVEL_CEILINGS = {"id": 1, "trace_id": 1, "fields": 3, "properties": 3, "request_text": 3, "rest": 6}
# Pages are what zstd sees at once, and its window at this level is 4 MiB.
PAGE_BYTES = 4 << 20
# Log lines repeat recent ones, so a page that fits the cache packs them as well, and sooner.
_DEVICE_LOG_PAGE_BYTES = 512 << 10
_TYPES: dict[str, pa.DataType] = {
    "VARCHAR": pa.string(),
    "JSON": pa.string(),
    "BLOB": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "VARCHAR[]": pa.list_(pa.string()),
    "BIGINT[]": pa.list_(pa.int64()),
}
_ENCODINGS = {"delta": "DELTA_BINARY_PACKED", "prefix": "DELTA_BYTE_ARRAY"}


def has_dictionary(column: Column) -> bool:
    """Whether the column is held in memory as distinct strings and their positions."""
    return column.encoding == "dictionary" and column.type in ("VARCHAR", "JSON")


@cache
def plain_schema(table: Table) -> pa.Schema:
    return pa.schema([(column.name, _TYPES[column.type]) for column in table.stored])


@cache
def encoded_schema(table: Table) -> pa.Schema:
    encoded = pa.dictionary(pa.int32(), pa.string())
    return pa.schema([(each.name, encoded if has_dictionary(each) else _TYPES[each.type]) for each in table.stored])


def _leaf(column: Column) -> str:
    return f"{column.name}.list.element" if column.type.endswith("[]") else column.name


def new_writer(table: Table, sink: pa.NativeFile, level: int = ZSTD_LEVEL) -> "pq.ParquetWriter":
    import pyarrow.parquet as pq

    columns = table.stored
    return pq.ParquetWriter(
        sink,
        encoded_schema(table),
        compression="zstd",
        compression_level={_leaf(each): min(level, _LEVEL_CEILINGS.get(each.name, level)) for each in columns},
        use_dictionary=[_leaf(each) for each in columns if each.encoding == "dictionary"],  # type: ignore[arg-type]
        column_encoding={each.name: _ENCODINGS[each.encoding] for each in columns if each.encoding in _ENCODINGS},
        write_statistics=["session_id"],
        data_page_size=_DEVICE_LOG_PAGE_BYTES if table is DEVICE_LOG else PAGE_BYTES,
        dictionary_pagesize_limit=16 * PAGE_BYTES,
        max_rows_per_page=1 << 20,
        write_page_checksum=True,
        store_schema=False,
    )


def open_file(table: Table, source: bytes | RawIOBase) -> "pq.ParquetFile":
    """A reader of the table's file, given as bytes or as an open file. Those were checked against a commit."""
    import pyarrow.parquet as pq

    file: Any = pa.BufferReader(source) if isinstance(source, bytes) else source
    metadata = pq.read_metadata(file)
    # A column that was added since the file was written is not in it.
    present = set(metadata.schema.names)
    encoded = [column.name for column in table.stored if has_dictionary(column) and column.name in present]
    return pq.ParquetFile(file, metadata=metadata, read_dictionary=encoded, pre_buffer=False)


def rows_of(table: ArrowTable) -> list[Row]:
    """As `to_pylist`, which is several times slower on encoded columns."""
    columns = [values_of(column) for column in table.columns]
    names = table.column_names
    return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def values_of(column: ChunkedArray) -> list[Any]:
    return decoded(one_array(column)).to_pylist()


def one_array(chunked: ChunkedArray) -> Array:
    return cast(Array, chunked.chunk(0)) if chunked.num_chunks == 1 else chunked.combine_chunks()


def decoded(array: Array) -> Array:
    return array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array
