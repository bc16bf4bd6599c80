"""Reads a log of requests: a table in CSV or JSON Lines, or a benchmark tool's own export."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.read.requests.benchmarks import benchmark_requests
from tracekit.read.tabular.cells import by_distinct, read_numbers
from tracekit.read.tabular.sheet import Sheet, is_json, json_records, open_sheet, read_log, records_sheet, words_of
from tracekit.read.tabular.stamps import TIME_UNITS, read_stamps, unit_in
from tracekit.schema.notices import Notice
from tracekit.trace.logs import Clock, RequestLog

_UNIT = r"( (s|sec|secs|seconds|ms|us|ns|utc|unix|epoch))*"
_WHEN = rf"( (time|time ?stamp|ts|at))?{_UNIT}"
_ROLES = {
    "id": r"(x )?(request|req|trace)? ?id|request",
    "start": (
        rf"(request |t )?(start|started|begin|arrival|arrived|sent|send|submit|"
        rf"submitted){_WHEN}|time ?stamp{_UNIT}"
    ),
    "end": rf"(request |t )?(end|ended|finish|finished|done|completion|completed at){_WHEN}",
    "latency": rf"(latency|duration|elapsed|e 2e( latency)?){_UNIT}",
    "status": r"((http|grpc|response|request|final) )?(status( code)?|code)|outcome|result",
    "success": r"(is |was )?(success(ful)?|ok|succeeded)",
    "error": r"(is |has )?(error|err|failed|failure|exception)( (message|msg|code|type|reason))?",
    "correct": r"(is )?correct|valid",
    "class": r"(request |traffic )?class|tenant( id)?",
    "tokens": r"((output|completion|generated|num|n) )*tokens",
    "deadline": rf"(deadline|slo){_UNIT}",
    "attempt": r"attempt( number)?|try",
    "path": r"path|route|backend|fallback",
    "first_token": rf"first token{_WHEN}",
    "ttft": rf"(ttft|time to first token){_UNIT}",
}
_GOOD = r"ok|success(ful)?|succeeded|complete(d)?|done|finished|pass(ed)?|true|yes|late|correct|2\d\d( .*)?"
_WRONG = r"incorrect|wrong|mismatch|invalid"
_BAD = (
    r".*(error|fail|time ?d?[ _]?out|cancel|reject|drop|abort|shed|oom|unavailable|exceeded|exhausted|lost).*|"
    r"false|no|[345]\d\d( .*)?"
)
_ABOUT_OUTCOME = r"\b(status|errors?|fail\w*|success\w*|exceptions?|ok|timed out|cancell?ed)\b"
_TRUE = r"(?i)true|yes|y|1(\.0)?|t"
_TOTALS = r"(?i)(grand )?(totals?|sum|average|mean):?"
_OPTIONAL: dict[str, Any] = {
    "class": pl.String,
    "tokens": pl.Int64,
    "deadline_ns": pl.Int64,
    "time_to_first_token_ns": pl.Int64,
    "inter_token_ns": pl.List(pl.Int64),
}


def read_request_log(path: Path, options: Options) -> RequestLog:
    text = read_log(path)
    if not is_json(text):
        return _from_sheet(path, open_sheet(path, text), options)
    records, skipped = json_records(path, text)
    if found := benchmark_requests(path, records):
        return _finish(path, *found, skipped)
    return _from_sheet(path, records_sheet(path, records, skipped), options)


def _is_jmeter(names: list[str]) -> bool:
    """Its `Latency` is the time to the first byte, and `elapsed` the whole, in milliseconds."""
    return {"elapsed", "response code", "thread name"} <= set(names)


def _roles(path: Path, sheet: Sheet, names: list[str], options: Options) -> dict[str, int]:
    roles: dict[str, int] = {}
    if options.request_columns:
        if len(options.request_columns) > sheet.width:
            raise InputError(
                f"{path}: --request-columns names {len(options.request_columns)} columns, and the "
                f"rows have {sheet.width}."
            )
        return {name: column for column, name in enumerate(options.request_columns) if name != "-"}
    for role, pattern in _ROLES.items():
        # A name that spells its role out beats a general one, such as `timestamp`.
        best = {"tokens": "output|completion|generated", "latency": "elapsed" if _is_jmeter(names) else role}.get(
            role, role
        )
        fitting = sorted(
            (not re.search(best, name), column)
            for column, name in enumerate(names)
            if name and re.fullmatch(pattern, name)
        )
        if fitting:
            roles[role] = fitting[0][1]
    if "start" not in roles or not {"end", "latency"} & set(roles):
        shown = (
            f"its columns are {', '.join(sheet.header[:12])}"
            if sheet.header
            else f"it has no header, and begins {', '.join(sheet.sample[0][:8])}"
        )
        raise InputError(
            f"{path}: the start and end columns cannot be told; {shown}. Name them in order, such as "
            "--request-columns -,start,end,tokens, with - to skip one. Name an id only if it is the request's own."
        )
    return roles


def _from_sheet(path: Path, sheet: Sheet, options: Options) -> RequestLog:
    names = [words_of(name) for name in sheet.header or [""] * sheet.width]
    roles = _roles(path, sheet, names, options)
    read, skipped = sheet.read(list(roles.values()))
    cells = {role: read[column].str.strip_chars().replace("", None) for role, column in roles.items()}
    present = {role for role, values in cells.items() if values.count()}
    start = read_stamps(path, cells["start"], options, unit_in(names[roles["start"]]))

    def moment(role: str) -> pl.Series:
        stamps = read_stamps(path, cells[role], options, unit_in(names[roles[role]]) or unit_in(names[roles["start"]]))
        if stamps.clock != start.clock:
            raise InputError(f"{path}: the columns start and {role} are on different clocks. Write both the same way.")
        return stamps.nanoseconds

    def length(role: str) -> pl.Series:
        unit = unit_in(names[roles[role]]) or options.duration_unit or ("ms" if _is_jmeter(names) else None)
        values, has_units = read_numbers(path, cells[role], role, options.decimal, TIME_UNITS)
        if not has_units and not unit:
            raise InputError(
                f"{path}: the column {role} has no unit. Rename it, as in {role}_ms, or give --duration-unit."
            )
        return (values * (1 if has_units else TIME_UNITS[unit or "s"])).round().cast(pl.Int64, strict=False)

    def until_first_token() -> pl.Series:
        # A first token before its request's start was a length all along.
        unit = unit_in(names[roles["first_token"]])
        begins = start.nanoseconds / TIME_UNITS[unit] if unit else _as_floats(cells["start"])
        is_moment = _mostly_after(cells["first_token"], begins)
        return moment("first_token") - start.nanoseconds if is_moment else length("first_token")

    columns = {
        "start_ns": start.nanoseconds,
        "end_ns": moment("end") if "end" in cells else start.nanoseconds + length("latency"),
    }
    columns |= {role: cells[role] for role in ("id", "class") if role in present}
    columns |= {
        role: read_numbers(path, cells[role], role, ".", {})[0].cast(pl.Int64, strict=False)
        for role in ("tokens", "attempt")
        if role in present
    }
    if "deadline" in present:
        # A deadline is a moment if it lies beyond any sensible length.
        absolute = (
            cells["deadline"].str.contains(r":|^\d{10}").any()
            and start.clock != Clock.ARBITRARY
            and unit_in(names[roles["deadline"]]) != "ns"
        )
        columns["deadline_ns"] = moment("deadline") - start.nanoseconds if absolute else length("deadline")
    if present & {"first_token", "ttft"}:
        waits = length("ttft") if "ttft" in present else until_first_token()
        columns["time_to_first_token_ns"] = _checked_waits(path, waits, columns["end_ns"] - start.nanoseconds)
    if "path" in present:
        flag = f"^({_TRUE})$|" * (names[roles["path"]] in ("fallback", ""))
        columns["fallback"] = cells["path"].str.contains(f"{flag}(?i)cpu|fallback|backup|degraded").fill_null(False)
    frame = pl.DataFrame(columns | _outcomes(path, cells, present, options))
    if "id" in present and re.fullmatch(_TOTALS, frame["id"][-1] or ""):
        frame, skipped = frame.head(-1), skipped + 1
    log = _finish(path, sheet.format, start.clock, frame, skipped)
    unread = [title for title, name in zip(sheet.header or [], names, strict=False) if re.search(_ABOUT_OUTCOME, name)]
    if unread and not {"status", "success", "error"} & set(roles):
        message = (
            f"{path.name}: the column {unread[0]} was not read, so every request that ended counts as completed. "
            "If it tells the outcome, name it status, success or error."
        )
        return replace(log, notices=(Notice("outcome_unread", message),))
    return log


def _as_floats(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".").cast(pl.Float64, strict=False)


def _mostly_after(cells: pl.Series, starts: pl.Series) -> bool:
    """Dates are moments, and so are counts that are seldom less than their row's start."""
    return bool(cells.str.contains(":").any() or 2 * (_as_floats(cells) >= starts).sum() > cells.count())


def _checked_waits(path: Path, waits: pl.Series, latencies: pl.Series) -> pl.Series:
    """Clients write -1 where no token came. Twice the latency leaves room for rounded stamps."""
    waits = waits.set((waits < 0).fill_null(False), None)
    if 2 * ((waits > 2 * latencies) & (latencies > 0)).sum() > waits.count():
        raise InputError(
            f"{path}: most first tokens come after their request's end. Put each column's unit in its name, as in "
            "ttft_ms for a length or first_token_s for a moment."
        )
    return waits


def _outcomes(path: Path, cells: dict[str, pl.Series], present: set[str], options: Options) -> dict[str, pl.Series]:
    def classify(status: str) -> str:
        if re.fullmatch(_WRONG, status, re.I):
            return "wrong"
        if options.ok_status:
            return "good" if status in options.ok_status else "bad"
        for name, pattern in (("good", _GOOD), ("bad", _BAD)):
            if re.fullmatch(pattern, status, re.I):
                return name
        raise InputError(
            f"{path}: the status {status!r} could be a success or a failure. Name the successful ones with --ok-status."
        )

    status = pl.repeat("good", len(cells["start"]), eager=True)
    if "status" in present:
        status = by_distinct(cells["status"], classify, pl.String).fill_null("bad")
    completed, correct = status != "bad", status == "good"
    if "success" in present:
        completed &= cells["success"].str.contains(f"^({_TRUE})$").fill_null(False)
    if "error" in present:
        completed &= cells["error"].str.contains("(?i)^(false|no|none|null|nan|n/?a|0(\\.0)?|-)$").fill_null(True)
    if "correct" in present:
        correct &= cells["correct"].str.contains(f"^({_TRUE})$").fill_null(False)
    return {"completed": completed, "correct": correct}


def _finish(path: Path, format: str, clock: Clock, frame: pl.DataFrame, skipped: int) -> RequestLog:
    defaults = {name: pl.lit(None, kind) for name, kind in _OPTIONAL.items()}
    defaults |= {"id": pl.int_range(pl.len()).cast(pl.String), "fallback": pl.lit(False), "correct": pl.lit(True)}
    read, has_ids = len(frame), "id" in frame.columns
    frame = frame.with_columns(**{name: value for name, value in defaults.items() if name not in frame.columns})
    frame = frame.filter(pl.col("end_ns").fill_null(pl.col("start_ns")) >= pl.col("start_ns")).sort(
        "start_ns", maintain_order=True
    )
    if 2 * len(frame) <= read or frame.is_empty():
        raise InputError(
            f"{path}: most rows have no start, or end before they start. Check the columns, or name them "
            "with --request-columns."
        )
    skipped += read - len(frame)
    # A request that never ended was offered, and not completed.
    frame = frame.with_columns(
        pl.col("id").fill_null(pl.format("row {}", pl.int_range(pl.len()))),
        completed=pl.col("completed") & pl.col("end_ns").is_not_null(),
        end_ns=pl.col("end_ns").fill_null(pl.col("start_ns")),
        retried=pl.lit(False),
    )
    if "attempt" in frame.columns:
        frame = _fold_attempts(frame)
    frame = frame.with_columns(correct=pl.col("correct") & pl.col("completed"))
    return RequestLog(
        str(path),
        format,
        clock,
        frame.select("id", "start_ns", "end_ns", "completed", "correct", "retried", "fallback", *_OPTIONAL),
        skipped,
        has_ids,
    )


def _fold_attempts(frame: pl.DataFrame) -> pl.DataFrame:
    """A request runs from its first attempt's start, and its last attempt decides its outcome."""
    first = pl.col("attempt").min()
    folded = frame.with_columns(
        retried=pl.col("attempt") > first.clip(upper_bound=1),
        turn=(pl.col("attempt") <= pl.col("attempt").shift().over("id")).fill_null(True),
    )
    folded = folded.with_columns(pl.col("turn").cum_sum().over("id"))
    return folded.group_by("id", "turn", maintain_order=True).agg(
        pl.col("start_ns", "deadline_ns").first(),
        pl.col("retried").any(),
        pl.col("time_to_first_token_ns").last() + pl.col("start_ns").last() - pl.col("start_ns").first(),
        pl.exclude("start_ns", "deadline_ns", "retried", "time_to_first_token_ns").last(),
    )
