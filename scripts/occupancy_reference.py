"""Writes what CUDA's own cuda_occupancy.h gives over a grid of launch shapes, for the tests to compare with.

    python -m scripts.occupancy_reference FOLDER_WITH_THE_HEADER

It needs g++. The header comes with CUDA, and with the wheel nvidia-cuda-runtime-cu12.
"""

import gzip
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = Path(__file__).parent.parent / "tests" / "analysis" / "occupancy_reference.csv.gz"
# By compute capability: resident warps, resident blocks and KiB of shared memory, for each multiprocessor.
DEVICES = {
    (6, 0): (64, 32, 64),
    (6, 1): (64, 32, 96),
    (7, 0): (64, 32, 96),
    (7, 5): (32, 16, 64),
    (8, 0): (64, 32, 164),
    (8, 6): (48, 16, 100),
    (8, 9): (48, 24, 100),
    (9, 0): (64, 32, 228),
    (10, 0): (64, 32, 228),
    (12, 0): (48, 24, 100),
}
THREADS = (1, 32, 48, 64, 96, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1024)
REGISTERS = (0, 16, 32, 33, 40, 56, 64, 72, 96, 112, 128, 168, 255)
SHARED_BYTES = (0, 1, 2100, 4097, 10_000, 19_600, 32_768, 49_152)
PROGRAM = r"""
#include <cstdio>
#include "cuda_occupancy.h"
int main() {
    cudaOccDeviceProp device;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
    cudaOccResult result;
    int warps, blocks, shared_per_sm, threads, shared;
    device.warpSize = 32;
    device.numSms = 1;
    device.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.sharedMemPerBlock = device.sharedMemPerBlockOptin = 49152;
    while (scanf("%d,%d,%d,%d,%d,%d,%d,%d", &device.computeMajor, &device.computeMinor, &warps, &blocks,
                 &shared_per_sm, &threads, &kernel.numRegs, &shared) == 8) {
        device.maxThreadsPerMultiprocessor = 32 * warps;
        device.sharedMemPerMultiprocessor = shared_per_sm;
        device.reservedSharedMemPerBlock = device.computeMajor >= 8 ? 1024 : 0;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared)) return 1;
        printf("%d\n", result.activeBlocksPerMultiprocessor);
    }
}
"""


def main(header_folder: str) -> None:
    launches = [
        ",".join(map(str, (*capability, warps, blocks, 1024 * kibibytes, *launch)))
        for capability, (warps, blocks, kibibytes) in DEVICES.items()
        for launch in itertools.product(THREADS, REGISTERS, SHARED_BYTES)
    ]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "occupancy")
        subprocess.run(
            ["g++", "-x", "c++", "-I", header_folder, "-o", program, "-"], input=PROGRAM.encode(), check=True
        )
        answers = subprocess.check_output([program], input="\n".join(launches), text=True).split()
    header = (
        "compute_major,compute_minor,warps_per_sm,blocks_per_sm,shared_bytes_per_sm,threads,registers,shared,blocks"
    )
    # A launch of which no block fits cannot be in a capture.
    rows = [f"{launch},{blocks}" for launch, blocks in zip(launches, answers, strict=True) if blocks != "0"]
    TARGET.write_bytes(gzip.compress("\n".join([header, *rows, ""]).encode(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
