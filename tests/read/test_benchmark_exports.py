"""Files written by the real tools. The expected figures are the tools' own, or what the server sent."""

import json
from pathlib import Path

import pytest

import tracekit
from tracekit.read.requests.replies import find_tokens

EXPORTS = Path(__file__).with_name("benchmark_exports")


@pytest.fixture
def outcomes(tmp_path):
    def of(name):
        (power := tmp_path / "power.csv").write_text("power.draw [W]\n100\n101\n102\n")
        return tracekit.analyze_power(power, request_log=EXPORTS / name, interval="1s").summary.outcomes.total

    return of


@pytest.mark.parametrize(("name", "latency_us"), [("stream", 95_126), ("whole", 91_190)])
def test_perf_analyzer_counts_only_tokens(outcomes, name, latency_us):
    total = outcomes(f"perf_analyzer-{name}.json")
    assert (total.completed, total.tokens, total.latency_ns.mean // 1000) == (8, 40, latency_us)
    assert total.inter_token_ns.mean == (pytest.approx(10e6, rel=0.1) if name == "stream" else None)


def test_aiperf(outcomes):
    total = outcomes("aiperf.jsonl")
    assert (total.offered, total.completed, total.tokens) == (8, 6, 30)
    assert total.time_to_first_token_ns.mean == pytest.approx(54_628_142, abs=1)
    assert (total.inter_token_ns.mean, total.inter_token_ns.max) == pytest.approx((11_881_172, 19_357_468), abs=1)


def test_vllm(outcomes):
    total, own = outcomes("vllm.json"), json.loads((EXPORTS / "vllm.json").read_text())
    assert (total.completed, total.failed, total.tokens) == (own["completed"], own["failed"], 30)
    means = [one.mean / 1e6 for one in (total.latency_ns, total.time_to_first_token_ns, total.inter_token_ns)]
    assert means == pytest.approx([own[f"mean_{name}_ms"] for name in ("e2el", "ttft", "itl")])


def test_events_may_share_a_chunk_or_span_two():
    event = 'data: {"choices": [{"text": "a"}]}\n\n'
    chunks = [event * 2, event[:20], event[20:], "data: [DONE]\n\n"]
    assert find_tokens([1, 2, 3, 4], [{"response": chunk} for chunk in chunks]) == ([1, 1, 3], None)


def test_tritons_empty_last_response_is_no_token():
    assert find_tokens([1, 2], [{"text_output": "a"}, {"text_output": ""}]).arrivals == [1]
