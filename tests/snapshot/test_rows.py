"""The types of rows say what the schema does."""

from typing import get_args, get_type_hints

import pytest

from trailsift.snapshot.rows import ProblemRow, SessionRow
from trailsift.snapshot.schema import SHARD_TABLES

PYTHON_TYPES = {"VARCHAR": str, "JSON": str, "BIGINT": int, "BOOLEAN": bool, "VARCHAR[]": list[str]}


@pytest.mark.parametrize(
    ("shape", "table", "left_out"), [(SessionRow, "sessions", ()), (ProblemRow, "problems", ("session_id",))]
)
def test_a_row_has_the_stored_columns_of_its_table(shape, table, left_out):
    hints = get_type_hints(shape)
    columns = [column for column in SHARD_TABLES[table].stored if column.name not in left_out]
    assert list(hints) == [column.name for column in columns]
    for column in columns:
        kind = PYTHON_TYPES[column.type]
        assert hints[column.name] in (kind, kind | None), column.name
        # An older shard gives NULL for a column that came later.
        assert column.since == 1 or type(None) in get_args(hints[column.name]), column.name
