"""Times reading apart from everything after it. Prints JSON. Usage: phases.py CAPTURE OPTIONS_AS_JSON"""

import json
import sys
import time

from tracekit import analyze, load

_COUNTED = ("operations", "calls", "ranges", "synchronizations", "events")
_USED = ("os_calls", "overhead", "samples", "frames", "diagnostics")


def main() -> None:
    started = time.perf_counter()
    trace = load(sys.argv[1])
    for table in _USED:
        getattr(trace, table)
    read = time.perf_counter()
    result = analyze(trace, **json.loads(sys.argv[2]))
    result.to_html()
    result.to_json()
    done = time.perf_counter()
    print(
        json.dumps(
            {"reading": read - started, "after_reading": done - read, "rows": sum(map(trace.row_count, _COUNTED))}
        )
    )


if __name__ == "__main__":
    main()
