"""What a column's title, or a sensor's label, says is measured: `GPU0_POWER (mW)`, `PkgWatt`, `node2_watts`."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from tracekit.read.tabular.sheet import MOST_COLUMNS, words_of

_PREFIXES = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6}
WATTS = {prefix + unit: scale for prefix, scale in _PREFIXES.items() for unit in ("w", "watt", "watts")}
JOULES = {
    prefix + unit: scale * joules
    for prefix, scale in _PREFIXES.items()
    for unit, joules in (("j", 1), ("joule", 1), ("joules", 1), ("wh", 3600))
}


class Place(Enum):
    GPU = auto()
    CPU = auto()
    MEMORY = auto()
    MODULE = auto()
    SYSTEM = auto()
    UNKNOWN = auto()
    # Lies inside another place, as cores lie in their package, and so is never added.
    PART = auto()

    @property
    def boundary(self) -> str:
        return "host" if self in (Place.CPU, Place.MEMORY) else self.name.lower()


_GPU = r"gpus?|graphics|nvidia|nvml|smi|dcgm|cuda|rocm|amdgpu|card|mig"
_CPU = r"cpus?|pkg|package|processor|rapl|host|socket \d+"
_MEMORY = r"dram|ram|mem|memory|dimm|ddr"
# The first pattern that a title's words hold gives its place.
_PLACES = (
    (Place.PART, r"cores?|cor|uncore|pp [01]|psys|ia|gt|gfx watt|fans?|disk|nic|process|pid|app|hbm|chip"),
    (Place.PART, rf"({_GPU}) .*\b({_MEMORY})|({_MEMORY}) power draw|rapl \d+ \d+(?! dram)"),
    (Place.MODULE, r"module|vdd in|vin|pom 5v in"),
    (Place.UNKNOWN, rf"cpu .*\b({_GPU})|({_GPU}) .*\bcpu"),
    (Place.GPU, _GPU),
    (Place.MEMORY, _MEMORY),
    (Place.CPU, _CPU),
    (Place.SYSTEM, r"system|sys|node|n \d+|server|machine|chassis|wall|outlet|plug|pdu|psu|ps \d|ac|platform"),
    (Place.SYSTEM, r"bmc|ipmi|dcmi|redfish|idrac|ilo"),
)
_POWER_WORDS = {"power", "pwr", "watt", "watts", "wattage"}
# These make a column a setting, a statistic or another quantity.
_NOT_A_READING = re.compile(
    r"\b(limit|management|cap|max|maximum|min|minimum|peak|std|state|status|mode|source|floor|smoothing|profiles?|"
    r"brake|throttle|percent|pct|ratio|per|efficiency|factor|tdp|violation|range|default|idle|baseline|unit|units|"
    r"volts?|voltage|amps|apparent|reactive|cost|price|time|timestamp|pl \d)\b"
)
# These leave no doubt that a column is the reading itself.
_PLAIN_WORDS = re.compile(
    r"\d+|power|pwr|wattage|energy|draw|usage|use|consumption|consumed|reading|value|counter|cumulative|accumulated|"
    r"total|sum|all|current|actual|active|input|in|socket|instant|inst|instantaneous|average|avg|mean|fi|dev|intel|board"
)
_INDEX_LABELS = ("gpu", "gpu_id", "gpu_index", "index", "minor_number", "device")
_HOST_LABELS = ("hostname", "host", "node", "instance")


class Title(NamedTuple):
    """A column of power or of energy.

    `scale` turns its numbers into watts or joules, if it names a unit. `number` tells sensors of one place apart.
    `qualifiers` are the words that were not understood, and `labels` are those of a Prometheus series.
    """

    text: str
    is_energy: bool
    place: Place
    number: str
    scale: float | None
    reading: str
    is_total: bool
    qualifiers: tuple[str, ...]
    labels: dict[str, str]

    @property
    def host(self) -> str | None:
        return next((self.labels[key] for key in _HOST_LABELS if key in self.labels), None)


def place_of(words: str) -> Place:
    return next((place for place, pattern in _PLACES if re.search(rf"\b({pattern})\b", words)), Place.UNKNOWN)


def mentions_gpu(words: str) -> bool:
    return re.search(rf"\b({_GPU}|vram|sm|gfx|pstate|local rank)\b", words) is not None


@lru_cache(maxsize=MOST_COLUMNS)
def read_title(text: str) -> Title | None:
    """None for a column that holds neither power nor energy."""
    name, _, label_text = text.partition("{")
    labels = {key.lower(): value for key, value in re.findall(r'(\w{1,64})="([^"]*)"', label_text)}
    words = words_of(name)
    listed = words.split()
    place = place_of(words)
    is_energy = "energy" in listed or (place is not Place.UNKNOWN and not JOULES.keys().isdisjoint(listed))
    # A bare `w` may be a width, so it needs a place beside it, or nothing.
    in_watts = not WATTS.keys().isdisjoint(listed) and (place is not Place.UNKNOWN or not _qualifiers(words))
    if _NOT_A_READING.search(words) or not (is_energy or in_watts or _POWER_WORDS.intersection(listed)):
        return None
    if is_energy and not WATTS.keys().isdisjoint(listed):
        is_energy = False
    if place is Place.UNKNOWN and words.startswith("power draw"):
        place = Place.GPU
    units = JOULES if is_energy else WATTS
    return Title(
        text=text,
        is_energy=is_energy,
        place=place,
        number=_index(words, labels),
        scale=next((units[word] for word in reversed(listed) if word in units), None),
        reading=_reading(words, place),
        is_total=not is_energy and not {"total", "sum", "all"}.isdisjoint(listed),
        qualifiers=_qualifiers(words),
        labels=labels,
    )


def _qualifiers(words: str) -> tuple[str, ...]:
    for place, pattern in _PLACES:
        if place not in (Place.PART, Place.UNKNOWN):
            words = re.sub(rf"\b({pattern})\b", "", words)
    return tuple(
        word for word in words.split() if word not in WATTS and word not in JOULES and not _PLAIN_WORDS.fullmatch(word)
    )


def _index(words: str, labels: dict[str, str]) -> str:
    if labels:
        number = next((labels[key] for key in _INDEX_LABELS if key in labels), "")
        return "".join(re.findall(r"\d+$", number))
    # The slices of a partitioned GPU each repeat the whole board's power.
    return ":".join(re.findall(r"\b\d+\b", re.sub(r"\bmig\b.*", "", words)))


def _reading(words: str, place: Place) -> str:
    """As `trace.logs.Sensor.reading`. Only NVML's fields have known averaging windows."""
    if place not in (Place.GPU, Place.UNKNOWN):
        return "plain"
    if re.search(r"\binstant", words):
        return "instant"
    return "average" if "draw average" in words else "draw"
