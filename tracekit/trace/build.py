"""Where every reader ends."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from tracekit.core.columns import to_arrow
from tracekit.trace.schemas import SCHEMAS


def build_table(name: str, columns: Mapping[str, Any]) -> pa.Table:
    schema = SCHEMAS[name]
    return pa.Table.from_arrays([to_arrow(columns[field.name], field.type) for field in schema], schema=schema)
