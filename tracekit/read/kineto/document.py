"""Opens a trace's JSON. Only the keys named here are ever decoded, so host and user names cannot leave the file."""

import codecs
import re
from pathlib import Path
from typing import Any

import msgspec

from tracekit.core.errors import InputError
from tracekit.read.unpack import CHUNK_BYTES, whole_content

# The whole text is held in memory while it is decoded.
_MOST_BYTES = 64 * 10**9
# Metadata of any length may come before the events. None of these keys has such a value in a summary.
_MARKS = re.compile(rb'"(?:traceEvents|deviceProperties)"\s*:\s*\[|"distributedInfo"\s*:\s*\{|"schemaVersion"\s*:\s*\d')
_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_LIST_OF_EVENTS = re.compile(rb'(?:\xef\xbb\xbf)?\s*\[\s*\{.{0,2000}?"ph"\s*:', re.DOTALL)
# Kineto prints its JSON by hand: a copy that took no time has a bandwidth of inf, and names are not escaped.
_NOT_A_NUMBER = re.compile(rb'(?<=":)\s*-?(?:nan|NaN|inf|Infinity)(?=\s*[,}])')
_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(32)), b" " * 32)


class Document(msgspec.Struct, gc=False):
    # Each event's text, undecoded, since millions of decoded ones would not fit in memory.
    events: list[msgspec.Raw] = msgspec.field(default=[], name="traceEvents")
    devices: Any = msgspec.field(default=None, name="deviceProperties")
    distributed: Any = msgspec.field(default=None, name="distributedInfo")
    base_time_ns: Any = msgspec.field(default=None, name="baseTimeNanoseconds")
    cuda_driver_version: Any = None
    hip_driver_version: Any = None
    tracekit_simulated: Any = False


def is_pytorch_trace(path: Path, head: bytes) -> bool:
    return bool((_OBJECT.match(head) and _MARKS.search(head)) or _LIST_OF_EVENTS.match(head))


def read_document(path: Path) -> Document:
    text = whole_content(path, _MOST_BYTES)
    if bytes(text[: len(codecs.BOM_UTF8)]) == codecs.BOM_UTF8:
        text = text[len(codecs.BOM_UTF8) :]
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError as error:
            if _is_cut_short(text, error):
                raise
        text = memoryview(_NOT_A_NUMBER.sub(b"null", bytes(text).translate(_CONTROLS_TO_SPACES)).rstrip(b" "))
        return _decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if _is_cut_short(text, error):
            raise InputError(
                f"{path}: the trace is cut short, as when a job is killed while the profiler writes it. Copy it again, "
                "or record fewer steps and let the export finish."
            ) from None
        raise InputError(f"{path}: the trace is not valid JSON ({error}). Copy or record it again.") from None


def _decode(text: memoryview) -> Document:
    if _OBJECT.match(text):
        return msgspec.json.decode(text, type=Document)
    return Document(events=msgspec.json.decode(text, type=list[msgspec.Raw]))


def _is_cut_short(text: memoryview, error: Exception) -> bool:
    return "truncated" in str(error) or not bytes(text[-CHUNK_BYTES:]).rstrip().endswith((b"}", b"]"))
