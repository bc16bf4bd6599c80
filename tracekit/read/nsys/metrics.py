"""The samples of `nsys profile --gpu-metrics-devices`."""

import re

import numpy as np

from tracekit.core.columns import coded, is_null
from tracekit.read.nsys.gpus import Gpus
from tracekit.read.nsys.source import I32, I64, Source
from tracekit.schema.vocabulary import Metric
from tracekit.trace.tables import Columns

# Newer versions add a unit to each name, and also record some metrics in other units.
_NAMES = {
    Metric.SM: "SMs? Active",
    # On Turing, FP16 arithmetic runs on the tensor cores' pipe.
    Metric.TENSOR: "Tensor Active( / FP16 Active)?",
    Metric.DRAM_READ: "DRAM Read (Throughput|Bandwidth)",
    Metric.DRAM_WRITE: "DRAM Write (Throughput|Bandwidth)",
    Metric.PCIE_IN: "PCIe RX Throughput",
    Metric.PCIE_OUT: "PCIe TX Throughput",
}
# The low byte of a sample's type is its GPU.
_BOARDS = 256


def read_gpu_metrics(source: Source, gpus: Gpus) -> Columns:
    types = {"timestamp": I64, "typeId": I64, "metricId": I32, "value": I64}
    raw = source.database.columns("GPU_METRICS", types, required=list(types))
    metric = np.full(len(raw["value"]), -1, np.int8)
    for row in source.database.rows("TARGET_INFO_GPU_METRICS", "typeId", "metricId", "metricName"):
        for known, pattern in _NAMES.items():
            if re.fullmatch(rf"{pattern}( \[Throughput %\])?", str(row["metricName"])):
                metric[(raw["metricId"] == row["metricId"]) & (raw["typeId"] == row["typeId"])] = known
    rows = np.flatnonzero((metric >= 0) & ~is_null(raw["timestamp"]) & ~is_null(raw["value"]))
    device_of_board = np.array([gpus.id_of_board(board) for board in range(_BOARDS)], I32)
    return {
        "time_ns": raw["timestamp"][rows] - source.shift,
        "device": device_of_board[raw["typeId"][rows] % _BOARDS],
        "metric": coded(metric[rows], Metric.labels()),
        "percent": raw["value"][rows],
    }
