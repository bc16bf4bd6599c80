"""The JSON of `tracekit inspect`."""

from tracekit.schema.capture import Capture
from tracekit.schema.devices import Device
from tracekit.schema.notices import Notice
from tracekit.schema.records import Record
from tracekit.schema.requests import Requests


class RangeFamily(Record):
    pattern: str
    count: int
    host_ns: int


class Process(Record):
    pid: int
    threads: int
    operations: int


class Inspection(Record):
    """`rows` counts each table of the whole capture. `requests` is what `report` would use."""

    schema: int
    capture: Capture
    rows: dict[str, int]
    processes: list[Process]
    devices: list[Device]
    ranges: list[RangeFamily]
    requests: Requests
    warnings: list[Notice]
