"""Tells which sensor each reading of a table is from, by its row's id, its column's title and its host."""

import re
from collections.abc import Mapping

import polars as pl

from tracekit.read.power.layout import Channel, Layout
from tracekit.read.power.titles import Place, Title, place_of
from tracekit.read.tabular.cells import by_distinct
from tracekit.read.tabular.sheet import Sheet, words_of

# More ids than this, none of them repeated, number the rows.
_MOST_GPUS_READ_ONCE = 16
_ID_PREFIXES = {Place.CPU: "cpu", Place.MEMORY: "dram", Place.MODULE: "module", Place.SYSTEM: "system"}


class SensorIds:
    """`cells` go by column position. A column of ids that was `named_by_user` is never doubted."""

    def __init__(self, sheet: Sheet, layout: Layout, cells: Mapping[int, pl.Series], named_by_user: bool) -> None:
        self._sheet = sheet
        self._layout = layout
        self._hosts = cells.get(layout.roles.get("host", -1))
        self._ids = cells.get(layout.roles.get("sensor", -1))
        self._named_by_user = named_by_user

    def identified(self, channel: Channel, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds `sensor`, where a title or a column tells the sensors apart."""
        title = channel.main.title
        hosts = self._hosts
        if hosts is not None and hosts.n_unique() > 1:
            # Host names stay out of reports.
            rows = rows.with_columns(host="host" + hosts.str.strip_chars().rank("dense").cast(pl.String))
        ids = self._ids_in_rows(title, len(rows))
        if ids is not None:
            rows = _with_labelled_places(rows.with_columns(sensor=ids))
        elif own := self._id_in_title(title):
            rows = rows.with_columns(sensor=pl.lit(own))
        if title.labels:
            facts = {"uuid": title.labels.get("uuid", title.labels.get("gpu_uuid"))}
            facts |= {"name": title.labels.get("modelname"), "bus_id": title.labels.get("pci_bus_id")}
            rows = rows.with_columns(**{fact: pl.lit(value, pl.String) for fact, value in facts.items()})
        if "host" in rows.columns:
            numbered = rows["host"]
            rows = rows.with_columns(sensor=numbered + ":" + rows["sensor"] if "sensor" in rows.columns else numbered)
        return rows

    def _ids_in_rows(self, title: Title, row_count: int) -> pl.Series | None:
        cells = self._ids
        if cells is None or title.number or title.labels:
            return None
        name = words_of(self._sheet.titles[self._layout.roles["sensor"]])
        # A GPU's rows each repeat the power of their host.
        if title.place not in (Place.GPU, Place.UNKNOWN) and re.match("gpu|card|device|index|.*rank", name):
            return None
        ids = by_distinct(cells, _sensor_id, pl.String)
        numbers_the_rows = ids.n_unique() == row_count > _MOST_GPUS_READ_ONCE
        names_the_model = ids.n_unique() == 1 and " " in (ids[0] or "")
        if (numbers_the_rows or names_the_model) and not self._named_by_user:
            return None
        return ids.str.replace(r"^(\d+)$", _ID_PREFIXES.get(title.place, "") + "${1}")

    def _id_in_title(self, title: Title) -> str:
        alike = [channel.main.title for channel in self._layout.channels if channel.main.title.place is title.place]
        # The number in a lone `h100_power` is part of a name.
        index = "" if len(alike) == 1 and title.qualifiers and not title.labels else title.number
        # The last number is the sensor's. Others, such as a node's, matter only where they tell columns apart.
        if len({other.number.rpartition(":")[2] for other in alike}) == len({other.number for other in alike}):
            index = index.rpartition(":")[2]
        if title.labels and not index:
            index = _series_number(title, alike)
        own = _ID_PREFIXES.get(title.place, "") + index
        hosts = sorted({other.host for other in alike if other.host})
        if len(hosts) > 1 and title.host:
            return f"host{hosts.index(title.host) + 1}:{own}"
        return own or ("0" if len(self._layout.channels) > 1 else "")


def _series_number(title: Title, alike: list[Title]) -> str:
    """Numbers a Prometheus series that has no index among those of its host, by UUID or else by all its labels."""

    def identity(series: Title) -> str:
        return series.labels.get("uuid") or series.labels.get("gpu_uuid") or series.text

    identities = list(dict.fromkeys(identity(other) for other in alike if other.host == title.host))
    return str(identities.index(identity(title))) if len(identities) > 1 or title.place is Place.GPU else ""


def _with_labelled_places(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that are labelled `package-0`, `dram` or `cpu` say for themselves what they measure."""

    def boundary(label: str) -> str | None:
        place = place_of(words_of(label))
        return None if place is Place.UNKNOWN else place.boundary

    labelled = {label: place for label in rows["sensor"].drop_nulls().unique() if (place := boundary(label))}
    if not labelled:
        return rows
    own = pl.col("sensor").replace_strict(labelled, default=pl.col("boundary"))
    return rows.with_columns(boundary=own).filter(pl.col("boundary") != Place.PART.boundary)


def _sensor_id(text: str) -> str | None:
    number = re.fullmatch(r"(?:gpu|cuda|card)?[ :_-]?(\d{1,18})(?:[.,]0+)?", text, re.I)
    return str(int(number[1])) if number else stated_fact(text)


def stated_fact(text: str) -> str | None:
    """A cell's text, or None where nvidia-smi has no value for it."""
    return None if text.startswith("[") or text in ("", "N/A") else text
