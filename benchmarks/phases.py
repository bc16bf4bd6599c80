"""Times reading apart from everything after it. Prints JSON. Usage: phases.py CAPTURE"""

import json
import sys
import time

from tracekit import analyze, load
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.latency import report
from tracekit.summary import build

_USED = ("os_calls", "overhead", "samples", "frames", "diagnostics", "synchronizations", "events", "streams")


class Stopwatch:
    """Adds up the time spent in some functions, counting nested calls once."""

    def __init__(self) -> None:
        self.seconds, self._depth = 0.0, 0

    def wrap(self, function):
        def timed(*arguments):
            started, self._depth = time.perf_counter(), self._depth + 1
            result = function(*arguments)
            self._depth -= 1
            self.seconds += 0 if self._depth else time.perf_counter() - started
            return result

        return timed


def time_causes() -> Stopwatch:
    watch = Stopwatch()
    # Side by side, each task's clock would also count the other's work.
    build.together = lambda *tasks: [task() for task in tasks]
    Analysis.loads.func = watch.wrap(Analysis.loads.func)
    for name in ("summarize_device", "summarize_pipeline", "summarize_findings"):
        setattr(build, name, watch.wrap(getattr(build, name)))
    report.summarize_tail = watch.wrap(report.summarize_tail)
    return watch


def main() -> None:
    explaining = time_causes()
    started = time.perf_counter()
    trace = load(sys.argv[1])
    for table in _USED:
        getattr(trace, table)
    read = time.perf_counter()
    result = analyze(trace)
    result.to_html()
    result.to_json()
    done = time.perf_counter()
    print(
        json.dumps(
            {
                "reading": read - started,
                "after_reading": done - read,
                "causes": explaining.seconds,
            }
        )
    )


if __name__ == "__main__":
    main()
