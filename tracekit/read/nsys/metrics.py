"""The samples of `nsys profile --gpu-metrics-devices`."""

import re

import numpy as np
import pyarrow as pa

from tracekit.core.columns import coded
from tracekit.read.nsys.source import I32, I64, Source, grouped_order
from tracekit.schema.vocabulary import Metric
from tracekit.trace.build import build_table

# Newer versions add a unit to each name, and also record some metrics in other units.
_NAMES = {
    Metric.SM: "SMs? Active",
    Metric.TENSOR: "Tensor Active",
    Metric.DRAM_READ: "DRAM Read (Throughput|Bandwidth)",
    Metric.DRAM_WRITE: "DRAM Write (Throughput|Bandwidth)",
    Metric.PCIE_IN: "PCIe RX Throughput",
    Metric.PCIE_OUT: "PCIe TX Throughput",
}
_DEVICE_BITS = 0xFF


def read_gpu_metrics(source: Source) -> pa.Table:
    types = {"timestamp": I64, "typeId": I64, "metricId": I32, "value": I64}
    raw = source.database.columns("GPU_METRICS", types, required=list(types))
    metric = np.full(len(raw["value"]), -1, np.int8)
    for row in source.database.rows("TARGET_INFO_GPU_METRICS", "typeId", "metricId", "metricName"):
        for known, pattern in _NAMES.items():
            if re.fullmatch(rf"{pattern}( \[Throughput %\])?", str(row["metricName"])):
                metric[(raw["metricId"] == row["metricId"]) & (raw["typeId"] == row["typeId"])] = known
    rows = np.flatnonzero(metric >= 0)
    rows = rows[
        grouped_order((raw["typeId"][rows] & _DEVICE_BITS) * len(Metric) + metric[rows], raw["timestamp"][rows])
    ]
    columns = {
        "time_ns": raw["timestamp"][rows] - source.shift,
        "device": raw["typeId"][rows] & _DEVICE_BITS,
        "metric": coded(metric[rows], Metric.labels()),
        "percent": raw["value"][rows],
    }
    return build_table("gpu_metrics", columns)
