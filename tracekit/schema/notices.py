"""Warnings, which qualify a result and travel with it."""

from msgspec import Struct


class Notice(Struct, frozen=True):
    code: str
    message: str


# Scripts rely on these. The docs say what each means.
WARNING_CODES = (
    # The capture
    "no_device_work",
    "failed_calls",
    "operations_without_launch",
    "unclosed_ranges",
    "ranges_off_clock",
    "lost_events",
    "cupti_error",
    "inferred_dependencies",
    "opaque_graphs",
    "ambiguous_device",
    "damaged_records",
    "clock_offset",
    # The units of work
    "low_ownership",
    "truncated_requests",
    "no_whole_requests",
    "overlapping_requests",
    "ranges_do_not_launch",
    "requests_without_batch",
    "batches_without_requests",
    "ids_unmatched",
    "dwell_unknown",
    # Logs and energy
    "assumed_clock",
    "assumed_unit",
    "interleaved_gpus",
    "skipped_rows",
    "time_goes_back",
    "outcome_unread",
    "failures_after_capture",
    "stuck_sensor",
    "power_gaps",
    "power_covers_part",
    "single_reading",
    "counter_disagrees",
    "not_settled",
    "sensor_guessed",
    "device_without_sensor",
    "sensor_in_two_logs",
    "implausible_power",
    "unreadable_cells",
    "totals_disagree",
    "several_runs",
    # Rooflines
    "counts_unmatched",
    "ncu_not_joined",
    # Comparisons
    "method_differs",
    "outside_units_moved",
    "missing_ranks",
    "runs_kept_apart",
    "gpu_differs",
    "gpus_differ",
    "driver_differs",
    "profiler_differs",
    "simulated_differs",
    "boundary_differs",
    "selection_differs",
    "options_not_applied",
    "work_differs",
    "units_differ",
    "unit_is_not_a_request",
    "too_noisy",
    "cycle_not_gated",
)
