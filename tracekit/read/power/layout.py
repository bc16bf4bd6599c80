"""Decides which columns of a table are its readings, and what its other columns hold."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.read.power.titles import Place, Title, mentions_gpu, read_title
from tracekit.read.tabular.sheet import Sheet, words_of
from tracekit.read.tabular.stamps import as_floats
from tracekit.trace.logs import THROTTLE_REASONS

_TIME_WORDS = r"s|sec|secs|seconds|ms|us|ns|utc|iso|unix|epoch|local|stamp"
_PLAIN_TIME = rf"(time|t|ts|elapsed|iso)( ({_TIME_WORDS}))*|seconds"
# Of several names that fit a role, the one that fits the earliest pattern wins.
_ROLES = (
    ("throttle", r"(clocks )?(event|throttle) reasons?( active)?|throttle"),
    ("limit_w", r"enforced power limit.*"),
    ("limit_w", r"(gpu )?power (limit|cap)( .*)?|limit|max graphics package power w"),
    ("wrap_uj", r"max energy range uj"),
    ("time", r"(unix |epoch |utc )?(time ?stamp|date ?time|ts|epoch|unix)( .*)?|time of day.*"),
    ("time", _PLAIN_TIME),
    ("time", rf".* (time|t|ts|elapsed|timestamp)( ({_TIME_WORDS}))*"),
    ("date", r"date"),
    ("uuid", r"(gpu )?uuid"),
    ("bus_id", r"(gpu |pci )?bus id"),
    ("sensor", r"(gpu|card)( ?(id|index|idx))?"),
    ("sensor", r"(device|dev)( ?(id|index|idx))?"),
    ("sensor", r"(rapl )?(domain|zone)( name)?|sensor( name| id)?|component|socket|package"),
    ("sensor", r"index|idx|id"),
    ("sensor", r"(local )?rank"),
    ("host", r"(host|node|machine)( ?name)?"),
    ("name", r"(gpu |device |model )?name|card series"),
    ("temperature_c", r"(gpu )?temp(erature)?( gpu)?( c| celsius)?|temperature sensor (edge|junction) c|hotspot.*"),
    ("clock_mhz", r"(gpu )?clock( mhz)?|(clocks? )?(current )?(sm|graphics|gr|gfx)( clock| clk)?( mhz)?"),
)
_NAMED_BY_FLAG = {"gpu": "sensor", "temperature": "temperature_c", "clock": "clock_mhz", "limit": "limit_w"}
_GPU_ONLY_ROLES = {"uuid", "bus_id", "throttle", "clock_mhz"}
# Where a table has columns for several boundaries, the first of these is read.
_PREFERENCE = ("gpu", "unknown", "system", "module", "host")
_READING_ORDER = ("instant", "draw", "plain", "average")
_SHOWN_RIVALS = 6
# A time since 1970 is larger than this in any unit.
_LEAST_EPOCH = 1e9
# Stamps go back only where runs were joined. Lengths fall from about every second row to the next.
_MOST_FALLING_SHARE = 0.1


class Column(NamedTuple):
    position: int
    title: Title


class Channel(NamedTuple):
    """The columns of one sensor, or of all that the rows take turns at. At least one of the two is there."""

    power: Column | None
    counter: Column | None

    @property
    def main(self) -> Column:
        column = self.power or self.counter
        assert column
        return column


class Layout(NamedTuple):
    """`roles` and `reasons` give positions, by role and by throttle bit.

    `total` is the file's own sum of the channels. `unread` are the readings of other boundaries.
    """

    roles: dict[str, int]
    reasons: dict[int, int]
    channels: list[Channel]
    total: Column | None = None
    unread: tuple[Title, ...] = ()


def find_layout(path: Path, sheet: Sheet, options: Options, wanted: Collection[str]) -> Layout:
    """`wanted` are the boundaries that the user named for this log."""
    if options.columns:
        return _as_flagged(path, sheet, options)
    layout = _from_header(path, sheet, wanted) if sheet.header else _from_cells(sheet)
    if layout is None:
        raise InputError(
            f"{path}: no power column can be told; {sheet.description}. If one holds power, name them in order, "
            "such as --columns time,gpu,power, with - to skip one. If none does, log power.draw."
        )
    return layout


def _plain_title(text: str, place: Place) -> Title:
    return Title(text, False, place, "", None, "draw", False, (), {})


def _place_by_cells(sheet: Sheet) -> Place:
    """nvidia-smi's stamps have a form of their own, and its names say who made the GPU."""
    signs = (
        r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}|(NVIDIA|Tesla|GeForce|Quadro|GPU-).*|(card|cuda:?|[Gg][Pp][Uu] ?)\d+"
    )
    return Place.GPU if any(re.fullmatch(signs, cell) for cell in sheet.sample[0]) else Place.UNKNOWN


def _as_flagged(path: Path, sheet: Sheet, options: Options) -> Layout:
    if len(options.columns) > sheet.width:
        raise InputError(f"{path}: --columns names {len(options.columns)} columns, and the rows have {sheet.width}.")
    roles = {_NAMED_BY_FLAG.get(name, name): position for position, name in enumerate(options.columns) if name != "-"}
    place = Place.GPU if roles.keys() & {"sensor", *_GPU_ONLY_ROLES} else _place_by_cells(sheet)

    def column(role: str) -> Column | None:
        if role not in roles:
            return None
        position = roles.pop(role)
        title = read_title(sheet.titles[position]) or _plain_title(sheet.titles[position] or role, place)
        known = title.place not in (Place.UNKNOWN, Place.PART)
        return Column(position, title._replace(place=title.place if known else place, number=""))

    channel = Channel(column("power"), column("counter"))
    return Layout(roles, {}, [channel])


def _from_cells(sheet: Sheet) -> Layout | None:
    """With units, nvidia-smi's cells explain themselves, unless a second column in watts could be the cap."""

    def positions(pattern: str) -> list[int]:
        return [position for position, cell in enumerate(sheet.sample[0]) if re.fullmatch(pattern, cell)]

    watts = positions(r"[\d.,]+ ?m?W")
    if len(watts) != 1 or positions(r"\d+"):
        return None
    dates = positions(r"\d{4}[-/]\d\d[-/]\d\d.+")
    roles = {"time": dates[0]} if dates else {}
    return Layout(roles, {}, [Channel(Column(watts[0], _plain_title("power", _place_by_cells(sheet))), None)])


def _roles(sheet: Sheet, names: list[str], readings: set[int]) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role, pattern in _ROLES:
        for position, name in enumerate(names):
            fits = role not in roles and position not in readings and re.fullmatch(pattern, name)
            if fits and (role != "time" or _may_be_stamps(name, [row[position] for row in sheet.sample])):
                roles[role] = position
    return roles


def _may_be_stamps(name: str, cells: list[str]) -> bool:
    """An `epoch` may count a training's passes, and a `step_time` is a length."""
    counts = as_floats(pl.Series(cells, dtype=pl.String)).drop_nulls()
    if name == "epoch":
        return counts.is_empty() or bool((counts > _LEAST_EPOCH).any())
    is_plain = re.fullmatch(_PLAIN_TIME, name) or "stamp" in name
    return bool(is_plain or (counts.diff() < 0).sum() <= _MOST_FALLING_SHARE * len(counts))


def _reasons(names: list[str]) -> dict[int, int]:
    return {
        bit: names.index(name)
        for bit, reason in THROTTLE_REASONS.items()
        for kind in ("event", "throttle")
        if (name := f"clocks {kind} reasons {words_of(reason)}") in names
    }


def _from_header(path: Path, sheet: Sheet, wanted: Collection[str]) -> Layout | None:
    names = [words_of(title) for title in sheet.titles]
    if "emissions" in names and "duration" in names:
        raise InputError(f"{path}: CodeCarbon writes totals per run, and no readings. Log power.draw with nvidia-smi.")
    columns = [Column(position, title) for position, text in enumerate(sheet.titles) if (title := read_title(text))]
    roles = _roles(sheet, names, {column.position for column in columns})
    columns = [column for column in columns if column.title.place is not Place.PART] or _bare_gpu_columns(sheet, names)
    if not columns:
        return None
    # Old drivers accept the instant field and leave it empty.
    columns = [column for column in columns if _has_numbers(sheet, column)] or columns
    columns = _settle_places(columns, _is_about_gpus(sheet, names, roles))
    boundaries = _boundaries_to_read(columns, wanted)
    chosen = [column for column in columns if column.title.place.boundary in boundaries]
    channels = _channels(path, chosen)
    totals = [column for column in columns if column.title.is_total and not column.title.number]
    parts_given = all(channel.main.title.number and channel.power for channel in channels)
    places = {channel.main.title.place for channel in channels} | {Place.UNKNOWN}
    others = [column.title for column in columns if column.title.place not in places]
    return Layout(
        roles,
        _reasons(names),
        channels,
        total=next((column for column in totals if parts_given and not others), None),
        unread=tuple(
            title
            for title in others
            if title.place.boundary in ("gpu", "host", "system") and "system" not in boundaries
        ),
    )


def _bare_gpu_columns(sheet: Sheet, names: list[str]) -> list[Column]:
    """Columns named only `GPU0`, `GPU1` and so on."""
    matches = {position: re.fullmatch(r"gpu (\d+)", name) for position, name in enumerate(names)}
    return [
        Column(position, _plain_title(sheet.titles[position], Place.GPU)._replace(number=match[1], reading="plain"))
        for position, match in matches.items()
        if match
    ]


def _has_numbers(sheet: Sheet, column: Column) -> bool:
    # A labelled series may begin after the sample.
    return bool(column.title.labels) or any(re.match(r"[-+.]?\d", row[column.position]) for row in sheet.sample)


def _is_about_gpus(sheet: Sheet, names: list[str], roles: dict[str, int]) -> bool:
    """Whether the table's other columns show that a column named only `power` is a GPU's."""
    if _GPU_ONLY_ROLES & roles.keys() or _place_by_cells(sheet) is Place.GPU:
        return True
    if "sensor" in roles:
        ids = [row[roles["sensor"]] for row in sheet.sample]
        # `index` is nvidia-smi's name for a GPU's id, and pandas' for a row's number.
        if mentions_gpu(names[roles["sensor"]]) or (names[roles["sensor"]] == "index" and len(set(ids)) < len(ids)):
            return True
    return any(map(mentions_gpu, names)) and not any(re.search(r"\bcpu\b", name) for name in names)


def _settle_places(columns: list[Column], about_gpus: bool) -> list[Column]:
    """Gives a place to the columns whose titles name none."""
    named = {column.title.place for column in columns if not column.title.is_energy}

    def place(title: Title) -> Place:
        if title.place is not Place.UNKNOWN:
            return title.place
        labelled_as_gpu = not {"gpu", "uuid", "gpu_uuid"}.isdisjoint(title.labels)
        if title.is_energy:
            if about_gpus or labelled_as_gpu or Place.GPU in named:
                return Place.GPU
            # The name of RAPL's file in sysfs.
            return Place.CPU if words_of(title.text) == "energy uj" else Place.UNKNOWN
        if labelled_as_gpu or (about_gpus and Place.GPU not in named and not title.is_total):
            return Place.GPU
        return Place.UNKNOWN

    return [Column(position, title._replace(place=place(title))) for position, title in columns]


def _boundaries_to_read(columns: list[Column], wanted: Collection[str]) -> set[str]:
    def is_clear(title: Title) -> bool:
        """A column of no known place must look like the reading, to come before those that name theirs."""
        return title.place is not Place.UNKNOWN or not (title.qualifiers or title.is_total or title.is_energy)

    present = {column.title.place.boundary for column in columns}
    if asked := present.intersection(wanted):
        return asked
    # A counter with no unit is no evidence of a sensor.
    usable = [column.title for column in columns if not column.title.is_energy or column.title.scale]
    clear = {title.place.boundary for title in usable if is_clear(title)}
    return {next(boundary for boundary in _PREFERENCE if boundary in (clear or present))}


def _channels(path: Path, columns: list[Column]) -> list[Channel]:
    by_sensor: dict[tuple[Place, str, str], list[Column]] = {}
    for place in dict.fromkeys(column.title.place for column in columns):
        for column in _one_for_each_sensor([column for column in columns if column.title.place is place]):
            # Every labelled series is a channel, since one sensor's readings may go on in another series.
            series = column.title.text if column.title.labels else ""
            by_sensor.setdefault((place, column.title.number, series), []).append(column)
    channels = [
        Channel(
            _best(path, [column for column in rivals if not column.title.is_energy]),
            _best(path, [column for column in rivals if column.title.is_energy], doubt_matters=False),
        )
        for rivals in by_sensor.values()
    ]
    with_power = {channel.main.title.place for channel in channels if channel.power}
    return [channel for channel in channels if channel.power or channel.main.title.place not in with_power]


def _one_for_each_sensor(columns: list[Column]) -> list[Column]:
    """Of one place's columns, either the numbered ones or the others: together they would count twice."""
    titles = [column.title for column in columns]
    readings = [title for title in titles if not title.is_energy] or titles
    # Beside a plain `power`, the number in `power_avg_10s` tells no sensor.
    plainest = [title for title in readings if not title.qualifiers and not title.is_total] or readings
    numbers = {title.number for title in plainest}
    numbers = {""} if "" in numbers and len(numbers) <= 2 else numbers - {""}
    return [column for column in columns if column.title.labels or column.title.number in numbers]


def _best(path: Path, rivals: list[Column], doubt_matters: bool = True) -> Column | None:
    """The column with the plainest title, and among those the one with the shortest averaging."""

    def rank(column: Column) -> tuple[bool, bool, bool, int]:
        title = column.title
        averaged = re.search(r"\b(average|avg|mean)\b", words_of(title.text)) is not None
        return bool(title.qualifiers), title.is_total, averaged, _READING_ORDER.index(title.reading)

    best = min(rivals, key=rank, default=None)
    if doubt_matters and best and best.title.qualifiers and len({column.title.qualifiers for column in rivals}) > 1:
        raise InputError(
            f"{path}: any of {', '.join(column.title.text for column in rivals[:_SHOWN_RIVALS])} could be the "
            "reading. Name the columns in order, such as --columns time,-,power, with - to skip one."
        )
    return best
