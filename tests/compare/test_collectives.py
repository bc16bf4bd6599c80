"""Matching collectives across ranks, on made-up PyTorch traces and on two real ones."""

import gzip
import json

import pytest

from tests import needs
from tests.pytorch_trace import event, text_of
from tracekit.api.workers import analyse_member, decode_member
from tracekit.compare.fleet.fleet import merge_fleet
from tracekit.compare.fleet.matching import match_collectives
from tracekit.options.options import Options
from tracekit.schema.collectives import Events, RankTables
from tracekit.simulate.export import START_EPOCH_NS

MS = 1_000_000
STEPS = 6


def rank_trace(folder, rank, loading=0, gemm=4 * MS, clock=0, first_step=0, world_size=3):
    """Steps of 12 ms: data loading, a gemm, and an all-reduce that ends at 9 ms on every rank."""
    events = []
    for step in range(first_step, STEPS):
        at = 1000 * MS + clock + 12 * MS * step
        ready = at + MS + loading
        events += [
            event("user_annotation", f"ProfilerStep#{step}", at, at + 12 * MS),
            event("user_annotation", "load batch", at + 1000, ready - 2000),
        ]
        kernels = [("gemm", ready, ready + gemm), ("ncclDevKernel_AllReduce", ready + gemm, at + 9 * MS)]
        for place, (name, start, end) in enumerate(kernels):
            launch, correlation = ready - 1000 + 500 * place, 2 * step + place + 1
            events += [
                event("cuda_runtime", "cudaLaunchKernel", launch, launch + 400, correlation=correlation),
                event("kernel", name, start, end, 0, 7, device=0, stream=7, correlation=correlation),
            ]
    path = folder / f"rank{rank}.pt.trace.json"
    path.write_text(
        text_of(events, baseTimeNanoseconds=START_EPOCH_NS, distributedInfo={"rank": rank, "world_size": world_size})
    )
    return path


def fleet_of(*paths):
    return merge_fleet({path.name: decode_member(analyse_member(str(path), Options())) for path in paths}, {}, "")


def table(*spans):
    starts, ends = ([time * MS for time in column] for column in zip(*spans, strict=True))
    nothing = Events([], [], [], [])
    return RankTables(1, Events(["nccl"], [0] * len(spans), starts, ends), [None] * len(spans), nothing, nothing)


def test_only_kernels_that_end_together_are_one_collective():
    matched = match_collectives([table((0, 50), (60, 90)), table((40, 50), (70, 78))])
    rows = matched.select("rank", "wait_ns", "transfer_ns", "late_ns").rows()
    assert rows == [(0, 40 * MS, 10 * MS, 0), (1, 0, 10 * MS, 40 * MS)]


def test_process_groups_that_run_apart_are_matched_apart():
    matched = match_collectives([table((0, 10)), table((8, 10)), table((5, 30)), table((25, 30))])
    assert matched.sort("rank")["wait_ns"].to_list() == [8 * MS, 0, 20 * MS, 0]


@pytest.mark.parametrize("clock", [0, 2 * MS, -700 * MS])
def test_a_slow_kernel_is_named_whatever_the_hosts_clocks_say(tmp_path, clock):
    fleet = fleet_of(
        rank_trace(tmp_path, 0), rank_trace(tmp_path, 1, gemm=7 * MS, clock=clock), rank_trace(tmp_path, 2)
    )
    found = fleet.collectives
    # Ranks 0 and 2 arrive at 5 ms and rank 1 at 8 ms, and all end at 9 ms.
    assert [times.wait_ns for times in found.members] == [3 * MS * STEPS, 0, 3 * MS * STEPS]
    assert (found.count, found.unmatched, found.transfer_ns) == (STEPS, 0, 3 * STEPS * MS)
    late = found.late_rank
    assert (late.name, late.host_late_ns, late.term) == ("rank1.pt.trace.json", 0, "kernel")
    assert [(share.name, share.time_ns) for share in late.meanwhile] == [("gemm", 3 * MS * STEPS)]
    assert fleet.warnings == []


def test_a_trace_that_starts_a_step_later_still_matches(tmp_path):
    found = fleet_of(rank_trace(tmp_path, 0), rank_trace(tmp_path, 1, gemm=7 * MS, first_step=1)).collectives
    assert (found.count, found.unmatched, found.wait_ns) == (STEPS - 1, 1, 3 * MS * (STEPS - 1))


def test_even_ranks_wait_for_no_one_and_other_runs_match_nothing(tmp_path):
    first = rank_trace(tmp_path, 0)
    assert fleet_of(first, rank_trace(tmp_path, 1)).collectives.late_rank is None
    assert fleet_of(first, rank_trace(tmp_path, 1, clock=3_600_000 * MS)).collectives.count == 0


def test_a_slow_loader_is_named_and_missing_ranks_come_first(cli, tmp_path):
    (folder := tmp_path / "ranks").mkdir()
    rank_trace(folder, 0, gemm=MS, world_size=8)
    rank_trace(folder, 5, gemm=MS, loading=6 * MS, world_size=8)
    run = cli("fleet", folder, "--jobs", 1, "--json", "fleet.json")
    text = " ".join(run.stdout.split())
    assert run.exit_code == 0 and text.index("Only 2 of the job's 8 ranks") < text.index("Stragglers")
    assert "Waiting for rank5.pt.trace.json" in text and "not yet launched the collective, and is in load batch" in text
    assert str(tmp_path) not in (tmp_path / "fleet.json").read_text()


def test_two_real_ranks_whose_events_were_sampled():
    """Each trace has ten collectives, but only five are the same ones: those that end within 0.4 ms of each other."""
    paths = [needs.real_file(f"kineto/ranks-{rank}.pt.trace.json.gz") for rank in (0, 1)]
    first, second = (
        [
            (kernel["ts"], kernel["ts"] + kernel["dur"])
            for kernel in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
            if kernel["name"].startswith("ncclKernel")
        ]
        for path in paths
    )
    waits_us = [theirs[0] - ours[0] for ours in first for theirs in second if abs(ours[1] - theirs[1]) < 400]
    found = fleet_of(*paths).collectives
    assert (found.count, found.wait_ns, found.late_rank.name) == (len(waits_us), 1000 * sum(waits_us), paths[1].name)
