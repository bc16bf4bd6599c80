"""A trace that the real `torch.profiler` writes. PyTorch is too large to install in CI, so this is opt-in."""

import os
import subprocess

import pytest

import tracekit

TRAINING = """
import sys, torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule

model = torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
with profile(
    activities=[ProfilerActivity.CPU],
    schedule=schedule(wait=1, warmup=1, active=8, repeat=1),
    record_shapes=True,
    with_stack=True,
    on_trace_ready=lambda profiler: profiler.export_chrome_trace(sys.argv[1]),
) as profiler:
    for _ in range(10):
        with record_function("forward"):
            loss = model(torch.randn(16, 64)).sum()
        loss.backward()
        optimizer.step()
        profiler.step()
"""


def test_a_small_cpu_model_is_reported_by_its_steps(tmp_path):
    python = os.environ.get("TRACEKIT_TORCH_PYTHON")
    if not python:
        pytest.skip("set TRACEKIT_TORCH_PYTHON to a Python that has PyTorch")
    script, trace = tmp_path / "train.py", tmp_path / "train.json.gz"
    script.write_text(TRAINING)
    subprocess.run([python, script, trace], check=True)

    result = tracekit.analyze(trace)
    requests = result.summary.requests
    assert (requests.stack, requests.count + requests.truncated) == ("PyTorch", 8)
    names = tracekit.load(trace).ranges.column("name").to_pylist()
    assert (names.count("forward"), names.count("aten::linear")) == (8, 16)
    report = result.summary.capture.diagnosis.remedy
    assert "ProfilerActivity.CUDA" in report and "nsys" not in report
    assert str(tmp_path) not in result.to_html()
