"""Damaged input gives a result or one of our errors, and never any other exception.

HYPOTHESIS_PROFILE=thorough runs many more cases.
"""

import contextlib
import functools
import io
import json
import re
import sqlite3
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracekit
from tests import sketch
from tests.pytorch_trace import event, recording_text, text_of
from tracekit.simulate.export import START_EPOCH_NS, capture_bytes
from tracekit.simulate.faults import pipeline

TOKENS = [
    *(
        b"",
        b"-",
        b"0",
        b"-1",
        b"1e308",
        b"1e-320",
        b"nan",
        b"inf",
        b"9" * 19,
        b"9" * 400,
        b"0.0",
        b"null",
        b"true",
        b"[N/A]",
    ),
    *(
        b'"',
        b"'",
        b",",
        b";",
        b"\t",
        b"\n",
        b"\0",
        b"\xff",
        b"=",
        b"{",
        b"}",
        b"[]",
        b"{}",
        b'""',
        b"(",
        b"%",
        b"\\",
        b" ",
        b"[" * 3000,
    ),
    *(
        "٣²".encode(),
        b"2026/13/45 25:61:61",
        b"1970-01-01T00:00:00Z",
        b"9999-12-31 23:59:59",
        b"1979-05-27",
        b"<b>",
        b'"\\u0000"',
    ),
]
VALUES = [None, 0, -1, 1, 7, 2**31, 2**40, 2**62, 2**63 - 1, -(2**63), 1.5, "text", b"\xff"]
EDITS = st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 5), st.integers(0, 10**6)), min_size=1, max_size=3)
SECONDS = range(12)
POWER = [
    "timestamp, index, power.draw [W], temperature.gpu, clocks_event_reasons.active\n"
    + "".join(f"2026/01/01 00:00:{at:02}.000, {gpu}, {100 + at}.5 W, 60, 0x4\n" for at in SECONDS for gpu in (0, 1)),
    "".join(f"Time,01-01-2026 00:00:{at:02}.000,Watts,{400 + at}.00,Mark,x\n" for at in SECONDS),
    "".join(
        f"01-01-2026 00:00:{at:02} RAM 10/20MB gpu@40.5C VDD_IN {5000 + at}mW/5000mW VDD_SOC 900mW/900mW\n"
        for at in SECONDS
    ),
    "#Entity   POWER   TMPTR\nID        W       C\n" + "".join(f"GPU 0     {100 + at}.0   60\n" for at in SECONDS),
    "".join(json.dumps({"time": START_EPOCH_NS / 1e9 + at, "gpu": 0, "power_mw": 10**5 + at}) + "\n" for at in SECONDS),
]
REQUESTS = [
    "id,start,end,status,tenant,tokens,attempt\n"
    + "".join(f"{at},2026-01-01T00:00:{at:02}.1Z,2026-01-01T00:00:{at:02}.9Z,ok,a,5,1\n" for at in SECONDS),
    "start_ns,latency_ms,correct,ttft_ms,deadline_ms\n"
    + "".join(f"{START_EPOCH_NS + at * 10**9},20.5,1,5,30\n" for at in SECONDS),
    json.dumps(
        {
            "experiments": [
                {
                    "requests": [
                        {
                            "timestamp": START_EPOCH_NS + at * 10**9,
                            "response_timestamps": [START_EPOCH_NS + at * 10**9 + 5],
                        }
                        for at in range(3)
                    ]
                }
            ]
        }
    ),
    json.dumps(
        {
            "start_times": [1.0, 2.0],
            "ttfts": [0.1, 0.2],
            "itls": [[0.1], [0.1, 0.2]],
            "output_lens": [2, 3],
            "errors": ["", ""],
        }
    ),
    "".join(
        json.dumps(
            {
                "metadata": {
                    "x_request_id": str(at),
                    "request_start_ns": START_EPOCH_NS + at * 10**9,
                    "request_end_ns": START_EPOCH_NS + at * 10**9 + 9,
                    "was_cancelled": False,
                },
                "error": None,
            }
        )
        + "\n"
        for at in range(3)
    ),
]
FMA = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
NCU = [
    '==PROF== x\n"ID","Kernel Name","Block Size","Grid Size","CC","Metric Name","Metric Unit","Metric Value"\n'
    + "".join(
        f'"0","k<1>(int)","(1, 1, 1)","(2, 1, 1)","8.6",{metric}\n'
        for metric in (
            '"gpu__time_duration.sum","ms","5.74"',
            f'"{FMA}","inst","1,000,000"',
            '"dram__bytes.sum","Mbyte","4.30"',
        )
    ),
    f'"ID","Kernel Name","CC","gpu__time_duration.sum","{FMA}","dram__bytes.sum"\n'
    '"","","","us","inst","byte"\n"0","k","9.0","5.5","10","20"\n',
]
CONFIG = """request = 'step \\d+'
skip = 1
window = "0s:9s"
deadline = "35ms"
threshold = "5%"
hourly_cost = 1.5
peak_compute = { fp32 = "15Top/s" }
counts = { k = "36Gop, 3.6GB" }
[budget]
latency_p95 = "35ms"
goodput = 580
kernel_share = { min = "40%" }
cycle = "+5%"
forbid = ["late_host"]
[budget.class.a]
goodput = "1/s"
"""
STUDY = """choose = "smallest"
[objective]
deadline = "900ms"
goodput = 1
headroom = "1%"
quality = 0.5
[options]
hourly_cost = 2
[[run]]
parameters = { size = 8 }
request_log = "r.csv"
power = "p.csv"
quality = 1
[run.soak]
request_log = "r.csv"
[[run]]
path = "cpu"
parameters = { size = 8 }
request_log = "r.csv"
"""


def edited(text, edits):
    """Replaces, inserts or repeats a word, drops or repeats a line, or cuts the text short."""
    content = text.encode()
    for place, kind, choice in edits:
        parts = content.splitlines(keepends=True) if kind in (3, 4) else re.findall(rb"[\w.]+|[^\w.]", content)
        at, token = place % max(len(parts), 1), TOKENS[choice % len(TOKENS)]
        old = b"".join(parts[at : at + 1])
        new = [token, token + old, token, b"", old * 2, b""][kind]
        content = b"".join([*parts[:at], new, *parts[at + 1 :] * (kind != 5 or choice % 4 > 0)])
    return content


def render(result):
    result.show(io.StringIO())
    return result.to_html(), result.to_markdown(), result.to_json()


@functools.cache
def steps():
    return sketch.steady_steps(12).save()


@functools.cache
def summary():
    return tracekit.analyze(steps(), deadline="1ms").to_json()


@functools.cache
def capture():
    return capture_bytes(pipeline("event_wait", 12))


def power_log(path, pick, edits):
    path.write_bytes(edited(POWER[pick % len(POWER)], edits))
    return tracekit.analyze_power(path, interval="1s" if pick % len(POWER) == 3 else None, date_order="mdy")


def request_log(path, pick, edits):
    path.write_bytes(edited(REQUESTS[pick % len(REQUESTS)], edits))
    return tracekit.analyze_power(path.with_name("p.csv"), request_log=path, deadline="35ms")


def ncu_export(path, pick, edits):
    path.write_bytes(edited(NCU[pick % len(NCU)], edits))
    return tracekit.roofline(path, peak_compute="1Top/s", peak_bandwidth="1TB/s")


def config_file(path, pick, edits):
    path.write_bytes(edited(CONFIG, edits))
    return (
        tracekit.check(steps(), config=path, baseline=steps()) if pick % 2 else tracekit.analyze(steps(), config=path)
    )


def study_file(path, pick, edits):
    path.write_bytes(edited(STUDY, edits))
    return tracekit.study(path)


def saved_summary(path, pick, edits):
    text = summary()
    numbers = list(re.finditer(r"(?<=[ ,\[])(\d+(\.\d+)?|null)(?=[,\]\n])", text))
    for place, _, choice in edits[: pick % 4]:
        found = numbers[place % len(numbers)]
        text = text[: found.start()] + ["0", "-1", "null", str(2**63), "9" * 400][choice % 5] + text[found.end() :]
    path.write_bytes(edited(text, edits[pick % 4 :]))
    budgets = {
        "latency_p95": "+1%",
        "cycle": "1s",
        "kernel_share": "9%",
        "idle_share": "9%",
        "exposed_copy": "1s",
        "goodput": 1,
    }
    render(tracekit.check(path, budgets, baseline=path))
    return tracekit.diff(tracekit.analyze(steps()), path)


def capture_bytes_changed(path, pick, edits):
    content = bytearray(capture())
    for place, kind, choice in edits:
        # Page headers and the ends of pages hold most of what is not empty.
        page = place % (len(content) // 4096) * 4096
        content[page + (choice % 120 if kind % 2 else 4095 - choice % 600)] = choice // 7 % 256
    path.write_bytes(content)
    return tracekit.analyze(path)


def capture_values_changed(path, pick, edits):
    path.write_bytes(capture())
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE NOT pk"
        ).fetchall()
        for place, kind, choice in edits:
            table, column = columns[place % len(columns)]
            database.execute(
                f'UPDATE {table} SET "{column}" = ? WHERE rowid % {1 + 3 * kind} = {min(kind, 1)}',
                [VALUES[choice % len(VALUES)]],
            )
    return tracekit.analyze(path)


@functools.cache
def pytorch_text():
    host = [
        event("cpu_op", "aten::mm", 9000, 99000, Input_Dims=[[2, 3], [3, 4]], Input_type=["float", "float"]),
        event("python_function", "train.py(3): main", 0, 99000),
        event("python_function", "nn.Module: Linear_0", 8000, 99000),
    ]
    trace = recording_text(pipeline("event_wait", 3))
    return trace.replace('"traceEvents": [', text_of(host).partition("}], ")[2].removesuffix("]}") + ", ")


def pytorch_trace(path, pick, edits):
    """Most edits would only break the JSON, so on odd picks numbers are replaced by other values."""
    text = pytorch_text()
    for place, _, choice in edits if pick % 2 else ():
        numbers = list(re.finditer(r"(?<=[ \[])-?\d[\d.]*(?=[,\]}])", text))
        found, value = numbers[place % len(numbers)], VALUES[choice % (len(VALUES) - 1)]
        text = text[: found.start()] + json.dumps(value) + text[found.end() :]
    path.write_bytes(edited(text, [] if pick % 2 else edits))
    return tracekit.analyze(path)


TARGETS = [
    power_log,
    request_log,
    ncu_export,
    config_file,
    study_file,
    saved_summary,
    capture_bytes_changed,
    capture_values_changed,
    pytorch_trace,
]


def attempt(target, pick, edits):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "p.csv").write_text(POWER[0])
        Path(scratch, "r.csv").write_text(REQUESTS[0])
        return render(target(Path(scratch, "input"), pick, edits))


@pytest.mark.parametrize("target", TARGETS)
def test_every_seed_is_sound_until_it_is_edited(target):
    assert all(all(attempt(target, pick, [])) for pick in range(5))


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=settings().max_examples * 2 // 5)
@given(st.integers(0, 19), EDITS)
def test_damage_gives_a_result_or_one_of_our_errors(target, pick, edits):
    with contextlib.suppress(tracekit.TracekitError):
        attempt(target, pick, edits)
