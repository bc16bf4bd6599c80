"""The facts about a recording that are safe to publish. Each must look like what it claims to be."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tracekit.read.nsys.source import Source, whole_number

_ZONE_STEP_S = 900


@dataclass(frozen=True)
class Session:
    duration_ns: int | None
    exporter_version: str | None
    driver_version: str | None
    start_epoch_ns: int | None
    utc_offset_s: int | None
    system_clock_ns: int | None
    simulated: bool


def read_session(source: Source) -> Session:
    database = source.database
    durations = [whole_number(row["duration"]) or 0 for row in database.rows("ANALYSIS_DETAILS", "duration")]
    starts = database.rows("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "utcTime", "localTime", "systemClockNs")
    start: dict[str, Any] = starts[0] if starts else {}
    system = {row["name"]: row["value"] for row in database.rows("TARGET_INFO_SYSTEM_ENV", "name", "value")}
    return Session(
        duration_ns=max([0, *durations]) or None,
        exporter_version=_version(source.export.get("EXPORT_PRODUCT_VERSION")),
        driver_version=_version(system.get("NvDriverVersion")),
        start_epoch_ns=whole_number(start.get("utcEpochNs")),
        utc_offset_s=_utc_offset(start),
        system_clock_ns=whole_number(start.get("systemClockNs")),
        simulated="TRACEKIT_SIMULATED" in source.export,
    )


def _version(value: object) -> str | None:
    # Older captures drop the dots from the driver's version: 51510501 is 515.105.01.
    if packed := re.fullmatch(r"(\d{3})(\d{2,3})(\d{2})?", str(value)):
        return ".".join(filter(None, packed.groups()))
    return str(value) if re.fullmatch(r"\d{1,6}(\.\d{1,6}){1,4}", str(value)) else None


def _utc_offset(start: dict[str, Any]) -> int | None:
    try:
        offset = datetime.fromisoformat(start["localTime"]) - datetime.fromisoformat(start["utcTime"])
    except (KeyError, TypeError, ValueError):
        return None
    return round(offset.total_seconds() / _ZONE_STEP_S) * _ZONE_STEP_S
