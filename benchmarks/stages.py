"""Times the stages of a report in one process, and prints their seconds as JSON.

Usage: stages.py CAPTURE report | read_pages | read_with_adbc
"""

import json
import sys
import time

from tracekit import analyze, load
from tracekit.analysis.analysis import Analysis
from tracekit.core.heap import share_one_heap
from tracekit.read.sqlite.database import Database
from tracekit.summary import build

# The tables that a report reads on first use.
_USED = ("os_calls", "overhead", "samples", "frames", "diagnostics", "synchronizations", "events", "streams")


class Stopwatch:
    """Adds up the time spent in some functions, counting nested calls once."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0

    def wrap(self, function):
        def timed(*arguments):
            started = time.perf_counter()
            self._depth += 1
            result = function(*arguments)
            self._depth -= 1
            if not self._depth:
                self.seconds += time.perf_counter() - started
            return result

        return timed


def read(capture: str):
    trace = load(capture)
    for table in _USED:
        getattr(trace, table)
    return trace


def time_report(capture: str) -> dict[str, float]:
    causes = Stopwatch()
    # Side by side, each task's clock would also count the other's work.
    build.together = lambda *tasks, rows: [task() for task in tasks]
    Analysis.loads.func = causes.wrap(Analysis.loads.func)
    for name in ("summarize_device", "summarize_pipeline", "summarize_findings"):
        setattr(build, name, causes.wrap(getattr(build, name)))
    trace = read(capture)
    started = time.perf_counter()
    result = analyze(trace)
    result.to_html()
    result.to_json()
    return {"after_reading": time.perf_counter() - started, "causes": causes.seconds}


def time_decoding(capture: str, method: str) -> dict[str, float]:
    def decode(database, table, types, keep):
        # The string table has overflow pages, so it goes through ADBC either way.
        return getattr(database, "read_with_adbc" if table in ("StringIds", "DIAGNOSTIC_EVENT") else method)(
            table, types
        )

    decoding = Stopwatch()
    Database._read = decoding.wrap(decode)
    read(capture)
    return {"decoding": decoding.seconds}


if __name__ == "__main__":
    share_one_heap()
    capture, what = sys.argv[1:]
    print(json.dumps(time_report(capture) if what == "report" else time_decoding(capture, what)))
