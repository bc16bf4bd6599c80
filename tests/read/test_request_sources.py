"""Load tools' results, Triton's trace, and what else a request log may hold."""

import json
from pathlib import Path

import pytest

import tracekit
from tracekit.options.options import Options
from tracekit.read.requests.log import read_request_log
from tracekit.trace.logs import own_columns

OUTPUTS = Path(__file__).with_name("tool_outputs")
MS = 10**6


@pytest.fixture
def read(tmp_path):
    def log(content):
        (path := tmp_path / "log").write_text(content)
        return read_request_log(path, Options())

    return log


@pytest.mark.parametrize(("name", "mean_ms"), [("hey.csv", 304.1), ("k6.csv", 302.21), ("k6.json", 302.21)])
def test_what_the_real_tools_wrote(name, mean_ms):
    """k6's mean is the one that it printed, and hey's that of its first column."""
    frame = read_request_log(OUTPUTS / name, Options()).frame
    assert (len(frame), frame["completed"].sum()) == (8, 6)
    assert (frame["end_ns"] - frame["start_ns"]).mean() / MS == pytest.approx(mean_ms, abs=0.01)


def test_k6_stamps_a_request_at_its_end():
    exact, rounded = (read_request_log(OUTPUTS / name, Options()).frame for name in ("k6.json", "k6.csv"))
    assert exact["end_ns"][0] == 1_798_269_128_660_420_137
    assert (exact["end_ns"] - rounded["end_ns"]).abs().max() <= 500 * MS


def test_tritons_trace_keeps_its_stages_and_drops_an_ensembles_steps(read):
    names = "HTTP_RECV_START REQUEST_START QUEUE_START COMPUTE_START COMPUTE_INPUT_END COMPUTE_OUTPUT_START "
    names += "COMPUTE_END REQUEST_END HTTP_SEND_END"
    records = [{"id": 1, "model_name": "a"}, {"id": 2, "model_name": "step", "parent_id": 1}]
    records += [
        {"id": key, "timestamps": [{"name": name, "ns": 2**place}]}
        for place, name in enumerate(names.split())
        for key in (1, 2)
    ]
    log = read(json.dumps(records))
    assert log.frame.select("start_ns", "end_ns").rows() == [(1, 256)]
    stages = {"queue_ns": 4, "compute_input_ns": 8, "compute_infer_ns": 16, "compute_output_ns": 32}
    assert own_columns(log.frame).to_dicts() == [stages]
    assert "rate=1" in log.notices[0].message


def test_sglang_without_details_is_told_its_own_flag(read):
    with pytest.raises(tracekit.InputError, match="--output-details"):
        read(json.dumps({"backend": "sglang", "total_output_tokens": 3}))


def test_a_logs_own_numbers_and_labels_are_kept_and_its_free_text_is_not(read):
    rows = "".join(f"{n},{n + 1},{100 * n},m{n % 2},/home/a{n % 2},Why {n}?,k{n % 2},v1\n" for n in range(3))
    log = read("start,end,prompt_tokens,model,image,prompt,api_key,version\n" + rows)
    assert own_columns(log.frame).to_dict(as_series=False) == {
        "prompt_tokens": [0, 100, 200],
        "model": ["m0", "m1", "m0"],
    }


def test_a_sequential_client_that_stamps_its_replies(read):
    lengths = [1, 5] * 10
    log = read("timestamp,latency_s\n" + "".join(f"{sum(lengths[: n + 1])},{lengths[n]}\n" for n in range(20)))
    assert log.frame["start_ns"].to_list() == [0, *log.frame["end_ns"][:-1]]
    assert [notice.code for notice in log.notices] == ["assumed_clock"]


def test_a_failure_stays_one_whatever_its_latency_says(read):
    log = read("start,latency_ms,status\n0,5,ok\n1,-1,error\n2,timeout,error\n3,5,ok\n")
    assert log.frame["completed"].to_list() == [True, False, False, True]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.020"], [1.5, 1020]),
        (["1.5", "1,020"], [1.5, 1020]),
        (["1.500", "1.020"], [1.5, 1.02]),
        (["1 020,5", "1'020.5"], [1020.5, 1020.5]),
    ],
)
def test_an_unclear_mark_follows_its_column(read, cells, values):
    frame = read("start;latency_ms\n" + "".join(f"0.0;{cell}\n" for cell in cells)).frame
    assert (frame["end_ns"] / MS).to_list() == values


def test_a_success_with_no_latency_fails_with_a_warning(read):
    log = read("start,latency_ms,status\n0,5,ok\n1,n/a,ok\n2,,error\n")
    assert log.frame["completed"].to_list() == [True, False, False] and "1 request" in log.notices[0].message


def test_an_answer_and_a_flag_are_no_ends(read):
    frame = read("start,completion,done,response_time_ms\n0,Paris,True,5\n1,Rome,True,7\n").frame
    assert frame["end_ns"].to_list() == [5 * MS, 1007 * MS]
