import shlex

import pytest

from tracekit import UsageError
from tracekit.core import units
from tracekit.options.options import Options
from tracekit.trace.kernel_names import matching, short_name


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [("35ms", 35_000_000), (" 1.5 s", 1_500_000_000), ("2µs", 2000), ("0", 0), ("155.330248986s", 155_330_248_986)],
)
def test_durations_are_read_exactly(text, nanoseconds):
    assert units.parse_duration(text) == nanoseconds == units.parse_duration(units.exact_duration(nanoseconds))


def test_three_significant_figures():
    shown = [units.duration(value) for value in (0, 999, 1000, 23_850_001, 999_600_000, 4_000 * 10**9)]
    assert shown == ["0 ns", "999 ns", "1.00 µs", "23.9 ms", "1.00 s", "4,000 s"]
    assert (units.bandwidth(19 * 10**9, 10**9), units.percent(1, 10**6)) == ("19.0 GB/s", "<0.1%")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"deadline": "35"}, "such as 35ms"),
        ({"deadline": "1,5s"}, "not a duration"),
        ({"deadline": "-1s"}, "more than zero"),
        ({"window": "5s:2s"}, "earlier time first"),
        ({"window": "5s"}, "START:END"),
        ({"request": "step ("}, "not a regular expression"),
        ({"scope": "wide"}, "auto, range, widen"),
        ({"skip": -1}, "whole number"),
        ({"skip": True}, "whole number"),
        ({"reqest": "a"}, "Did you mean 'request'"),
    ],
)
def test_bad_options_say_what_to_write(values, message):
    with pytest.raises(UsageError, match=message):
        Options.parse(values)


def test_options_are_written_back_as_flags():
    flags = Options.parse({"request": r"Batch \d+", "window": "2500ms:", "communication": ["a*", "b"]}).flags()
    expected = ["--request", r"Batch \d+", "--window", "2.5s:", "--communication", "a*", "--communication", "b"]
    assert shlex.split(flags) == expected


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("saxpy(double *, int)", "saxpy"),
        ("void a::(anonymous namespace)::norm<float, (bool)1>(T1)", "norm"),
        (
            "void at::elementwise_kernel<4, at::BinaryFunctor<float, MulFunctor<float>>>(int)",
            "elementwise_kernel<MulFunctor>",
        ),
        ("void lib::gemm<lib::Traits<lib::Ampere, (int)256, (", "gemm"),
        ("void xmma::gemm::kernel<xmma::Traits>(T1)", "xmma::gemm::kernel"),
        ("memcpy host to device", "memcpy host to device"),
        ("Data loading (epoch)", "Data loading (epoch)"),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


def test_communication_is_told_by_function_or_namespace():
    names = [
        "ncclDevKernel_AllReduce(ncclDevComm *)",
        "void vllm::cross_device_reduce_1stage<half, 2>(int)",
        "void deep_ep::intranode::dispatch<8>(int)",
        "void pack<ncclFloat>(ncclComm *)",
    ]
    assert matching(names, ("nccl*", "cross_device_reduce*", "deep_ep*")).tolist() == [True, True, True, False]
