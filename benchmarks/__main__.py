"""Prints each target beside what this machine reaches. Name sections to run only those."""

import argparse
import traceback

from benchmarks.measure import Bench, Unavailable
from benchmarks.sections import SECTIONS

ROUNDS = 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="how often each command runs (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(sorted(unknown))}")

    bench, failed = Bench(arguments.rounds), False
    print("| what | measured | target | |\n|---|--:|--:|---|")
    for name in arguments.sections or SECTIONS:
        try:
            SECTIONS[name](bench)
        except Unavailable as reason:
            bench.row(name, f"not run: {reason}")
        except Exception:
            # The other sections take long, and are still worth having.
            traceback.print_exc()
            bench.row(name, "FAILED")
            failed = True
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
