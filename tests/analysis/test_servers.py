"""Two real servers on a CPU, against their own records of admission, and a token server worked out by hand."""

import csv
import statistics

import pytest

import tracekit
from tests import needs
from tests.analysis.test_energy import table
from tests.sketch import Sketch


def rows_of(name):
    with needs.real_file(f"server/{name}.csv").open() as file:
        return list(csv.DictReader(file))


def served(name, **options):
    log = needs.real_file(f"server/{name}.requests.csv")
    return tracekit.analyze(needs.real_file(f"server/{name}.sqlite.gz"), request_log=log, **options)


@pytest.mark.parametrize("name", ["embed", "tokens"])
def test_the_wait_for_admission_is_the_servers_own(name):
    truth = {row["id"]: float(row["admitted"]) - float(row["arrived"]) for row in rows_of(f"{name}.admissions")}
    errors = [abs(dwell / 1e9 - truth[id]) for id, dwell in served(name).requests.select("id", "dwell_ns").rows()]
    assert statistics.mean(errors) < 0.0015


def test_the_slow_requests_of_a_token_server_simply_produce_more_tokens():
    texts = [pattern.text for pattern in served("tokens").summary.requests.tail.patterns]
    assert len(texts) == 1 and texts[0].startswith("they produce more tokens")


def test_a_backlog_in_which_every_request_completes_is_an_overload():
    result = served("embed", deadline="100ms")
    assert (len(result.summary.outcomes.overloads), result.summary.outcomes.outages) == (1, [])
    assert "Overload" in result.to_markdown() and " lost" not in result.to_markdown()


def test_goodput_counts_those_that_meet_both_token_deadlines():
    def meets(row):
        start, first, end = (float(row[key]) for key in ("start", "first_token", "end"))
        return first - start <= 0.010 and (end - first) / (int(row["tokens"]) - 1) <= 0.0042

    expected = sum(map(meets, rows_of("tokens.requests")))
    found = served("tokens", ttft_deadline="10ms", tpot_deadline="4.2ms")
    assert 0 < expected == found.summary.outcomes.total.successes == found.requests["success"].sum() < 34


def test_a_token_deadline_that_the_log_cannot_check_is_an_error():
    with pytest.raises(tracekit.UsageError, match="first_token"):
        _ = served("embed", ttft_deadline="10ms").summary


def test_the_demos_slow_requests_fall_in_four_bursts():
    samples = needs.ROOT / "sample_traces"
    tail = tracekit.analyze(
        samples / "orchid.sqlite", request_log=samples / "orchid.requests.csv"
    ).summary.requests.tail
    assert "All 97 fall in 4 bursts" in tail.patterns[0].text


def token_server(steps, requests):
    """Steps are (prefilled, decoded), and last 100 with a kernel from 10 to 90. Requests are (start, first, end)."""
    sketch = Sketch()
    for number, (prefilled, decoded) in enumerate(steps):
        at = 100 * (number + 1)
        sketch.range(f"execute_context_{prefilled}(9)_generation_{decoded}({decoded})", at, at + 100)
        sketch.kernel(at + 10, at + 10, at + 90)
    return sketch.analyze(
        request_log=table(
            "start_ns,ttft_ns,end_ns,tokens", [(start, first - start, end, 3) for start, first, end in requests]
        )
    )


def test_ttft_and_decoding_have_their_own_terms():
    # The first is prefilled in the step at 100. The second arrives during that, and waits out a decode step too.
    result = token_server([(1, 0), (0, 1), (1, 0), (0, 2), (0, 1)], [(95, 200, 500), (150, 400, 600)])
    assert result.requests["dwell_ns"].to_list() == [5, 150]
    tokens = result.summary.requests.tokens
    assert tokens.first_token_ns == {"behind_prefill": 50, "dwell": 5 + 100, "kernel": 2 * 80, "host_gap": 2 * 20}
    assert (tokens.decoding_ns, tokens.later_tokens) == (
        {"behind_prefill": 100, "kernel": 4 * 80, "host_gap": 4 * 20},
        4,
    )


def test_a_long_prompt_is_admitted_by_its_first_chunk_and_not_by_anothers():
    result = token_server([(1, 0), (1, 0), (1, 0), (0, 2), (0, 2)], [(90, 200, 600), (95, 400, 600)])
    assert result.requests["dwell_ns"].to_list() == [10, 105]
