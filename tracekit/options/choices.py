"""The values that flags choose from. They stand alone, so that `--help` need not load their parsers."""

SCOPES = ("auto", "range", "widen")
ATTRIBUTIONS = ("process", "thread")
MEMBERSHIPS = ("last", "all")
CYCLE_RULES = ("auto", "gate", "ignore")
EXPORT_FORMATS = ("parquet", "arrow", "csv", "sqlite", "perfetto")
POWER_UNITS = ("W", "mW", "kW")
TIME_UNITS = ("s", "ms", "us", "ns")
DATE_ORDERS = ("dmy", "mdy")
DECIMAL_MARKS = (".", ",")
