"""Findings on real runs, against what their authors' next change really gained."""

import functools

import pytest

import tracekit
from tests.needs import CAPTURE_NAMES, real_file

IDLE_RULES = ("late_host", "launch_bound", "allocation", "module_load", "profiler_overhead", "unseen_dependency")


@pytest.fixture(scope="module")
def summary_of(real):
    @functools.cache
    def analyze(path):
        folder, name = path.split("/")
        return (real(name) if folder == "captures" else tracekit.analyze(real_file(f"{path}.sqlite.gz"))).summary

    return analyze


def words(finding):
    return " ".join([finding.title, *finding.evidence, finding.fix])


# The real gain is one less the ratio of the two runs' spans.
@pytest.mark.parametrize(
    ("before", "rule", "real_gain"),
    [
        ("pairs/gemm-pageable", "pageable_memory", 0.112),
        ("captures/streams-pageable-t4", "pageable_memory", 0.879),
        ("captures/vecadd-serial", "pageable_memory", 0.474),
        ("pairs/heat-copies", "transfer_bound", 0.948),
        ("pairs/cosmo-1-baseline", "late_host", 0.699),
        ("captures/mnist-1-baseline", "late_host", 0.240),
    ],
)
def test_a_real_fix_gains_no_more_than_its_bound_and_about_its_likely_gain(summary_of, before, rule, real_gain):
    finding = next(found for found in summary_of(before).findings if found.rule == rule)
    assert real_gain <= finding.gain_share
    assert real_gain / 2 <= finding.likely_gain_share <= 2 * real_gain


@pytest.mark.parametrize("name", CAPTURE_NAMES)
def test_findings_on_idle_time_together_claim_no_more_than_there_is(real, name):
    summary = real(name).summary
    findings = summary.findings + summary.minor_findings
    idle_ns = sum(
        sum(device.throughput.idle_ns.values()) for device in summary.devices if device.id == summary.verdict.device
    )
    assert sum(found.gain_ns for found in findings if found.rule in IDLE_RULES) <= idle_ns
    assert all(0 <= found.likely_gain_share <= found.gain_share <= 1 for found in findings)


@pytest.mark.parametrize(
    ("name", "rule", "said"),
    [
        ("pairs/cosmo-1-baseline", "late_host", "num_workers"),
        ("field/jax-apax", "blocking_calls", "block_until_ready"),
        ("captures/cupy-power-iteration", "blocking_calls", "IO #"),
        ("captures/mpi-4proc-p2p", "allocation", "MPI_Send"),
        ("captures/mpi-4proc-p2p", "allocation", "MPI_Recv"),
        ("pairs/heat-copies", "transfer_bound", "data region"),
    ],
)
def test_the_first_finding_on_the_host_or_the_link(summary_of, name, rule, said):
    findings = summary_of(name).findings
    assert rule in [found.rule for found in findings[:2]]
    assert said in words(next(found for found in findings if found.rule == rule))
    assert name.startswith("pairs/cosmo") or not any("workers" in found.fix for found in findings)


def first_finding_of_pytorch_trace(name):
    return tracekit.analyze(real_file(f"kineto/{name}.pt.trace.json.gz")).summary.findings[0]


def test_a_loader_with_no_workers_is_named_with_the_line_that_calls_it():
    finding = first_finding_of_pytorch_trace("resnet-2021")
    assert "loads data" in finding.title and "num_workers" in finding.fix
    assert "resnet50_profiler_api.py:42" in words(finding)


def test_a_long_stall_on_rocm_says_where_the_host_was():
    finding = first_finding_of_pytorch_trace("sglang-rocm")
    assert finding.gain_ns == pytest.approx(463e6, rel=0.002)
    assert all(name in finding.evidence[1] for name in ("hipMemcpyWithStream", "populate_from_forward_batch"))
    assert "nvidia" not in words(finding).lower() and "nsys" not in words(finding)


def test_copies_under_fsdp_are_offloaded_weights(real):
    first = real("h100-2proc-slice").summary.findings[0]
    assert "weights" in first.evidence[1] and "offload less" in first.fix


def test_direct_copies_between_gpus_come_with_a_flag_that_replays_them(summary_of):
    summary = summary_of("captures/mpi-4proc-p2p")
    findings = [*summary.findings, *summary.minor_findings]
    flags = [finding.whatif for finding in findings if finding.rule == "exposed_communication"]
    assert flags == ["--speedup 'memcpy peer to peer=2'"]
