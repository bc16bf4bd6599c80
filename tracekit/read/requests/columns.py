"""Request logs that are tables, with their columns under the usual names."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.ratios import MOST
from tracekit.core.units import TIME_UNITS, time_unit
from tracekit.options.options import Options
from tracekit.read.requests.outcomes import read_flags, read_outcomes
from tracekit.read.requests.own import MOST_OWN_COLUMNS, may_keep, own_column
from tracekit.read.requests.rows import Requests
from tracekit.read.tabular.cells import Writing, read_numbers, unreadable, unreadable_notices
from tracekit.read.tabular.sheet import Sheet, words_of
from tracekit.read.tabular.stamps import as_floats, read_stamps, unit_in
from tracekit.schema.notices import Notice
from tracekit.trace.logs import OWN, Clock

_UNIT = r"( (s|sec|secs|seconds|ms|msec|millis|milliseconds|us|microseconds|ns|utc|unix|epoch|iso))*"
_WHEN = rf"( (time|time ?stamp|ts|at))?{_UNIT}"
_WHOLE = r"(total|request|req|response|e 2e|end to end|client|wall)"
# A stamp that does not say which edge of the request it is.
_ANY_STAMP = rf"(time ?stamp|date ?time|ts){_UNIT}|time"
# By role, its names from the surest to the most general.
_ROLES = {
    "id": [r"(x )?(request|req|trace)? ?id|request"],
    "start": [
        rf"(request |req |t )?(start|started|begin){_WHEN}",
        rf"(request |req |t )?(arrival|arrived|sent|send|submit|submitted){_WHEN}",
        _ANY_STAMP,
    ],
    "end": [rf"(request |req |t )?(end|ended|finish|finished|done|completion|completed at){_WHEN}"],
    "latency": [
        rf"({_WHOLE} )?latency{_UNIT}",
        rf"({_WHOLE} )?(duration|elapsed( time)?|e 2e|e 2el|run ?time|time taken){_UNIT}|{_WHOLE} time{_UNIT}",
        rf"(inference|infer|execution|processing|generation) (time|latency|duration){_UNIT}",
    ],
    "status": [r"((http|grpc|response|request|final) )?(status( code)?|code)|outcome|result"],
    "success": [r"(is |was )?(success(ful)?|ok|succeeded)"],
    "error": [r"(is |has )?(error|err|failed|failure|exception)( (message|msg|code|type|reason))?"],
    "correct": [r"(is )?correct|valid"],
    "class": [r"(request |traffic )?class|tenant( id)?"],
    "tokens": [
        r"((num|n|usage|number|number of) )?(output|out|completion|generated|gen|new) (tokens|token count|len|length)",
        r"tokens (out|generated)|eval count|((num|n) )?tokens",
    ],
    "deadline": [rf"(deadline|slo){_UNIT}"],
    "attempt": [r"attempt( number)?|try"],
    "path": [r"path|route|backend|fallback"],
    "first_token": [rf"first token{_WHEN}"],
    "ttft": [rf"(ttft|time to first token|first token latency){_UNIT}"],
}
_ABOUT_OUTCOME = r"\b(status|errors?|fail\w*|success\w*|exceptions?|ok|timed out|cancell?ed)\b"
_TOTALS = r"(?i)(grand )?(totals?|sum|average|mean):?"
_UNITS_IN_CELLS = {word: TIME_UNITS[time_unit(word) or "s"] for word in (*TIME_UNITS, "sec", "secs", "seconds", "msec")}
_LEFT_OUT = "Such a request is left out, unless it is marked as failed."
_TAKEN_AS_UNKNOWN = "Such a value is taken as unknown."
# A first token may seem to come this many latencies after the start, where stamps are rounded.
_MOST_WAIT_OVER_LATENCY = 2
# Stamps are ends if no two requests then overlap, while as starts this share of them, and this many, would.
_OVERLAPPING_SHARE = 0.2
_LEAST_OVERLAPS = 5


def read_columns(path: Path, sheet: Sheet, options: Options) -> Requests:
    return _Table(path, sheet, options).requests()


def _find_roles(path: Path, sheet: Sheet, options: Options) -> dict[str, int]:
    if len(options.request_columns) > sheet.width:
        raise InputError(
            f"{path}: --request-columns names {len(options.request_columns)} columns, and the rows have {sheet.width}."
        )
    if options.request_columns:
        return {name: position for position, name in enumerate(options.request_columns) if name != "-"}
    names = [words_of(title) for title in sheet.titles]
    roles: dict[str, int] = {}
    for role, patterns in _ROLES.items():
        for pattern in patterns:
            for position, name in enumerate(names):
                if name and re.fullmatch(pattern, name) and (role != "end" or _may_hold_times(sheet, position)):
                    roles.setdefault(role, position)
    if "latency" in roles and "end" in roles and "start" not in roles:
        return roles
    if "start" not in roles or not {"end", "latency"} & roles.keys():
        raise InputError(
            f"{path}: the start and end columns cannot be told; {sheet.description}. Name them in order, such as "
            "--request-columns -,start,end,tokens, with - to skip one. Name an id only if it is the request's own."
        )
    return roles


def _may_hold_times(sheet: Sheet, position: int) -> bool:
    """`completion` may be a model's answer, and `done` a flag."""
    cells = [row[position] for row in sheet.sample if row[position]]
    return not cells or any(re.fullmatch(r"[\d.,eE+-]+|.{0,20}\d:\d\d.{0,24}|\d{8}.\d{6}.*", cell) for cell in cells)


class _Table:
    """The cells of a table by role, and the warnings that reading them gives."""

    def __init__(self, path: Path, sheet: Sheet, options: Options) -> None:
        self._path = path
        self._sheet = sheet
        self._options = options
        self._notices: list[Notice] = []
        self._roles = _find_roles(path, sheet, options)
        others = [
            position
            for position, title in enumerate(sheet.titles)
            if position not in self._roles.values() and may_keep(words_of(title))
        ][:MOST_OWN_COLUMNS]
        read, self._skipped = sheet.read([*self._roles.values(), *others])
        texts = pl.DataFrame({str(position): cells for position, cells in read.items()})
        texts = texts.select(pl.all().str.strip_chars().replace("", None))
        if "id" in self._roles and len(texts) and re.fullmatch(_TOTALS, texts[str(self._roles["id"])][-1] or ""):
            texts = texts.head(-1)
            self._skipped += 1
        self._row_count = len(texts)
        self._cells = {role: texts[str(position)] for role, position in self._roles.items()}
        self._filled = {role: cells for role, cells in self._cells.items() if cells.count()}
        self._others = {sheet.titles[position]: texts[str(position)] for position in others}
        # The column whose clock and unit the other moments follow.
        self._lead = "start" if "start" in self._roles else "end"
        self._stamps = read_stamps(path, self._cells[self._lead], options, self._unit(self._lead))

    def requests(self) -> Requests:
        filled = self._filled
        columns = read_outcomes(self._path, filled, self._row_count, self._options)
        for role in ("success", "correct"):
            if role in filled:
                self._mention(role, read_flags(filled[role]), "Such a request does not count as a success.")
        start, end = self._edges(columns["completed"])
        columns |= {"start_ns": start, "end_ns": end}
        columns |= {role: filled[role] for role in ("id", "class") if role in filled}
        columns |= {role: self._count(role) for role in ("tokens", "attempt") if role in filled}
        if "deadline" in filled:
            columns["deadline_ns"] = self._deadline(start)
        if filled.keys() & {"first_token", "ttft"}:
            columns["time_to_first_token_ns"] = self._first_token(start, end)
        if "path" in filled:
            columns["fallback"] = self._fallback()
        own = {OWN + title: own_column(cells) for title, cells in self._others.items()}
        columns |= {name: values for name, values in own.items() if values is not None}
        notices = [*self._notices, *self._unread_outcome()]
        return Requests(self._sheet.format, self._stamps.clock, pl.DataFrame(columns), self._skipped, notices)

    def _title(self, role: str) -> str:
        return self._sheet.titles[self._roles[role]] or role

    def _unit(self, role: str) -> str | None:
        return unit_in(words_of(self._title(role)))

    def _mention(self, role: str, values: pl.Series, outcome: str) -> pl.Series:
        """Passes the values on, with a warning for the cells that gave none."""
        self._notices += unreadable_notices(self._path, self._title(role), self._cells[role], values, outcome)
        return values

    def _moment(self, role: str) -> pl.Series:
        stamps = read_stamps(self._path, self._cells[role], self._options, self._unit(role) or self._unit(self._lead))
        if stamps.clock != self._stamps.clock:
            raise InputError(
                f"{self._path}: the columns {self._title(self._lead)} and {self._title(role)} are on different "
                "clocks. Write both the same way."
            )
        return stamps.nanoseconds

    def _length(self, role: str) -> pl.Series:
        title = self._title(role)
        unit = self._unit(role) or self._options.duration_unit
        numbers = read_numbers(
            self._path, self._cells[role], title, self._options.decimal, _UNITS_IN_CELLS, self._sheet.writing
        )
        if not unit and not numbers.has_units:
            raise InputError(
                f"{self._path}: the column {title} has no unit. Rename it, as in {title}_ms, or give --duration-unit."
            )
        nanoseconds = numbers.scaled(TIME_UNITS[unit]) if unit else numbers.written * numbers.scales
        return nanoseconds.round().cast(pl.Int64, strict=False)

    def _count(self, role: str) -> pl.Series:
        cells = self._cells[role]
        numbers = read_numbers(
            self._path, cells, self._title(role), self._options.decimal, {"tokens": 1}, Writing.COUNT
        )
        counts = numbers.written.cast(pl.Int64, strict=False)
        # Clients write -1 where they have no count.
        return self._mention(role, counts, _TAKEN_AS_UNKNOWN).set((counts < 0).fill_null(False), None)

    def _edges(self, completed: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Starts and ends. A request that completed at a time that cannot be read gets no start, and is left out."""
        stamps = self._mention(self._lead, self._stamps.nanoseconds, "Such a request is left out.")
        role = "end" if self._lead == "start" and "end" in self._cells else "latency"
        values = self._mention(role, self._moment(role) if role == "end" else self._length(role), _LEFT_OUT)
        if role == "end":
            start, end = stamps, values
        elif self._lead == "end" or self._stamps_are_ends(stamps, values):
            start, end = stamps - values.fill_null(0), stamps.set(values.is_null(), None)
        else:
            start, end = stamps, stamps + values
        return start.set(unreadable(self._cells[role], values) & completed, None), end

    def _stamps_are_ends(self, stamps: pl.Series, latencies: pl.Series) -> bool:
        """A client that sends one request at a time often writes its row, and its stamp, once it has the reply."""
        if not re.fullmatch(_ANY_STAMP, words_of(self._title("start"))) or self._options.request_columns:
            return False
        steps = stamps.diff()
        overlaps_as_starts = (steps < latencies.shift()).sum()
        if (steps < latencies).any() or overlaps_as_starts < max(_LEAST_OVERLAPS, _OVERLAPPING_SHARE * len(stamps)):
            return False
        message = (
            f"{self._path.name}: {self._title('start')} is taken as each request's end, since the requests then "
            "follow one another. If it is the start, name it start."
        )
        self._notices.append(Notice("assumed_clock", message))
        return True

    def _deadline(self, start: pl.Series) -> pl.Series:
        # A deadline is a moment if it lies beyond any sensible length.
        is_moment = (
            self._cells["deadline"].str.contains(r":|^\d{10}").any()
            and self._stamps.clock != Clock.ARBITRARY
            and self._unit("deadline") != "ns"
        )
        values = self._moment("deadline") if is_moment else self._length("deadline")
        self._mention("deadline", values, _TAKEN_AS_UNKNOWN)
        return values - start if is_moment else values

    def _first_token(self, start: pl.Series, end: pl.Series) -> pl.Series:
        role = "ttft" if "ttft" in self._filled else "first_token"
        is_moment = role == "first_token" and self._first_tokens_are_moments(start)
        values = self._mention(role, self._moment(role) if is_moment else self._length(role), _TAKEN_AS_UNKNOWN)
        waits = values - start if is_moment else values
        # Clients write -1 where no token came.
        waits = waits.set((waits < 0).fill_null(False), None)
        latencies = end - start
        after_the_end = (waits > _MOST_WAIT_OVER_LATENCY * latencies) & (latencies > 0)
        if after_the_end.sum() > MOST * waits.count():
            raise InputError(
                f"{self._path}: most first tokens come after their request's end. Put each column's unit in its "
                "name, as in ttft_ms for a length or first_token_s for a moment."
            )
        return waits

    def _first_tokens_are_moments(self, start: pl.Series) -> bool:
        """Dates are moments, and so are counts that are seldom less than their row's start."""
        cells, unit = self._cells["first_token"], self._unit("first_token")
        starts = start / TIME_UNITS[unit] if unit else as_floats(self._cells[self._lead])
        return bool(cells.str.contains(":").any() or (as_floats(cells) >= starts).sum() > MOST * cells.count())

    def _fallback(self) -> pl.Series:
        named = self._cells["path"].str.contains("(?i)cpu|fallback|backup|degraded").fill_null(False)
        is_flag = words_of(self._sheet.titles[self._roles["path"]]) in ("fallback", "")
        return named | read_flags(self._cells["path"]).fill_null(False) if is_flag else named

    def _unread_outcome(self) -> Iterator[Notice]:
        unread = [title for title in self._sheet.titles if re.search(_ABOUT_OUTCOME, words_of(title))]
        if unread and not {"status", "success", "error"} & self._roles.keys():
            yield Notice(
                "outcome_unread",
                f"{self._path.name}: the column {unread[0]} was not read, so every request that ended counts as "
                "completed. If it tells the outcome, name it status, success or error.",
            )
