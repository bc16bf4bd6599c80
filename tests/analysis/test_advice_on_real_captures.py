"""Advice that plain SQL on each capture bears out."""

import io

import pytest

import tracekit
from tests import needs


@pytest.mark.parametrize(
    ("name", "said", "not_said"),
    [
        # Both producers take 35 us, on two streams at once.
        ("captures/graph-node-gh200", "producer1Kernel and producer2Kernel run side by side", "One kernel"),
        # There is one call of cudaGraphInstantiate, and 7 us of kernels.
        ("captures/graph-small-scrubbed", "too little GPU work to judge", "Instantiate each graph once"),
        # OpenACC launched both loops as <<<1, 1>>>, so the user has no grid to change.
        ("pairs/jacobi-copy", "acc parallel loop", "more blocks"),
        ("pairs/vit-bf16", "first version of FlashAttention", "change what it is given"),
        # Its GEMMs are cutlass_80_tensorop_s1688gemm, which is TF32 already.
        ("pairs/vit-fp32", "torch.autocast", "set_float32_matmul_precision"),
        # Each block waits in aten::to, and there is no backward pass.
        ("captures/mfu-2proc-after", "Remove synchronisations from the step", "accumulate gradients"),
        ("captures/um-migrations", "no single bottleneck", "Prefetch whole arrays"),
        # The GPU's four operations span 0.49 s of the 25.1 s recorded.
        ("captures/gemm-a6000", "25.1 s, host-bound", "Model the first fix"),
        # The ranges of that name sum to 40.4% of the time from the first to the last, less what nests in them.
        ("captures/trt-centerformer-nvtxonly", "3D_backbone (40.4%)", "47.2%"),
        # cuda_kernel takes 146 us, inside the range `cuda`. The best OpenMP kernels take 158 us.
        ("field/omp-target", "The fastest is 'cuda'", "Model the first fix"),
        # DALI's RunCPU ranges cover 90% of the run, and its copies run alone for 667 of 4,170 ms.
        ("pairs/cosmo-5-fused", "bound by the data loader", "kernel-bound"),
        ("pairs/cosmo-5-fused", "its late copies 16.0%", "kernel-bound"),
        # With slower kernels the same loader keeps ahead.
        ("pairs/cosmo-3-dali", "kernel-bound", "The loader is behind"),
        # All 58 of its H2D copies are pinned.
        ("pairs/cosmo-2-workers", "non_blocking=True", "computes: pin_memory"),
        # Each GPU's thread calls cudaStreamSynchronize 3 times in each of the 9 steps.
        ("captures/multigpu-2x-pipeline", "\N{MULTIPLICATION SIGN} 27 (", "\N{MULTIPLICATION SIGN} 34 ("),
        # One step stalls for 1.26 s, and the next slowest is 1.17 times the median.
        ("captures/windows-cuda", "One step takes", "uneven"),
    ],
)
def test_the_report_says_what_the_capture_shows(name, said, not_said):
    screen = io.StringIO()
    tracekit.analyze(needs.real_file(f"{name}.sqlite.gz")).show(screen, full=True)
    text = " ".join(screen.getvalue().split())
    assert said in text and not_said not in text


def test_kernels_that_run_side_by_side_gain_only_together(real):
    result = real("graph-node-gh200")
    both = result.whatif(speedup={"producer": 1.25})
    gain = 1 - both.predicted_ns / both.observed_ns
    assert result.summary.findings[0].likely_gain_share == pytest.approx(gain, abs=0.02)
