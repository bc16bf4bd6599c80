"""Whether each request completed and was correct, from the words and codes that logs use."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.read.tabular.cells import by_distinct

_GOOD = (
    r"ok|success(ful)?|succeeded|complete(d)?|done|finished|pass(ed)?|true|yes|late|correct|no[ _]?errors?|"
    r"2\d\d([ .].*)?"
)
_WRONG = r"incorrect|wrong|mismatch|invalid"
# Load that was shed is a failure, but "finished" and "published" only end in those letters.
_BAD = (
    r".*(error|exception|fail|time ?d?[ _]?out|cancel|reject|refused|drop|abort|crash|oom|unavailable|exceeded|"
    r"exhausted|lost|loadshed|(?<![a-z])shed).*|false|no|[345]\d\d([ .].*)?"
)
_TRUE = r"true|yes|y|t|1([.,]0+)?|ok|success|pass(ed)?"
_FALSE = rf"n|f|0([.,]0+)?|{_BAD}"
_NO_ERROR = r"(?i)^(false|no|no[ _]?errors?|none|null|nan|n/?a|0([.,]0+)?|-|ok)$"


def read_flags(cells: pl.Series) -> pl.Series:
    """Null where a cell says neither yes nor no."""

    def flag(text: str) -> bool | None:
        if re.fullmatch(_TRUE, text, re.I):
            return True
        return False if re.fullmatch(_FALSE, text, re.I) else None

    return by_distinct(cells, flag, pl.Boolean)


def read_outcomes(path: Path, cells: Mapping[str, pl.Series], row_count: int, options: Options) -> dict[str, pl.Series]:
    """The columns `completed` and `correct`. `cells` go by role, and hold only columns that have some text."""

    def classify(status: str) -> str:
        if re.fullmatch(_WRONG, status, re.I):
            return "wrong"
        if options.ok_status:
            return "good" if status in options.ok_status else "bad"
        for name, pattern in (("good", _GOOD), ("bad", _BAD)):
            if re.fullmatch(pattern, status, re.I):
                return name
        if "success" in cells:
            return "good"
        raise InputError(
            f"{path}: the status {status!r} could be a success or a failure. Name the successful ones with --ok-status."
        )

    status = pl.repeat("good", row_count, eager=True)
    if "status" in cells:
        status = by_distinct(cells["status"], classify, pl.String).fill_null("bad")
    completed = status != "bad"
    correct = status == "good"
    if "success" in cells:
        completed &= read_flags(cells["success"]).fill_null(False)
    if "error" in cells:
        completed &= cells["error"].str.contains(_NO_ERROR).fill_null(True)
    if "correct" in cells:
        correct &= read_flags(cells["correct"]).fill_null(False)
    return {"completed": completed, "correct": correct}
