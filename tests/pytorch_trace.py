"""Writes made-up events, or a simulated recording, as `torch.profiler` would."""

import json
import re

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.export import START_EPOCH_NS

GPU = {
    "id": 0,
    "name": "Simulated GPU",
    "totalGlobalMem": 32 * 10**9,
    "computeMajor": 7,
    "maxThreadsPerMultiprocessor": 2048,
    "regsPerMultiprocessor": 65536,
    "sharedMemPerMultiprocessor": 98304,
    "warpSize": 32,
    "numSms": 80,
}


def event(category, name, start, end, pid=1, tid=1, **args):
    """Times are nanoseconds. An underscore in a keyword is a space, unless the key begins with `wait_on`."""
    args = {key if key.startswith("wait_on") else key.replace("_", " "): value for key, value in args.items()}
    stamps = {"ts": _microseconds(start), "dur": _microseconds(end - start)}
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **stamps, "args": args}


def _microseconds(nanoseconds):
    """As marked text, since a float would round it."""
    return f"@{nanoseconds // 1000}.{nanoseconds % 1000:03}@"


def text_of(events, **metadata):
    document = {"schemaVersion": 1, "deviceProperties": [GPU], **metadata, "traceEvents": events}
    return re.sub(r'"@([\d.]+)@"', r"\1", json.dumps(document))


def recording_text(recording):
    events = [event("Trace", "PyTorch Profiler (0)", 0, 1, "Spans", "PyTorch Profiler")]
    events += [
        event("user_annotation", made.name, made.start, made.end, made.pid, made.tid) for made in recording.ranges
    ]
    for category, calls in (("cuda_runtime", recording.calls), ("overhead", recording.overhead)):
        events += [
            event(category, call.name, call.start, call.end, call.pid, call.tid, correlation=call.correlation)
            for call in calls
        ]
    events += map(_operation, recording.operations)
    events += (_wait(wait, recording.events) for wait in recording.waits)
    return text_of(events, baseTimeNanoseconds=START_EPOCH_NS, tracekit_simulated=True)


def _operation(op):
    where = {
        "pid": op.device,
        "tid": op.stream,
        "device": op.device,
        "stream": op.stream,
        "correlation": op.correlation,
    }
    if op.record == "kernel":
        shape = {"grid": [op.blocks, 1, 1], "block": [op.threads, 1, 1], "registers_per_thread": 32, "shared_memory": 0}
        return event("kernel", op.name, op.start, op.end, **where, **shape)
    host = "Pageable" if op.pageable else "Pinned"
    name = f"Memcpy HtoD ({host} -> Device)" if op.kind == Kind.TRANSFER_IN else f"Memcpy DtoH (Device -> {host})"
    return event("gpu_memcpy", name, op.start, op.end, **where, bytes=op.size)


def _wait(wait, recordings):
    call = wait.call
    args = {"device": wait.device, "stream": wait.stream or -1, "correlation": call.correlation}
    if earlier := [made for made in recordings if made.event == wait.event and made.call.start <= call.start]:
        args["wait_on_cuda_event_id"] = wait.event
        args["wait_on_stream"] = earlier[-1].stream
        args["wait_on_cuda_event_record_corr_id"] = earlier[-1].call.correlation
    return event("cuda_sync", "Sync", call.start, call.end, wait.device, -1, **args)
