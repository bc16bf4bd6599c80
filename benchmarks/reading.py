"""Prints the seconds that one of the two readers takes for all that a report reads. Usage: reading.py CAPTURE METHOD"""

import sys
import time

from tracekit import load
from tracekit.read.sqlite.database import Database

spent = []


def timed(database, table, types, keep):
    started = time.perf_counter()
    # The string table has overflow pages, so it goes through ADBC either way.
    columns = getattr(database, "read_with_adbc" if table == "StringIds" else sys.argv[2])(table, types)
    spent.append(time.perf_counter() - started)
    return columns


if __name__ == "__main__":
    Database._read = timed
    trace = load(sys.argv[1])
    for name in ("synchronizations", "events", "os_calls"):
        getattr(trace, name)
    print(sum(spent))
