"""Power from AMD's tools, the host, BMCs and Prometheus. Each made-up log follows its tool's own layout."""

import json
from pathlib import Path

import pytest

import tracekit
from tests.sketch import warnings
from tracekit.read.tabular.text import MOST_TEXT_BYTES

EPOCH = 1_768_298_400
# With 100, 200 and 300 W a second apart, a sensor has 400 J; if each is the mean of the second before, 500 J.
POLLS = [(0, 100), (1, 200), (2, 300)]


@pytest.fixture
def read(tmp_path):
    def analyze(content, **options):
        (path := tmp_path / "log").write_text(content)
        return tracekit.analyze_power(path, **options)

    return analyze


def polled(template, head=""):
    return head + "".join(template.format(s=s, t=EPOCH + s, w=watts) for s, watts in POLLS)


def charged(result):
    energy = result.summary.energy
    return energy.boundary, {sensor.id: round(sensor.energy_j, 3) for sensor in energy.sensors if sensor.charged}


ROCM_BANNER = "===== ROCm System Management Interface =====\n"
DATE = "Tue Jan 13 10:00:0{s} UTC 2026\n"
GPU_LOGS = {
    "rocm-smi text": polled(DATE + ROCM_BANNER + "GPU[0]\t\t: Current Socket Graphics Package Power (W): {w}.0\n"),
    "rocm-smi table": polled(
        "{t}\n"
        + ROCM_BANNER
        + "0   2   0x74a1,   60024  50.0°C   {w}.0W   NPS1, SPX, 0   59Mhz  0%  auto  750.0W  0%\n"
    ),
    "rocm-smi csv": polled(
        DATE + "device,Max Graphics Package Power (W),Average Graphics Package Power (W)\ncard0,560.0,{w}.0\n\n"
    ),
    "rocm-smi json": polled(
        '{t}.000\n{{"card0": {{"GPU use (%)": "9", "Average Graphics Package Power (W)": "{w}"}}}}\n'
    ),
    "amd-smi csv": polled("{t},0,{w},850,ENABLED\n", "timestamp,gpu,socket_power,gfx_voltage,power_management\n"),
    "amd-smi monitor csv": polled(
        "{t},0,0,{w},750\n", "'CTRL' + 'C' to stop\ntimestamp,gpu,xcp,power_usage,max_power\n"
    ),
    "amd-smi monitor": polled(
        "{t}    0    0  {w} W   750 W   54 °C\n{t}    0    1  {w} W   750 W   54 °C\n",
        " TIMESTAMP  GPU  XCP  POWER  PWR_CAP   GPU_T\n",
    ),
    "amd-smi json": "\n".join(
        json.dumps(
            {"gpu_data": [{"timestamp": EPOCH + s, "gpu": 0, "power": {"socket_power": {"value": w, "unit": "W"}}}]},
            indent=2,
        )
        for s, w in POLLS
    ),
    "hwmon": polled("{t},card0,{w}000000\n", "timestamp,device,power1_average\n"),
    "a script's stamps": polled("20260113_10000{s},7,{w}\n", "time,gpu_util,power\n"),
}


@pytest.mark.parametrize("name", GPU_LOGS)
def test_a_gpus_log(read, name):
    boundary, sensors = charged(read(GPU_LOGS[name]))
    assert (boundary, list(sensors.values())) == ("gpu", [400])


HOST_LOGS = {
    "turbostat by core": polled(
        "Time_Of_Day_Seconds\tCore\tCPU\tPkgWatt\tCorWatt\n{t}.5\t-\t-\t{w}\t50\n{t}.5\t0\t0\t{w}\t50\n{t}.5\t0\t4\n",
        "turbostat version 2022.10.04\nRAPL: 5825 sec. Joule Counter Range, at 45 Watts\n",
    ),
    "turbostat in joules": polled("{t}.5\t{w}.00\n", "Time_Of_Day_Seconds\tPkg_J\n"),
    "perf": "# started\n" + "".join(f"  {s}.000000000   {w}.00 Joules power/energy-pkg/\n" for s, w in POLLS[1:]),
    "perf -x": "".join(f"{s}.000000000,{w}.00,Joules,power/energy-pkg/,9,100.00,,\n" for s, w in POLLS[1:]),
    "a counter beside its parts": "Time,PP0_ENERGY (J),PACKAGE_ENERGY (J)\n0,1,1000\n1,50,1200\n2,90,1500\n",
    "counters by domain": "time,domain,energy_uj\n"
    + "".join(f"{s},package-0,{j}000000\n{s},core,{j}000\n" for s, j in ((0, 1000), (1, 1200), (2, 1500))),
    "a stated range": "time,energy_uj,max_energy_range_uj\n"
    + "".join(f"{s},{j}000000,1300000000\n" for s, j in ((0, 1000), (1, 1200), (2, 200))),
    "AMD's range": "time,package_j\n0,65300\n1,65500\n2,267.389013\n",
    "a counter that is polled too fast": "time,cpu_energy_j\n0,0\n0.5,0\n1,200\n1.5,200\n2,500\n",
}


@pytest.mark.parametrize("name", HOST_LOGS)
def test_a_hosts_log_counts_each_interval_whole(read, name):
    result = read(HOST_LOGS[name])
    boundary, sensors = charged(result)
    assert (boundary, list(sensors.values()), warnings(result)) == ("host", [500], set())


DCMI = "    Instantaneous power reading:     {w} Watts\n    Maximum during sampling period:   900 Watts\n"
SYSTEM_LOGS = {
    "ipmitool dcmi": polled(DCMI + "    IPMI timestamp:      Tue Jan 13 10:00:0{s} 2026\n"),
    "newer ipmitool dcmi": polled(
        DCMI + "    IPMI timestamp:      01/02/2026 11:00:0{s} PM UTC    Sampling period: 1\n"
    ),
    "FreeIPMI": polled("Current Power     : {w} Watts\nTime Stamp        : 12/29/2025 - 08:58:0{s}\n"),
    "ipmitool sdr": polled(DATE + "PS1 Input Power | 50 Watts | ok\nPwr Consumption | {w} Watts | ok\n"),
    "ipmitool sensor": polled("{t}\nPSU1_PIN | {w}.000 | Watts | ok | na\nPSU1_POUT | 90.000 | Watts | ok | na\n"),
    "a script": polled("{t},5,{w}\n", "timestamp,gpu_util,bmc_watts\n"),
}


@pytest.mark.parametrize("name", SYSTEM_LOGS)
def test_a_whole_systems_log(read, name):
    boundary, sensors = charged(read(SYSTEM_LOGS[name]))
    assert (boundary, list(sensors.values())) == ("system", [400])


def test_a_counter_that_is_reset_is_not_taken_for_a_wrap(read):
    result = read("time,package_j\n0,5000\n1,5100\n2,5200\n3,20\n4,120\n")
    assert (result.summary.energy.total_j, warnings(result)) == (400, {"implausible_power"})


def test_a_table_of_results_is_no_counter(read):
    with pytest.raises(tracekit.InputError, match="no counter"):
        read("timestamp,energy_j\n" + "".join(f"{EPOCH + s},{joules}\n" for s, joules in enumerate((9, 7, 8, 6, 9, 8))))


def test_what_prometheus_wrote_counts_a_partitioned_gpu_once():
    result = tracekit.analyze_power(Path(__file__).with_name("tool_outputs") / "prometheus.json")
    assert charged(result) == ("gpu", {"0": 4 * 200, "1": 4 * 100})
    assert result.summary.energy.sensors[0].model == "NVIDIA A100"


def prometheus(*series, kind="matrix"):
    result = [{"metric": labels, "values": [[EPOCH + s, str(w)] for s, w in points]} for labels, points in series]
    return json.dumps({"status": "success", "data": {"resultType": kind, "result": result}})


def test_prometheus_series_follow_their_gpu_and_hide_their_host(read):
    gpu = {"__name__": "DCGM_FI_DEV_POWER_USAGE", "gpu": "0", "Hostname": "secret-a"}
    result = read(
        prometheus(
            (gpu | {"pod": "old"}, POLLS[:2]),
            (gpu | {"pod": "new"}, POLLS[1:]),
            (gpu | {"Hostname": "secret-b"}, POLLS),
            (gpu | {"__name__": "DCGM_FI_DEV_GPU_TEMP"}, POLLS),
        )
    )
    assert charged(result) == ("gpu", {"host1:0": 400, "host2:0": 400})
    assert "secret" not in result.to_json() and not warnings(result)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (prometheus(kind="vector"), "one moment"),
        (prometheus(), "matched no series"),
        (prometheus(({"__name__": "DCGM_FI_DEV_GPU_UTIL", "Hostname": "a"}, POLLS)), "no power column"),
    ],
)
def test_the_wrong_prometheus_query_is_refused(read, content, message):
    with pytest.raises(tracekit.InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("header", "row", "boundary", "watts"),
    [
        ("gpu0_power_w,gpu1_power_w,total_gpu_power_w", "100,50,150", "gpu", 150),
        ("gpu0_power,gpu0_mem_power,gpu0_power_limit", "100,20,300", "gpu", 100),
        ("total_gpu_power_w", "5600", "gpu", 5600),
        ("power_w,power_avg_10s", "100,90", "unknown", 100),
        ("pkg_w,core_w,dram_w", "100,70,10", "host", 110),
        ("socket0-package-power,core0-power,core1-power", "100,5,5", "host", 100),
        ("cpu_power_w,wall_power_w", "60,210", "system", 210),
        ("psu1_watts,psu2_watts", "300,280", "system", 580),
        ("module_power_w,tokens_per_watt", "800,3", "module", 800),
        ("Processor Power_0(Watt),IA Power_0(Watt),Package PL1_0(Watt),Package PL2_0(Watt)", "10,6,45,90", "host", 10),
        (
            "GPU Clock [MHz],Board Power Draw [W],GPU Chip Power Draw [W],PCIe Slot Power [W]",
            "9,220,150,40",
            "gpu",
            220,
        ),
        ("gpu0_mig0_power,gpu0_mig1_power", "90,90", "gpu", 90),
    ],
)
def test_titles_say_what_is_measured_and_what_adds(read, header, row, boundary, watts):
    result = read(polled("{t}," + row + "\n", f"timestamp,{header}\n"))
    assert (result.summary.energy.boundary, result.summary.energy.mean_w, warnings(result)) == (boundary, watts, set())


def test_sensors_that_miss_the_files_own_total_are_flagged(read):
    assert warnings(read(polled("{t},100,100,{w}0\n", "timestamp,node1_w,node2_w,total_w\n"))) == {"totals_disagree"}


@pytest.mark.parametrize("wild", ["-5", "0", "752", "65535", "4294967.295"])
def test_a_reading_that_the_gpu_cannot_have_drawn_is_skipped(read, wild):
    rows = "".join(f"{s},{wild if s == 2 else 60},80\n" for s in range(6))
    result = read("time,power.draw [W],power.limit [W]\n" + rows)
    energy = result.summary.energy
    assert (energy.total_j, energy.skipped_rows, warnings(result)) == (300, 1, {"implausible_power"})


def test_a_dead_gpu_is_left_out_of_the_sum(read):
    result = read(polled("{t},0,{w}\n{t},1,0\n", "timestamp,gpu,power_w\n"))
    assert (charged(result), warnings(result)) == (("gpu", {"0": 400}), {"implausible_power"})


def test_an_unreadable_reading_is_quoted(read):
    (warning, _) = read("time,power_w\n0,100\n1,1O0\n2,100\n").summary.warnings
    assert (warning.code, "'1O0'" in warning.message) == ("unreadable_cells", True)


def test_a_plain_log_over_the_limit_is_refused_by_its_size(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MOST_TEXT_BYTES + 1)
    # Had it been read, its zeros would have been refused as not being text.
    with pytest.raises(tracekit.InputError, match=r"more than 4\.00 GB"):
        tracekit.analyze_power(path)


def test_a_list_of_counters_as_wide_as_the_readings_is_passed_over(read):
    legend = "COUNTER ID,NAME,UNIT\n1,socket0-package-power,W\n\nRECORDS\nRecordId,Timestamp,socket0-package-power\n"
    assert charged(read(polled("{s},9:5:{s}:7,{w}\n", legend))) == ("host", {"cpu0": 400})


def test_a_point_among_semicolons_may_group_thousands(read):
    content = "time;node_watts\n0;3.000\n1;3.500\n"
    with pytest.raises(tracekit.InputError, match="--decimal"):
        read(content)
    assert read(content, decimal=",").summary.energy.total_j == 3250
    assert read(content.replace("1;", "1.0;")).summary.energy.total_j == 3.25


def test_a_trainings_epoch_and_step_time_are_no_stamps(read):
    assert charged(read(polled("0,{t},{w}\n", "epoch,time,gpu_power_w\n"))) == ("gpu", {"0": 400})
    with pytest.raises(tracekit.InputError, match="--interval"):
        read("step_time,power_w\n0.5,100\n0.4,100\n0.6,100\n")
