"""The settings of `record`."""

from dataclasses import dataclass

from tracekit.core.units import parse_duration, positive
from tracekit.options.fields import Declarations, option, parse_texts, switch


@dataclass(frozen=True)
class Recording(Declarations):
    """How to run nsys. Times are nanoseconds."""

    delay: int | None = option(
        positive(parse_duration), "TIME", "Start recording this long after the program, such as 60s."
    )
    duration: int | None = option(positive(parse_duration), "TIME", "Record for this long, and then end the program.")
    nsys_flag: tuple[str, ...] = option(
        parse_texts, "FLAG", "One more flag for nsys, such as --nsys-flag=--sample=none. Repeatable.", repeatable=True
    )
    force: bool = switch("Replace an earlier recording of the same name.")
    dry_run: bool = switch("Print the commands, and run none.")
