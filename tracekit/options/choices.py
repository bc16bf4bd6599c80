"""The values that flags choose from."""

SCOPES = ("auto", "range", "widen")
ATTRIBUTIONS = ("process", "thread")
MEMBERSHIPS = ("last", "all")
CYCLE_RULES = ("auto", "gate", "ignore")
EXPORT_FORMATS = ("parquet", "arrow", "csv", "sqlite", "perfetto")
BOUNDARIES = ("gpu", "module", "host", "system")
POWER_UNITS = ("W", "mW", "kW", "uW")
TIME_UNITS = ("s", "ms", "us", "ns")
DATE_ORDERS = ("dmy", "mdy")
DECIMAL_MARKS = (".", ",")
