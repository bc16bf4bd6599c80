"""The answer to a Prometheus range query, as the table that Grafana would export: a column for each series."""

from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.read.tabular.records import Record
from tracekit.read.tabular.sheet import MOST_COLUMNS, Sheet, table_sheet

_ADVICE = "Save the answer of /api/v1/query_range?query=DCGM_FI_DEV_POWER_USAGE&start=...&end=...&step=..."


def is_prometheus(records: list[Record]) -> bool:
    data = records[0].get("data")
    return "errorType" in records[0] or (isinstance(data, dict) and "resultType" in data)


def prometheus_sheet(path: Path, answers: list[Record]) -> Sheet:
    """A file may hold several answers, since Prometheus limits each to 11,000 points a series."""
    by_title: dict[str, dict[str, str]] = {}
    try:
        for answer in answers:
            if "errorType" in answer:
                raise InputError(f"{path}: Prometheus refused this query. {_ADVICE}")
            if answer["data"]["resultType"] != "matrix":
                raise InputError(f"{path}: this is a Prometheus query for one moment, which gives no energy. {_ADVICE}")
            for series in answer["data"]["result"]:
                points = {str(time): str(value) for time, value in series["values"]}
                by_title.setdefault(_title(series["metric"]), {}).update(points)
        times = sorted({time for points in by_title.values() for time in points}, key=float)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path}: this Prometheus answer is damaged. {_ADVICE}") from None
    if not times:
        raise InputError(f"{path}: the Prometheus query matched no series. Check its metric and its times.")
    if len(by_title) > MOST_COLUMNS:
        raise InputError(f"{path}: it has over {MOST_COLUMNS:,} series. Query only the machines of the run.")
    columns = {title: [points.get(time) for time in times] for title, points in by_title.items()}
    table = pl.DataFrame({"timestamp": times, **columns}, schema=dict.fromkeys(["timestamp", *columns], pl.String))
    return table_sheet(table, "Prometheus")


def _title(labels: dict[str, str]) -> str:
    # A function such as sum or avg drops the metric's name.
    name = labels.get("__name__") or "power"
    listed = ",".join(f'{key}="{value}"' for key, value in sorted(labels.items()) if key != "__name__")
    return ascii(f"{name}{{{listed}}}")[1:-1]
