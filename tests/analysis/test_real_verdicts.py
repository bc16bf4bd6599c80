"""What an engineer who knows these programs would say about their captures."""

import pytest


def busiest(summary):
    return next(device for device in summary.devices if device.id == summary.verdict.device)


def share(device, nanoseconds):
    return nanoseconds / (device.end_ns - device.start_ns)


def leading_cause(device):
    return max(device.exposed_copy_ns, key=device.exposed_copy_ns.get)


def rules(summary):
    return [finding.rule for finding in summary.findings]


def test_weight_streaming_is_transfer_bound_and_already_pinned(real):
    summary = real("h100-2proc-slice").summary
    device = busiest(summary)
    assert (summary.verdict.throughput, leading_cause(device), rules(summary)) == (
        "transfer_in",
        "same_stream",
        ["transfer_bound", "same_stream", "full_precision"],
    )
    assert (
        round(share(device, device.time_ns["transfer_in"]), 2) == 0.95 and share(device, device.time_ns["idle"]) < 0.01
    )
    assert round(share(device, device.overlap_gain_bound_ns), 2) == 0.04
    assert "The memory is pinned already." in summary.findings[0].evidence
    assert "launch_bound" not in [finding.rule for finding in summary.minor_findings]


@pytest.mark.parametrize("name", ["vecadd-serial", "streams-pageable-t4"])
def test_pageable_memory_is_the_cause(real, name):
    summary = real(name).summary
    assert (leading_cause(busiest(summary)), rules(summary)[0]) == ("pageable", "pageable_memory")


def test_overlap_could_save_41_percent_of_the_serial_vector_add(real):
    device = busiest(real("vecadd-serial").summary)
    assert round(share(device, device.overlap_gain_bound_ns), 2) == 0.41


@pytest.mark.parametrize(("name", "one_engine"), [("vecadd-streamed", False), ("streams-wsl", True)])
def test_overlap_cannot_help_a_saturated_link(real, name, one_engine):
    summary = real(name).summary
    top = summary.findings[0]
    assert summary.verdict.throughput == "transfer_in" and "overlap cannot help" in top.title
    assert ("one copy engine" in " ".join(top.evidence)) == one_engine
    assert not any("--overlap" in (finding.whatif or "") for finding in summary.findings)


def test_the_serial_half_blocks_and_the_other_half_hides_its_copies(real):
    assert leading_cause(busiest(real("serial-vs-overlap", request="serial baseline").summary)) == "host_sync"
    assert busiest(real("serial-vs-overlap").summary).hidden_copy_ns == pytest.approx(22e6, rel=0.03)


def test_tensorrt_is_kernel_bound_and_queues_behind_the_previous_request(real):
    summary = real("trtexec-vgg16").summary
    everyone = summary.requests.groups.all
    assert summary.verdict.throughput == "kernel" and "queueing" not in rules(summary)
    assert everyone.details["queue"][0].name == "other requests"
    assert everyone.terms_ns["queue"] / everyone.latency_ns == pytest.approx(0.5, abs=0.03)


def test_the_two_verdicts_can_differ(real):
    mnist, torch = real("mnist-1-baseline").summary, real("power-torch-ex").summary
    assert mnist.verdict.throughput == "host" and "Data loading" in mnist.findings[0].title
    assert (torch.verdict.latency, torch.verdict.throughput) == ("queue", "kernel")


@pytest.mark.parametrize("name", ["streams-pinned-t4", "vecadd-streamed"])
def test_a_deep_queue_does_not_push_the_ceiling_below_the_run(real, name):
    pipeline = real(name).summary.pipeline
    assert pipeline.ceiling_per_s >= 0.99 * pipeline.observed_per_s


def test_failed_calls_are_reported_even_without_device_rows(real):
    (warning,) = [one for one in real("fail-unterminated-range").summary.warnings if one.code == "failed_calls"]
    assert "illegal address" in warning.message
