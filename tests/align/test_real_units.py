"""The units of work of real captures. The counts were read off each file's own tables."""

import pytest

import tracekit
from tests import needs
from tests.sketch import warnings
from tracekit.trace.trace import with_table

# File: (source, counted units).
UNITS = {
    "captures/jetson-trt-vlm.sqlite.gz": ("period", 127),
    "captures/moe-offload-2gpu.sqlite.gz": ("period", 8),
    "captures/graph-node-gh200.sqlite.gz": ("period", 25),
    "captures/mpi-4proc-p2p.sqlite.gz": ("capture", 1),
    "captures/nvmlplugin-short.sqlite.gz": ("capture", 1),
    "captures/old-v100-native.sqlite.gz": ("period", 2000),
    "captures/power-torch-ex.sqlite.gz": ("nvtx", 10),
    "field/cs336-b.sqlite.gz": ("period", 11),
    "field/jax-apax.sqlite.gz": ("nvtx", 20),
    "field/omp-target.sqlite.gz": ("nvtx", 1000),
    "pairs/jacobi-copy.sqlite.gz": ("period", 100),
    "kineto/alexnet.pt.trace.json.gz": ("period", 1),
    "kineto/qwen-h100.pt.trace.json.gz": ("nvtx", 1),
    "kineto/resnet-2021.pt.trace.json.gz": ("nvtx", 6),
    "kineto/resnet-ddp.pt.trace.json.gz": ("nvtx", 3),
    "kineto/sglang-rocm.pt.trace.json.gz": ("nvtx", 1),
    "kineto/vllm-b200.pt.trace.json.gz": ("nvtx", 1),
}


@pytest.mark.parametrize("name", UNITS)
def test_the_unit_is_found_with_no_flag(name):
    result = tracekit.analyze(needs.real_file(name))
    summary, phases = result.summary, result.summary.run_phases
    assert (summary.requests.source, summary.requests.count) == UNITS[name]
    assert sum(phase.kernel_ns for phase in phases) == summary.kernels.total_ns
    assert [phase for phase in phases if phase.chosen] == [max(phases, key=lambda phase: phase.kernel_ns)]
    assert not warnings(result) & {"damaged_records", "clock_offset"}


def test_a_period_that_is_one_transformer_block_says_so(real):
    assert "blocks.#" in real("mfu-2proc-before").summary.coverage.period_range
    assert real("moe-offload-2gpu").summary.coverage.period_range is None


def test_the_time_before_the_first_batch_is_named(real):
    named = real("mnist-2-firstopt").summary.coverage.unaccounted_in
    assert [(share.name, round(share.time_ns / 1e9)) for share in named] == [("Test", 6), ("Data loading", 5)]


def test_a_crash_is_not_blamed_on_the_profiler(real):
    diagnosis = real("fail-unterminated-range").summary.capture.diagnosis
    assert "a kernel faulted (illegal address)" in diagnosis.cause and "compute-sanitizer" in diagnosis.remedy


def test_testing_after_training_is_a_phase_of_its_own(real):
    phases = real("mnist-1-baseline").summary.run_phases
    assert [(phase.repeats, phase.chosen) for phase in phases] == [(59, True), (10, False)]


def test_steps_are_found_without_their_ranges_though_a_loader_launches_among_them():
    trace = tracekit.load(needs.real_capture("nccl-ddp-dali"))
    requests = tracekit.analyze(with_table(trace, "ranges", trace.ranges.slice(0, 0))).summary.requests
    assert (requests.source, requests.count) == ("period", 59)
