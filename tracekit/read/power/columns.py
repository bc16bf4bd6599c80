"""Power logs that are tables: nvidia-smi's and amd-smi's queries, Grafana's exports, and what scripts write."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.units import significant
from tracekit.options.options import Options
from tracekit.read.power.layout import Channel, Column, Layout, find_layout
from tracekit.read.power.readings import ROW_LEFT_OUT, Readings
from tracekit.read.power.sensors import SensorIds, stated_fact
from tracekit.read.power.titles import JOULES, WATTS, Place, Title, read_title
from tracekit.read.tabular.cells import Numbers, by_distinct, read_numbers, unreadable_notices
from tracekit.read.tabular.sheet import Sheet, words_of
from tracekit.read.tabular.stamps import Stamps, as_floats, read_stamps, unit_in
from tracekit.schema.notices import Notice
from tracekit.trace.logs import MOST_GPU_WATTS

# No GPU on a card idles at fewer milliwatts.
_LEAST_MILLIWATTS = 5000
# The largest Jetson is rated at 130 W.
_MOST_JETSON_WATTS = 200
# The unit is judged by this quantile, which a few wild readings do not move.
_HIGH_QUANTILE = 0.9
# Sensors that are read a moment apart add up to their total only roughly.
_TOTAL_TOLERANCE = 0.05
_MOST_UNREAD_NAMED = 4


def read_columns(path: Path, sheet: Sheet, options: Options, wanted: Collection[str]) -> Readings:
    """`wanted` are the boundaries that the user named for this log."""
    return _Table(path, sheet, find_layout(path, sheet, options, wanted), options).readings()


class _Table:
    """The cells of a table's chosen columns, and the warnings that reading them gives."""

    def __init__(self, path: Path, sheet: Sheet, layout: Layout, options: Options) -> None:
        self._path = path
        self._sheet = sheet
        self._layout = layout
        self._options = options
        self._notices: list[Notice] = []
        columns = [column for channel in layout.channels for column in channel] + [layout.total]
        positions = [*layout.roles.values(), *(column.position for column in columns if column)]
        self._cells, self._skipped = sheet.read([*positions, *layout.reasons.values()])

    def readings(self) -> Readings:
        channels = self._layout.channels
        stamps = self._stamps()
        frames = [self._rows_of(channel) for channel in channels]
        self._notices += self._compare_with_total(frames)
        self._notices += self._mention_unread()
        if stamps:
            frames = [frame.with_columns(time_ns=stamps.nanoseconds) for frame in frames]
        ids = SensorIds(self._sheet, self._layout, self._cells, bool(self._options.columns))
        rows = pl.concat([ids.identified(*pair) for pair in zip(channels, frames, strict=True)], how="diagonal")
        if stamps and any(channel.main.title.labels for channel in channels):
            # MIG slices repeat their board's readings, and a series ends when a label such as the pod changes.
            rows = rows.filter(pl.any_horizontal(pl.col("^watts|counter_j$").is_not_null()))
            rows = rows.unique(["sensor", "time_ns"], keep="first", maintain_order=True).sort("sensor", "time_ns")
        is_smi = any(words_of(title).startswith("power draw") for title in self._sheet.titles)
        format = "nvidia-smi" if is_smi else self._sheet.format
        return Readings(format, rows, stamps.clock if stamps else None, self._skipped, self._notices)

    def _role(self, role: str) -> pl.Series | None:
        return self._cells.get(self._layout.roles.get(role, -1))

    def _stamps(self) -> Stamps | None:
        date, cells = self._role("date"), self._role("time")
        if date is not None and cells is not None and cells.str.contains(r"^\s*\d\d?:").any():
            cells = date.str.strip_chars() + " " + cells.str.strip_chars()
        cells = date if cells is None else cells
        if cells is None:
            return None
        roles = self._layout.roles
        title = self._sheet.titles[roles["time" if "time" in roles else "date"]] or "time"
        stamps = read_stamps(self._path, cells, self._options, unit_in(words_of(title)))
        self._notices += unreadable_notices(self._path, title, cells, stamps.nanoseconds, ROW_LEFT_OUT)
        return stamps

    def _rows_of(self, channel: Channel) -> pl.DataFrame:
        columns = {}
        if channel.power:
            columns["watts"] = self._watts(channel.power)
        if channel.counter:
            columns["counter_j"] = self._joules(channel.counter, is_only_source=channel.power is None)
        if (wrap := self._role("wrap_uj")) is not None:
            columns["wrap_j"] = self._numbers(wrap, "counter's range") * JOULES["uj"]
        title = channel.main.title
        # Beside several channels, a temperature or a clock belongs to no one of them.
        if title.place in (Place.GPU, Place.UNKNOWN) and not title.number:
            columns |= self._gpu_columns()
        several = sum(other.main.title.place is title.place for other in self._layout.channels) > 1
        return pl.DataFrame(columns).with_columns(
            boundary=pl.lit(title.place.boundary),
            reading=pl.lit("plain" if title.number and not title.labels else title.reading),
            is_sum=pl.lit((title.is_total and not several) or self._options.power_unit == "W"),
        )

    def _gpu_columns(self) -> dict[str, pl.Series]:
        columns = {}
        for role in self._layout.roles:
            cells = self._cells[self._layout.roles[role]]
            if role in ("name", "uuid", "bus_id"):
                columns[role] = by_distinct(cells, stated_fact, pl.String)
            elif role in ("temperature_c", "clock_mhz"):
                columns[role] = self._numbers(cells, role.partition("_")[0])
            elif role == "limit_w":
                columns[role] = self._limit(cells, self._sheet.titles[self._layout.roles[role]])
            elif role == "throttle":
                columns[role] = by_distinct(cells, _bits, pl.Int64)
        if self._layout.reasons and "throttle" not in columns:
            flags = [
                (self._cells[position].str.strip_chars() == "Active").cast(pl.Int64) * bit
                for bit, position in self._layout.reasons.items()
            ]
            columns["throttle"] = sum(flags[1:], flags[0])
        return columns

    def _read(self, cells: pl.Series, what: str, units: Mapping[str, float] | None = None) -> Numbers:
        return read_numbers(self._path, cells, what, self._options.decimal, units, self._sheet.writing)

    def _numbers(self, cells: pl.Series, what: str) -> pl.Series:
        return self._read(cells, what).written

    def _limit(self, cells: pl.Series, title: str) -> pl.Series:
        numbers = self._read(cells, "power limit", WATTS)
        # NVML gives its cap in milliwatts.
        guess = WATTS["mw" if (numbers.written.quantile(0.5) or 0) > _LEAST_MILLIWATTS else "w"]
        return numbers.scaled(next((WATTS[word] for word in words_of(title).split() if word in WATTS), guess))

    def _watts(self, column: Column) -> pl.Series:
        cells, title = self._cells[column.position], column.title
        numbers = self._read(cells, "power", WATTS)
        self._notices += unreadable_notices(self._path, title.text, cells, numbers.written, ROW_LEFT_OUT)
        named = WATTS.get((self._options.power_unit or "").lower(), title.scale)
        return numbers.scaled(named or (1 if numbers.has_units else self._likely_scale(title)))

    def _likely_scale(self, title: Title) -> float:
        """The scale of readings with no unit. Such columns of one place share it, so an idle GPU follows a busy one."""
        alike = [
            self._numbers(self._cells[channel.power.position], "power")
            for channel in self._layout.channels
            if channel.power and channel.power.title.place is title.place and channel.power.title.scale is None
        ]
        values = pl.concat(alike) if alike else pl.Series([0.0])
        high = float(values.quantile(_HIGH_QUANTILE, "lower") or 0)
        is_jetson_rail = re.search(r"\b(vdd|vin|pom)\b", words_of(title.text)) is not None
        if high <= (_MOST_JETSON_WATTS if is_jetson_rail else MOST_GPU_WATTS):
            self._notices += self._doubt_watts(title)
            return 1
        one_chip = is_jetson_rail or (title.place in (Place.GPU, Place.CPU, Place.MEMORY) and not title.is_total)
        like_nvml = title.place is not Place.SYSTEM and (values.quantile(0.5) or 0) >= _LEAST_MILLIWATTS
        if not one_chip and (not like_nvml or title.is_total):
            raise InputError(
                f"{self._path}: readings such as {high:g} could be watts or milliwatts. Say which with "
                "--power-unit W or mW."
            )
        unit = "milliwatts" if high * WATTS["mw"] <= MOST_GPU_WATTS else "microwatts"
        message = (
            f"{self._path.name} gives no unit, and readings such as {high:g} are taken as {unit}. "
            "Override with --power-unit."
        )
        self._notices.append(Notice("assumed_unit", message))
        return WATTS[unit]

    def _doubt_watts(self, title: Title) -> Iterator[Notice]:
        """A column that could be watts may well be milliwatts, if a GPU's or a CPU's beside it must be."""
        for position, text in enumerate(self._sheet.titles):
            other = read_title(text)
            if other is None or other.scale or other.is_energy or other.is_total:
                continue
            if other.place in (Place.GPU, Place.CPU):
                values = as_floats(pl.Series([row[position] for row in self._sheet.sample], dtype=pl.String))
                if (values.quantile(0.5) or 0) > MOST_GPU_WATTS:
                    yield Notice(
                        "assumed_unit",
                        f"{self._path.name}: {title.text} is taken as watts, though {text} can only be milliwatts. "
                        "If both are, give --power-unit mW.",
                    )
                    return

    def _joules(self, column: Column, is_only_source: bool) -> pl.Series:
        cells, title = self._cells[column.position], column.title
        numbers = self._read(cells, "energy", JOULES)
        if is_only_source:
            self._notices += unreadable_notices(self._path, title.text, cells, numbers.written, ROW_LEFT_OUT)
            if not (title.scale or numbers.has_units or "total energy consumption" in words_of(title.text)):
                raise InputError(
                    f"{self._path}: there is no power column, and the column {title.text} has no unit. If it is an "
                    "energy counter, put its unit in its name, as in energy_j, energy_mj or energy_uj."
                )
        # NVML gives its counter in millijoules.
        return numbers.scaled(title.scale or JOULES["mj"])

    def _compare_with_total(self, frames: list[pl.DataFrame]) -> Iterator[Notice]:
        total = self._layout.total
        if total is None:
            return
        numbers = self._read(self._cells[total.position], "power", WATTS)
        parts = sum((frame["watts"] for frame in frames[1:]), frames[0]["watts"])
        scale = WATTS.get((self._options.power_unit or "").lower(), total.title.scale)
        both = pl.DataFrame({"stated": numbers.scaled(scale or 1), "added": parts}).drop_nulls()
        if both.is_empty() or not (scale or numbers.has_units):
            return
        stated, added = both.mean().row(0)
        if abs(stated - added) > _TOTAL_TOLERANCE * max(stated, added):
            yield Notice(
                "totals_disagree",
                f"{self._path.name}: its sensors add up to a mean of {significant(added)} W, but its column "
                f"{total.title.text} says {significant(stated)} W. The sensors are used; to read that column "
                "instead, name it with --columns.",
            )

    def _mention_unread(self) -> Iterator[Notice]:
        if not self._layout.unread or self._options.boundary:
            return
        read = self._layout.channels[0].main.title
        boundaries = {title.place.boundary for title in self._layout.unread}
        remedies = [f"--boundary {boundary} reads the {boundary}'s instead" for boundary in sorted(boundaries)]
        if read.place is Place.GPU and "host" in boundaries:
            remedies[0] = "--boundary gpu --boundary host adds the host's"
        names = ", ".join(
            dict.fromkeys(title.text.partition("{")[0] for title in self._layout.unread[:_MOST_UNREAD_NAMED])
        )
        yield Notice(
            "sensor_guessed",
            f"{self._path.name}: {read.text.partition('{')[0]} is read, and not {names}. {'; '.join(remedies)}.",
        )


def _bits(text: str) -> int | None:
    return int(text, 0) & (2**63 - 1) if re.fullmatch(r"0x[\da-fA-F]+|0|[1-9]\d{0,19}", text) else None
