"""The aligned tables as a trace in Chrome's JSON format, which Perfetto opens."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from tracekit.core.intervals import Intervals, pack
from tracekit.schema.vocabulary import Term
from tracekit.trace.kernel_names import short_name

OPENING = '{"displayTimeUnit":"ns","traceEvents":[\n'
_ROWS_AT_ONCE = 200_000
_LONGEST_NAME = 200
# Perfetto takes a thread whose id is its process's for that process's main thread.
_FIRST_TRACK = 1000


def write_perfetto(tables: Mapping[str, pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(OPENING)
        for frame in _Events(tables).frames():
            for part in frame.iter_slices(_ROWS_AT_ONCE):
                file.write(part.write_json()[1:-1] + ",\n")
        file.write(json.dumps({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Power"}}) + "]}\n")


def _microseconds(nanoseconds: pl.Expr) -> pl.Expr:
    # Perfetto cuts off what is below a nanosecond, so a float just under the true value would lose one.
    return (nanoseconds + 0.25) / 1000


def _packed(frame: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Adds a `row` in which nothing overlaps, since Perfetto drops slices that overlap without nesting."""
    frame = frame.sort("start_ns", maintain_order=True)
    parts = frame.partition_by(by) if by else [frame]
    return pl.concat(
        part.with_columns(row=pack(Intervals(part["start_ns"].to_numpy(), part["end_ns"].to_numpy())))
        for part in parts or [frame]
    )


def _numbered(track: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("row") > 0).then(pl.format("{} ({})", track, pl.col("row") + 1)).otherwise(track)


def _arrows(slices: pl.DataFrame, end: str) -> list[pl.DataFrame]:
    """Perfetto counts it as an error when a slice has an arrow's id and is neither of its ends."""
    return [slices.filter(end), slices.filter(~pl.col(end)).drop(end, "bind_id")]


class _Events:
    """Perfetto's processes and threads serve as groups and tracks, numbered in the order in which they appear."""

    def __init__(self, tables: Mapping[str, pl.DataFrame]) -> None:
        self._tables = tables
        self._groups: dict[str, int] = {"Power": 1}
        self._tracks: dict[tuple[str, str], int] = {}

    def frames(self) -> Iterator[pl.DataFrame]:
        yield from self._requests()
        yield from self._devices()
        yield from self._host()
        power = self._tables["power"].filter(pl.col("time_ns") >= 0, pl.col("watts").is_not_null())
        yield power.select(
            ph=pl.lit("C"), pid=1, name="sensor", ts=_microseconds(pl.col("time_ns")), args=pl.struct("watts")
        )
        names = [("process_name", pid, 0, group) for group, pid in self._groups.items()]
        names += [("thread_name", self._groups[group], tid, track) for (group, track), tid in self._tracks.items()]
        named = pl.DataFrame(names, ["name", "pid", "tid", "text"], orient="row")
        yield named.select("name", "pid", "tid", ph=pl.lit("M"), args=pl.struct(name="text"))

    def _slices(
        self, frame: pl.DataFrame, category: str, group: pl.Expr, track: pl.Expr, **fields: pl.Expr
    ) -> pl.DataFrame:
        # Perfetto drops whatever starts before zero, as a logged request can.
        frame = frame.filter(pl.col("end_ns") >= 0).with_columns(pl.col("start_ns").clip(0), group=group, track=track)
        places = [
            (
                group,
                track,
                self._groups.setdefault(group, len(self._groups) + 1),
                self._tracks.setdefault((group, track), _FIRST_TRACK + len(self._tracks)),
            )
            for group, track in frame.select("group", "track").unique(maintain_order=True).iter_rows()
        ]
        schema = {"group": pl.String, "track": pl.String, "group_id": pl.Int64, "track_id": pl.Int64}
        placed = frame.join(pl.DataFrame(places, schema, orient="row"), on=["group", "track"], maintain_order="left")
        times = {"ts": _microseconds(pl.col("start_ns")), "dur": _microseconds(pl.col("end_ns") - pl.col("start_ns"))}
        return placed.select(ph=pl.lit("X"), cat=pl.lit(category), pid="group_id", tid="track_id", **times, **fields)

    def _requests(self) -> Iterator[pl.DataFrame]:
        requests = _packed(self._tables["requests"].with_columns(end_ns=pl.col("start_ns") + pl.col("latency_ns")))
        terms = pl.struct("truncated", *(f"{term}_ns" for term in Term.labels()))
        label = pl.format("request {}", "id")
        yield self._slices(
            requests, "request", pl.lit("Requests"), _numbered(pl.lit("requests")), name=label, args=terms
        )
        owners = _packed(self._tables["owners"])
        group, track = pl.lit("Terms"), _numbered(pl.lit("terms"))
        yield self._slices(
            owners, "owner", group, track, name=pl.col("name").fill_null("step"), args=pl.struct("owner")
        )
        segments = self._tables["segments"].join(owners.select("owner", "row"), on="owner", maintain_order="left")
        yield self._slices(
            segments, "term", group, track, name=pl.col("term"), args=pl.struct(detail=_short(segments["detail"]))
        )

    def _devices(self) -> Iterator[pl.DataFrame]:
        group = pl.format("GPU {}", "device")
        operations = _packed(self._tables["operations"], "device", "pid", "stream")
        launched = self._tables["calls"].select("call", launched_ns="start_ns")
        operations = operations.join(launched, on="call", how="left", maintain_order="left")
        slices = self._slices(
            operations,
            "operation",
            group,
            _numbered(pl.format("stream {} of {}", pl.col("stream").fill_null(0), "pid")),
            name=_short(operations["name"]),
            args=pl.struct(
                "operation",
                "kind",
                pl.col("owner").fill_null(-1),
                pl.col("bytes").fill_null(0),
                pl.col("kernel_class").cast(pl.String).fill_null(""),
                "range_path",
            ),
            bind_id=pl.col("call").fill_null(-1) + 1,
            flow_in=(pl.col("launched_ns") < pl.col("start_ns")).fill_null(False),
        )
        yield from _arrows(slices, "flow_in")
        yield self._slices(self._tables["causes"], "cause", group, pl.col("state"), name=pl.col("cause"))

    def _host(self) -> Iterator[pl.DataFrame]:
        group = pl.format("Process {}", "pid")
        name = pl.col("name").cast(pl.String).fill_null("")
        calls = self._tables["calls"]
        ranges = (
            self._tables["ranges"].drop_nulls("end_ns").with_columns(pl.col("domain").cast(pl.String).fill_null("NVTX"))
        )
        track = pl.format("{} {}", "tid", "domain")
        yield self._slices(ranges.filter("pushed"), "range", group, track, name=name)
        loose = _packed(ranges.filter(~pl.col("pushed")), "pid", "tid", "domain")
        yield self._slices(loose, "range", group, _numbered(track + " start/end"), name=name)
        launches = pl.col("call").is_in(self._tables["operations"]["call"].drop_nulls().implode())
        track = pl.format("{} CUDA", "tid")
        slices = self._slices(calls, "call", group, track, name=name, bind_id=pl.col("call") + 1, flow_out=launches)
        yield from _arrows(slices, "flow_out")
        waits = _packed(self._tables["os_calls"], "pid", "tid")
        yield self._slices(waits, "os_call", group, _numbered(pl.format("{} OS", "tid")), name=name)


def _short(names: pl.Series) -> pl.Expr:
    short = {name: short_name(name, _LONGEST_NAME) for name in names.unique().drop_nulls()}
    return pl.col(names.name).cast(pl.String).replace(short)
