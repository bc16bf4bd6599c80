from pathlib import Path

import polars as pl

from tracekit.analysis.kernels.occupancy import theoretical_occupancy

REGISTERS = {"registers_per_sm": 65536}


def test_occupancy_equals_that_of_cudas_own_header():
    """scripts/occupancy_reference.py wrote the table, with the header of CUDA 12.9."""
    launches = pl.read_csv(Path(__file__).with_name("occupancy_reference.csv.gz")).to_dicts()
    wrong = [
        row
        for row in launches
        if theoretical_occupancy(row | REGISTERS, row["threads"], row["registers"], row["shared"]).share
        != row["blocks"] * -(-row["threads"] // 32) / row["warps_per_sm"]
    ]
    assert (wrong[:3], len(launches) > 10_000) == ([], True)


def test_registers_are_allocated_by_sub_partition():
    hopper = {"compute_major": 9, "warps_per_sm": 64, "blocks_per_sm": 32, "shared_bytes_per_sm": 233_472}
    assert theoretical_occupancy(hopper | REGISTERS, 192, 112, 0) == (0.1875, "registers")
