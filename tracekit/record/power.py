"""Logs the power of the GPUs, and of the host where it can be read, for as long as a block of code runs."""

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

# A GPU's sensor averages over up to a second, so the log must start before the program and end after it.
LEAD_AND_LAG_S = 2
_PERIOD_MS = 100
_STOP_TIMEOUT_S = 5

_BASIC_FIELDS = "timestamp,index,uuid,name,power.draw"
_STATE_FIELDS = "power.limit,temperature.gpu,clocks.sm,clocks_throttle_reasons.active"
# The first that the driver knows is used. Drivers before 530 have no instant power.
_FIELD_SETS = (f"{_BASIC_FIELDS},power.draw.instant,{_STATE_FIELDS}", f"{_BASIC_FIELDS},{_STATE_FIELDS}", _BASIC_FIELDS)

POWERCAP = Path("/sys/class/powercap")


def gpu_logger_command() -> list[str] | None:
    """The nvidia-smi command that logs power, or None where no GPU reports it."""
    program = shutil.which("nvidia-smi")
    for fields in _FIELD_SETS if program else ():
        query = [str(program), f"--query-gpu={fields}", "--format=csv"]
        trial = subprocess.run(query, capture_output=True, text=True, errors="replace")
        if trial.returncode == 0:
            return [*query, f"--loop-ms={_PERIOD_MS}"] if " W" in trial.stdout else None
    return None


@contextmanager
def logging_gpus(command: Sequence[str], path: Path) -> Iterator[None]:
    # In a session of its own, the logger does not get the terminal's Ctrl-C. It writes through a pipe, so that it
    # ends even if this process is killed outright.
    with (
        path.open("wb") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True) as logger,
    ):
        copier = threading.Thread(target=shutil.copyfileobj, args=(logger.stdout, log), daemon=True)
        copier.start()
        try:
            yield
        finally:
            logger.terminate()
            copier.join(_STOP_TIMEOUT_S)
            logger.kill()


def host_zones() -> list[Path]:
    """The RAPL zones of the CPU packages and their memory. Most kernels let only root read them."""
    zones = [zone for zone in sorted(POWERCAP.glob("intel-rapl:*")) if _is_package_or_memory(zone)]
    return zones if all(os.access(zone / "energy_uj", os.R_OK) for zone in zones) else []


def _is_package_or_memory(zone: Path) -> bool:
    """The other zones are parts of these, or hold them."""
    return (zone / "name").read_text().startswith(("package", "dram"))


@contextmanager
def logging_host(zones: Sequence[Path], path: Path) -> Iterator[None]:
    stop = threading.Event()
    logger = threading.Thread(target=_log_zones, args=(zones, path, stop), daemon=True)
    logger.start()
    try:
        yield
    finally:
        stop.set()
        logger.join()


def _log_zones(zones: Sequence[Path], path: Path, stop: threading.Event) -> None:
    """Writes one counter for all zones. Each zone's own wraps at its range, which is undone here."""
    ranges = [int((zone / "max_energy_range_uj").read_text()) for zone in zones]
    previous = _counters(zones)
    total = 0
    with path.open("w", buffering=1) as log:
        log.write("timestamp,energy_uj\n")
        while not stop.wait(_PERIOD_MS / 1000):
            current = _counters(zones)
            total += sum((now - before) % wrap for now, before, wrap in zip(current, previous, ranges, strict=True))
            previous = current
            log.write(f"{time.time():.6f},{total}\n")


def _counters(zones: Sequence[Path]) -> list[int]:
    return [int((zone / "energy_uj").read_text()) for zone in zones]
