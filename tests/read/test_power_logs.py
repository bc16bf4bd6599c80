import gzip
import json

import pytest

import tracekit
from tests import needs
from tests.sketch import warnings

_ANSWERS = needs.SHARED / "data" / "power" / "expected.json"
# With no data, one placeholder keeps the test visible as skipped.
EXPECTED = json.loads(_ANSWERS.read_text())["logs"] if _ANSWERS.exists() else {"no-real-logs": None}
# 100, 200 and 300 W, a second apart: 400 J.
ROWS = [
    ("2026/01/13 10:00:00.000", "100.00"),
    ("2026/01/13 10:00:01.000", "200.00"),
    ("2026/01/13 10:00:02.000", "300.00"),
]
CLEAN = "timestamp, power.draw [W]\n" + "".join(f"{time}, {watts} W\n" for time, watts in ROWS)


@pytest.fixture
def read(tmp_path):
    def analyze(*contents, **options):
        paths = [tmp_path / f"log{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tracekit.analyze_power(*paths, **options)

    return analyze


def joules(result):
    return {sensor.id: round(sensor.energy_j, 6) for sensor in result.summary.energy.sensors}


@pytest.mark.parametrize("name", EXPECTED)
def test_every_real_log_gives_its_energy_or_says_what_it_needs(cli, name):
    log = needs.real_file(f"power/{name}")
    wanted, flags = EXPECTED[name], []
    run = cli("power", log, "--json", "-")
    if "per_device" not in wanted:
        assert run.exit_code == 2 and "no power column" in run.stderr
        return
    if name.startswith(("smi-noheader", "smi-cap")):
        flags = ["--columns", "time,gpu,power"]
    elif "needs an interval" in [device.get("energy_j") for device in wanted["per_device"].values()]:
        flags = ["--interval", "1s"]
    if flags:
        assert run.exit_code == 2 and flags[0] in run.stderr
        run = cli("power", log, "--json", "-", *flags)
    summary = json.loads(run.stdout)
    assert [sensor["id"] for sensor in summary["energy"]["sensors"]] == wanted["devices"]
    for sensor in summary["energy"]["sensors"]:
        stated = wanted["per_device"][sensor["id"]]
        tolerance = 0.005 if sensor["reading"] == "instant" else 1e-6
        assert sensor["samples"] == stated["samples"]
        energy = stated.get("energy_j_if_1s_apart") or stated.get("energy_j")
        assert sensor["energy_j"] == (energy and pytest.approx(energy, rel=tolerance))
    assert ("stuck_sensor" in [notice["code"] for notice in summary["warnings"]]) == (name == "smi-frozen-power.csv")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace(",", ";").replace(".00 W", ",00 W"),
        "Power log, run 7 of 9\n\n" + CLEAN.replace("W\n", "W\n\n"),
        CLEAN.replace("100.00 W\n", "100.00 W\ntimestamp, power.draw [W]\n"),
        CLEAN.rstrip(),
        CLEAN.split("\n", 1)[1],
        "Time,Power (mW)\n" + "".join(f"13.01.2026 10:00:0{n},{n + 1}00000\n" for n in range(3)),
        "t_ms watts\n0 100\n1000 200\n2000 300\n",
        "ts,power\n2026-01-13T23:59:59+01:00,100\n2026-01-13T23:00:00+00:00,200\n2026-01-14T00:00:01+01:00,300\n",
        "time,power\n23:59:59,100\n00:00:00,200\n00:00:01,300\n",
        "".join(json.dumps({"timestamp": 1768298400 + n, "gpu": {"power_w": 100 * (n + 1)}}) + "\n" for n in range(3)),
        "timestamp,power.draw,power.draw.instant,power.limit\n"
        + "".join(f"{time},{watts},[N/A],700\n" for time, watts in ROWS),
    ],
)
def test_a_log_as_people_save_it_gives_the_clean_result(read, content):
    result = read(content)
    assert (joules(result), warnings(result)) == ({"0": 400}, set())


@pytest.mark.parametrize(
    "tail",
    [
        "2026/01/13 10:00:03.000, 4",
        "2026/01/13 10:0",
        "2026/01/13 10:00:03.000, [Unknown Error]\n",
        "2026/01/13 10:00:03.000, 18, 81 W\n",
    ],
)
def test_an_unusable_row_is_skipped_and_counted(read, tail):
    result = read(CLEAN + tail)
    assert (joules(result), result.summary.energy.skipped_rows, warnings(result)) == ({"0": 400}, 1, {"skipped_rows"})


@pytest.mark.parametrize(
    ("content", "option", "value", "total"),
    [
        ("power.draw [W]\n100 W\n200 W\n300 W\n", "interval", "1s", 400),
        ("0,100\n1,200\n2,300\n", "columns", "time,power", 400),
        ("time,power\n0,3000\n1,3000\n", "power_unit", "mW", 3),
        ("time,power\n0,100\n1000,200\n2000,300\n", "time_unit", "ms", 400),
        ("time,power\n01/02/2026 00:00:00,1\n02/02/2026 00:00:00,1\n", "date_order", "dmy", 86400),
        ("time;watts\n0;1,500\n1;1,500\n", "decimal", ",", 1.5),
        ("time,power\n" + "".join(f"{1768298400 + n // 2},100\n" for n in range(10)), "gpus", 2, 800),
    ],
)
def test_an_ambiguous_log_names_the_flag_that_settles_it(read, content, option, value, total):
    with pytest.raises(tracekit.InputError, match=f"--{option.replace('_', '-')}"):
        read(content)
    assert read(content, **{option: value}).summary.energy.total_j == pytest.approx(total)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("just words\n", "no row of numbers"),
        (b"PK\3\4\0\0\0x", "not a text file"),
        (gzip.compress(b"x" * 99)[:-9], "cut short"),
    ],
)
def test_what_is_no_log_is_refused(read, content, message):
    with pytest.raises(tracekit.InputError, match=message):
        read(content)


def test_a_clock_that_was_set_while_logging_is_refused(read):
    with pytest.raises(tracekit.InputError, match="jumps by 20,466 days after its earliest 1 reading"):
        read(CLEAN.replace("2026/01/13 10:00:00", "1970/01/01 10:00:00"))


def test_gpus_without_ids_are_told_apart_by_their_bursts(read):
    rows = "".join(
        f"2026/01/13 10:00:0{second}.00{gpu + 1}, {100 * (gpu + 1)} W\n" for second in range(5) for gpu in range(2)
    )
    assert joules(read("timestamp, power.draw [W]\n" + rows)) == {"0": 400, "1": 800}


def test_files_of_one_sensor_are_joined_but_not_counted_twice(read):
    assert joules(read(CLEAN.replace("10:00:0", "10:00:1"), CLEAN)) == {"0": 400 + 8 * 200 + 400}
    with pytest.raises(tracekit.InputError, match="already given"):
        read(CLEAN, CLEAN)


def test_two_files_that_cover_one_time_are_two_sensors_even_if_a_name_is_no_valid_text(tmp_path):
    logs = [tmp_path / "a.csv", tmp_path / "b\udcff.csv"]
    for log, watts in zip(logs, (100, 300), strict=True):
        log.write_text(
            "timestamp, power.draw [W]\n" + "".join(f"2026/01/13 10:00:0{at}, {watts} W\n" for at in range(3))
        )
    result = tracekit.analyze_power(*logs)
    assert joules(result) == {"0": 200, "b?.csv:0": 600}
    assert "sensor_in_two_logs" in {notice.code for notice in result.summary.warnings}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("#Entity   POWER\nID\n", "GPU 0     250.000"),
        ("Busy%\tPkgWatt\n", "40.1\t250.00"),
        ("", "GPU[0]\t\t: Average Graphics Package Power (W): 250.0"),
    ],
    ids=["dcgmi", "turbostat", "rocm-smi"],
)
def test_a_screen_that_stops_inside_its_last_number_loses_that_line_and_says_so(read, header, row):
    whole = header + "\n".join([row] * 4)
    assert read(whole, interval="1s").power["watts"].to_list()[-4:] == [250] * 4
    for kept in ("2", "25"):
        cut = read(whole[: whole.rindex("250")] + kept, interval="1s")
        assert set(cut.power["watts"].drop_nulls()) == {250}
        assert any("1 row" in notice.message for notice in cut.summary.warnings)


def test_rails_that_contain_one_another_are_not_added(read):
    energy = read("RAM 1/2MB VDD_IN 5000mW/1mW VDD_SOC 2000mW/1mW\n" * 3, interval="1s").summary.energy
    assert (energy.total_j, energy.boundary) == (10, "module")


def test_a_named_zone_handles_the_hour_that_repeats(read):
    content = "time,power\n2026-10-25 02:59:59,100\n2026-10-25 02:00:00,200\n2026-10-25 02:00:01,300\n"
    assert joules(read(content, timezone="Europe/Berlin")) == {"0": 400}
    assert "time_goes_back" in warnings(read(content))


def test_counter_gaps_and_throttling(read):
    rows = [(0, 0, "0x4"), (1, 100, "0x8004"), (2, 200, "0x0"), (3, 300, "0x0"), (13, 400, "0x0")]
    result = read(
        "time,power,energy_j,clocks_event_reasons.active\n"
        + "".join(f"{time},100,{counter},{bits}\n" for time, counter, bits in rows)
    )
    (sensor,) = result.summary.energy.sensors
    assert (sensor.energy_j, sensor.counter_j, sensor.capped_ns) == (1300, 400, 2 * 10**9)
    assert sensor.throttle_ns == {"sw_power_cap": 2 * 10**9, "0x8000": 10**9}
    assert warnings(result) == {"power_gaps", "counter_disagrees"}


@pytest.mark.parametrize(
    ("header", "rows", "total"),
    [
        ("package_power_w,gpu_power_w", ["65,250"], 250),
        ("ram_power,board_power,gpu_power", ["12,300,250"], 250),
        ("tdp_watts,power_watts", ["400,250"], 250),
        ("GPU (%),Power (%),Power (W)", ["{at},62,250"], 250),
        ("gpu,DCGM_FI_DEV_POWER_VIOLATION,DCGM_FI_DEV_POWER_USAGE", ["0,0,250", "1,0,100"], 350),
        ("hostname,gpu,power_w", ["secret1,0,250", "secret2,0,100"], 350),
        ("local_rank,power_w", ["0,250", "1,100"], 350),
        ("node1_gpu0_power,node1_gpu1_power,node2_gpu0_power", ["250,100,50"], 400),
        ("index,power_w", ["{at},250"], 250),
    ],
)
def test_a_scripts_other_columns_do_not_mislead(read, header, rows, total):
    lines = [f"{1_750_000_000 + at},{row.format(at=at)}" for at in range(20) for row in rows]
    result = read("\n".join([f"timestamp,{header}", *lines, ""]), time_unit="ms")
    assert (result.summary.energy.total_j, "secret" in result.to_json()) == (pytest.approx(19 * total), False)


@pytest.mark.parametrize(
    ("header", "message"),
    [("Power VDD_SOC,Power TOT,x", "could be the reading"), ("duration,emissions,gpu_power", "CodeCarbon")],
)
def test_no_column_is_picked_at_random(read, header, message):
    with pytest.raises(tracekit.InputError, match=message):
        read(f"time,{header}\n0,1,2,3\n1,1,2,3\n")


def test_a_thors_input_holds_its_other_rails(read):
    line = "06-15-2025 15:06:4{} RAM 1/2MB VDD_GPU 15000mW/15000mW VIN_SYS_5V0 7000mW/7000mW VIN 40000mW/40000mW\n"
    assert read(line.format(0) + line.format(1)).summary.energy.total_j == pytest.approx(40)


def test_a_report_that_was_cut_inside_its_last_reading_loses_that_reading(read):
    report = (
        "==============NVSMI LOG==============\nTimestamp : Tue Jan 13 10:00:0{} 2026\nGPU 00000000:01:00.0\n"
        "    Power Readings\n        Power Draw : 250.00 W\n"
    )
    result = read("".join(map(report.format, range(4))).removesuffix("0.00 W\n"))
    assert joules(result) == {"0": 500} and "skipped_rows" in warnings(result)


def test_rows_that_do_not_fit_their_header_are_not_blamed_on_the_gpu(read):
    with pytest.raises(tracekit.InputError, match="as many cells as the header"):
        read("# gpu   pwr gtemp mtemp\n    0   100    30\n    0   100    30\n", interval="1s")


@pytest.mark.parametrize(("watts", "delimiter"), [("2.0E+02", ","), ("200.0", ", "), ('"200,0"', ","), ("200,0", ";")])
def test_mlperfs_log_as_a_spreadsheet_saves_it_with_a_cell_that_cannot_be_read(read, watts, delimiter):
    cells = [watts, "#REF!", watts]
    rows = (["Time", f"12-23-2020 10:21:5{at}.000", "Watts", cell, "Volts", "230"] for at, cell in enumerate(cells))
    result = read("".join(f"{delimiter.join(row)}\n" for row in rows))
    assert list(joules(result).values()) == [400] and "unreadable_cells" in warnings(result)
