"""What `nsys profile --trace=mpi` records."""

import numpy as np

from tracekit.core.arrays import run_heads
from tracekit.core.columns import null_of
from tracekit.read.nsys.source import I32, I64, Source, keep_rows, on_threads, whole_number
from tracekit.trace.tables import Columns

_TABLES = ("MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS")
_TYPES = {"start": I64, "end": I64, "globalTid": I64, "textId": I64, "size": I64, "remoteRank": I32}


def read_mpi_calls(source: Source) -> Columns:
    parts = [source.events(table, _TYPES) for table in _TABLES]
    raw = {name: np.concatenate([part[name] for part in parts]) for name in _TYPES}
    # MPI_Waitall has a row for each request, and MPI_Sendrecv one for each direction.
    call = [raw[name] for name in ("textId", "end", "start", "globalTid")]
    order = np.lexsort(call)
    raw = keep_rows(raw, order[run_heads(*(column[order] for column in call))])
    return on_threads(raw) | {
        "name": source.names(raw["textId"]),
        "bytes": raw["size"],
        # Negative ranks are wildcards, such as MPI_ANY_SOURCE.
        "peer": np.where(raw["remoteRank"] < 0, null_of(I32), raw["remoteRank"]),
    }


def read_rank(source: Source) -> int | None:
    """The MPI rank, if the capture is of a single one."""
    ranks = {whole_number(row["rank"]) for row in source.database.rows("MPI_RANKS", "rank")}
    return ranks.pop() if len(ranks) == 1 else None
