"""What each term, cause and verdict means, in a few words."""

from tracekit.schema.vocabulary import Term, word

TERM_MEANINGS = {
    "dwell": "waiting for a batch to start",
    "host_pre": "host work before the first launch",
    "queue": "waiting while the GPU runs other work",
    "launch": "waiting for an idle GPU to start submitted work",
    "transfer_in": "H2D copies",
    "kernel": "running kernels",
    "communication": "communication between GPUs",
    "device_memory": "D2D copies and memsets",
    "transfer_out": "D2H copies",
    "host_gap": "waiting for the host to launch the next operation",
    "host_post": "host work after the last operation",
}
CATEGORIES = {"call": "CUDA call", "os_call": "OS call", "range": "range", "function": "sampled"}
IDLE_MEANINGS = {
    "profiler": "the profiler was flushing its buffers",
    "staging": "the driver was staging a pageable copy",
    "launch": "submitted work was about to start",
    "dependency": "submitted work waited for something unseen",
    "allocation": "the host was allocating or freeing",
    "module_load": "code was being loaded or compiled",
    "sync": "the host had not yet returned from a wait",
    "blocked": "the host was waiting in the OS",
    "no_request": "no request was open",
    "host_work": "the host was running its own code",
    "unknown": "the next operation has no launch call",
}
COPY_MEANINGS = {
    "pageable": "a pageable copy held the launching thread",
    "host_sync": "the launching thread was waiting for the GPU",
    "host_late": "the next kernel was not yet launched",
    "same_stream": "the next kernel is on the copy's stream",
    "default_stream": "the legacy default stream held the kernel back",
    "event_wait": "the kernel waits for an event after the copy",
    "copy_engine": "the kernel's own copy is queued behind this one",
    "no_later_kernel": "no kernel follows",
    "unknown": "no tie to the next kernel can be shown",
}
# What sets the pace, as a verdict.
BOUNDS = {
    "kernel": "kernel-bound",
    "communication": "communication-bound",
    "transfer_in": "bound by H2D copies",
    "transfer_out": "bound by D2H copies",
    "transfer": "bound by H2D and D2H copies",
    "device_memory": "bound by D2D copies and memsets",
    "host": "host-bound",
    "host_work": "host-bound",
    "launch": "launch-bound",
    "arrivals": "set by the arrival rate",
    "dependency": "waiting on something outside the trace",
    "profiler": "dominated by the profiler's own overhead",
}
# The parts of a cycle that are not terms.
PART_MEANINGS = {
    "host": "gaps in which the GPU waits for the host",
    "arrivals": "waiting for requests to arrive",
    "staging": "the driver staging pageable copies",
    "dependency": "submitted work waiting for something unseen",
    "profiler": "the profiler flushing its buffers",
}


def term_words(has_gpu_work: bool) -> dict[str, str]:
    """What people read for each term. With no GPU work there is no launch to be before or after."""
    words = {term: word(term) for term in Term.labels()}
    on_the_host = {
        "host_pre": "host time",
        "host_gap": "host time in later batches",
        "host_post": "host time at the end",
    }
    return words if has_gpu_work else words | on_the_host
