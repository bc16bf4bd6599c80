"""One question has one answer: no output of a real capture contradicts itself."""

import functools
import io
import re

import pytest

import tracekit
from tests import needs
from tracekit.core.units import duration, significant
from tracekit.schema.vocabulary import IdleCause

FOLDERS = ("captures", "field", "pairs", "server", "kineto")
FILES = sorted(f"{folder}/{path.name}" for folder in FOLDERS for path in (needs.SHARED / "data" / folder).glob("*.gz"))
# These rules offer nothing but idle time back.
# A command stays on one line, so that it can be pasted.
COMMANDS = ("  tracekit ", "  nsys ")
IDLE_RULES = {"late_host", "launch_bound", "allocation", "module_load", "unseen_dependency", "profiler_overhead"}


class NarrowTerminal(io.StringIO):
    def isatty(self):
        return True


def printed(result, stream, full=True):
    result.show(stream, full=full)
    return re.sub(r"\x1b\[[\d;]*m", "", stream.getvalue())


@functools.lru_cache(maxsize=1)
def analysed(name):
    return tracekit.analyze(needs.real_file(name))


def check_one_time_and_one_rate(summary, text):
    headline = summary.headline
    assert sum(headline.parts_ns.values()) == headline.time_ns and min(headline.parts_ns.values()) >= 0
    measured = re.sub(r"it could reach \S+ \w+/s \(modelled\)", "", text)
    rates = set(re.findall(r"([\d.,]+) (?:steps|batches|requests)/s", measured))
    assert len(rates) <= 1
    if headline.kind == "step":
        assert rates <= {significant(1e9 / headline.time_ns)}
        assert re.findall(r"(?:Step time|Batch time|GPU span) ([\d.,]+ \S?s)", text) == [duration(headline.time_ns)]
        assert not re.search(r"\b(Latency|cycle) ", text)


def check_gains(summary):
    scored = next(device for device in summary.devices if device.id == summary.verdict.device).throughput
    findings = [*summary.findings, *summary.minor_findings]
    assert all(0 <= finding.likely_gain_share <= finding.gain_share <= 1 for finding in findings)
    assert sum(finding.gain_ns for finding in findings if finding.rule in IDLE_RULES) <= sum(scored.idle_ns.values())
    if summary.headline.kind == "step":
        idle_per_step = sum(summary.headline.parts_ns[cause] for cause in IdleCause.labels())
        # The step time also holds the pause that the scored time lacks before the first step.
        assert (idle_per_step + len(IdleCause)) * summary.headline.count >= sum(scored.idle_ns.values())


@pytest.mark.parametrize("name", FILES or ["no-real-captures"])
def test_a_report_agrees_with_itself(name, monkeypatch):
    result = analysed(name)
    summary, text = result.summary, " ".join(printed(result, io.StringIO()).split())
    if summary.headline:
        check_one_time_and_one_rate(summary, text)
    if summary.verdict.device is not None:
        check_gains(summary)
    assert max(map(float, re.findall(r"([\d.]+)%", text)), default=0) <= 100
    assert not ("warm-up" in text and re.search("[Nn]o warm-up", text))
    assert {"damaged_records", "clock_offset"}.isdisjoint(warning.code for warning in summary.warnings)
    assert needs.SECRET not in text + result.to_json() + result.to_markdown()

    # At 80 columns every number and every word of the wide output is still whole.
    monkeypatch.setenv("COLUMNS", "80")
    narrow = printed(result, NarrowTerminal())
    words = {word for word in text.split() if len(word) < 60 and "\N{BOX DRAWINGS LIGHT HORIZONTAL}" not in word}
    # A word that is wider than any line is folded, at another place on each.
    unfolded = "".join(narrow.split())
    assert [word for word in words - set(narrow.split()) if len(word) < 10 or word not in unfolded] == []
    assert [line for line in narrow.splitlines() if len(line) > 80 and not line.startswith(COMMANDS)] == []
    assert len(printed(result, io.StringIO(), full=False).splitlines()) <= 45
