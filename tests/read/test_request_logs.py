import json
from pathlib import Path

import pytest

import tracekit
from tracekit.options.options import Options
from tracekit.read.requests.log import read_request_log

EPOCH = 1_768_298_400 * 10**9


@pytest.fixture
def read(tmp_path):
    def rows(content, *columns, **options):
        (path := Path(tmp_path, "log")).write_text(content)
        return read_request_log(path, Options.parse(options)).frame.select(columns).rows()

    return rows


def test_times_keep_every_nanosecond(read):
    content = "7,1777513964.037176981,1777513972.740263607,200\n"
    expected = [(1777513964037176981, 1777513972740263607, 200)]
    assert read(content, "start_ns", "end_ns", "tokens", request_columns="-,start,end,tokens") == expected


def test_a_cell_may_span_lines_and_the_last_line_needs_no_end(read):
    content = 'start,end,error,tokens\n0,1,"Traceback:\n  5, 6\nfailed",1200\n1,2,,300\n2,3,,7'
    assert read(content, "completed", "tokens") == [(False, 1200), (True, 300), (True, 7)]


def test_statuses(read):
    content = (
        "start,end,status\n"
        + "".join(f"0,1,{status}\n" for status in ("OK", "200", "503", "timed out", "incorrect"))
        + "0,,ok\n"
    )
    assert read(content, "completed", "correct") == [(True, True)] * 2 + [(False, False)] * 2 + [
        (True, False),
        (False, False),
    ]


def test_an_unknown_status_is_not_guessed(read):
    content = "start,end,status\n0,1,0\n0,1,14\n"
    with pytest.raises(tracekit.InputError, match="--ok-status"):
        read(content, "completed")
    assert read(content, "completed", ok_status="0") == [(True,), (False,)]


def test_attempts_fold_into_one_request(read):
    content = "id,attempt,start,end,status,path\na,1,0,1,error,gpu\nb,1,0,2,ok,gpu\na,2,1,3,ok,cpu\nb,1,5,6,ok,gpu\n"
    rows = read(content, "id", "start_ns", "end_ns", "completed", "retried", "fallback")
    assert rows == [
        ("a", 0, 3 * 10**9, True, True, True),
        ("b", 0, 2 * 10**9, True, False, False),
        ("b", 5 * 10**9, 6 * 10**9, True, False, False),
    ]


def test_json_lines_with_units_in_the_names(read):
    record = {
        "requestId": "x",
        "start_ms": EPOCH // 10**6,
        "latency_ms": 20,
        "tenant": "t",
        "deadline_ms": 35,
        "ttft_ms": 5,
        "error": None,
    }
    columns = ("id", "end_ns", "class", "deadline_ns", "time_to_first_token_ns", "completed")
    assert read(json.dumps(record) + '\n{"half', *columns) == [
        ("x", EPOCH + 20_000_000, "t", 35_000_000, 5_000_000, True)
    ]


TOKENS = ("start_ns", "end_ns", "completed", "time_to_first_token_ns", "inter_token_ns")


def test_perf_analyzer(read):
    requests = [
        {"timestamp": EPOCH, "response_timestamps": [EPOCH + 10, EPOCH + 14]},
        {"timestamp": EPOCH + 1, "response_timestamps": []},
    ]
    content = json.dumps({"experiments": [{"requests": requests}]}, indent=1)
    assert read(content, *TOKENS) == [(EPOCH, EPOCH + 14, True, 10, [4]), (EPOCH + 1, EPOCH + 1, False, None, None)]


def test_aiperf(read):
    def line(name, phase, cancelled=False, error=None):
        facts = {
            "x_request_id": name,
            "request_start_ns": EPOCH,
            "request_end_ns": EPOCH + 9,
            "was_cancelled": cancelled,
            "benchmark_phase": phase,
        }
        return json.dumps({"metadata": facts, "error": error}) + "\n"

    content = (
        line("w", "warmup")
        + line("a", "profiling")
        + line("b", "profiling", True)
        + line("c", "profiling", error={"code": 500})
    )
    assert read(content, "id", "completed") == [("a", True), ("b", False), ("c", False)]


def test_vllm_bench(read):
    document = {"start_times": [5.0], "ttfts": [0.25], "itls": [[0.5, 0.25]], "output_lens": [3], "errors": [""]}
    assert read(json.dumps(document), *TOKENS) == [
        (5 * 10**9, 6 * 10**9, True, 250_000_000, [500_000_000, 250_000_000])
    ]
    with pytest.raises(tracekit.InputError, match="--save-detailed"):
        read(json.dumps({"total_output_tokens": 3}), "id")


@pytest.mark.parametrize(
    ("content", "message"),
    [("0,1\n", "--request-columns"), ("start,end\n5,1\n6,2\n", "end before"), ("start,latency\n1,2\n", "latency_ms")],
)
def test_bad_logs_are_refused(read, content, message):
    with pytest.raises(tracekit.InputError, match=message):
        read(content, "id")


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("response_code", 200, 500),
        ("exception", "", "Refused"),
        ("error_msg", "nan", "x"),
        ("is_success", True, False),
        ("error", 0.0, 1.0),
        ("error", "no error", "crashed"),
        ("status", "NO_ERROR", "load_shed"),
        ("status", "finished", "crashed"),
    ],
)
def test_outcomes_under_their_usual_names(read, column, good, bad):
    assert read(f"start,end,{column}\n0,1,{good}\n1,2,{bad}\n", "completed") == [(True,), (False,)]


def test_an_outcome_that_is_not_understood_is_a_warning(tmp_path):
    (path := tmp_path / "log").write_text("start,end,upstream_failed\n0,1,1\n")
    assert [one.code for one in read_request_log(path, Options()).notices] == ["outcome_unread"]


def test_columns_that_look_alike(read):
    jmeter = "timeStamp,elapsed,responseCode,threadName,Latency\n1768298400000,800,200,t,50\n"
    assert read(jmeter, "end_ns") == [(EPOCH + 800 * 10**6,)]
    content = "start_ms,latency,tokens,output_tokens,first_token_ms,backend\n5000,2,1100,100,50,1\n"
    columns = "end_ns", "tokens", "time_to_first_token_ns", "fallback"
    assert read(content, *columns, duration_unit="s") == [(7 * 10**9, 100, 50 * 10**6, False)]


def test_a_first_token_in_another_unit_than_the_start(read):
    waits = read("start_s,end_s,first_token_ms\n10,11,50\n11,12,60\n12,13,-1\n", "time_to_first_token_ns")
    assert waits == [(50 * 10**6,), (60 * 10**6,), (None,)]
    assert read("start_s,end_s,first_token_ms\n10,11,10050\n", "time_to_first_token_ns") == [(50 * 10**6,)]
    with pytest.raises(tracekit.InputError, match="after their request's end"):
        read("start_s,end_s,ttft_s\n10,11,50\n", "time_to_first_token_ns")


def test_a_spreadsheets_row_of_totals_is_no_request(read):
    assert read("id,start_s,end_s\na,1,2\nb,2,3\nTotal,3,5\n", "id") == [("a",), ("b",)]


def test_a_status_that_only_holds_the_letters_of_a_failure_is_not_taken_for_one(read):
    with pytest.raises(tracekit.InputError, match="--ok-status"):
        read("start,end,status\n0,1,FINISHED_STOPPED\n", "completed")
