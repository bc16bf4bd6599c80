"""Where every reader ends."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from tracekit.core.columns import to_arrow
from tracekit.trace.schemas import SCHEMAS


def build_table(name: str, columns: Mapping[str, Any]) -> pa.Table:
    schema = SCHEMAS[name]
    count = len(columns[schema.names[0]])
    arrays = [
        to_arrow(columns[field.name], field.type) if field.name in columns else pa.nulls(count, field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)
