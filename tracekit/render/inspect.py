"""The result of `tracekit inspect`."""

from tracekit.core.units import counted, duration, percent
from tracekit.render.document import Document, Listing, Section
from tracekit.render.report import tables, units, wording
from tracekit.schema.inspection import Inspection


def _contents(inspection: Inspection) -> Section:
    capture = inspection.capture
    diagnosis = capture.diagnosis
    facts = {
        "Holds": ", ".join(f"{count:,} {name}" for name, count in inspection.rows.items() if count) or "nothing",
        "Lacks": ", ".join(name for name, count in inspection.rows.items() if not count),
        "Processes": ", ".join(
            f"{process.pid} ({counted(process.threads, 'thread')}, {counted(process.operations, 'operation')})"
            for process in inspection.processes
        ),
        "Exporter": capture.exporter_version,
        "Driver": capture.driver_version,
        "Diagnosis": diagnosis and f"{diagnosis.found} {diagnosis.cause} {diagnosis.remedy}",
    }
    lines = [(name, value) for name, value in facts.items() if value]
    return Section("Contents", lines=lines, listings=[tables.devices(inspection.devices)])


def _ranges(inspection: Inspection) -> Section:
    candidates = inspection.requests.candidates
    candidate_rows = [
        [
            wording.request_flag(candidate.pattern),
            f"{candidate.count:,}",
            duration(candidate.host_ns),
            "n/a" if candidate.kernel_share is None else percent(candidate.kernel_share),
            "yes" if candidate.qualifies else "no",
        ]
        for candidate in candidates
    ]
    listed = {candidate.pattern for candidate in candidates}
    other_rows = [
        [family.pattern, f"{family.count:,}", duration(family.host_ns)]
        for family in inspection.ranges
        if family.pattern not in listed
    ]
    listings = [
        Listing(["candidate requests", ">count", ">host time", ">kernel time inside", ">qualifies"], candidate_rows),
        Listing(["other ranges", ">count", ">host time"], other_rows),
    ]
    return Section("Ranges", listings=listings, brief_rows=max(len(candidate_rows), len(other_rows), 1))


def inspection_document(inspection: Inspection) -> Document:
    capture, requests = inspection.capture, inspection.requests
    about = [wording.capture_sentence(capture, inspection.devices)]
    if requests.count or requests.truncated:
        about.append(units.source_sentence(requests, capture))
    return Document(
        capture.file,
        "tracekit inspect",
        statements=[],
        sections=[_contents(inspection), _ranges(inspection)],
        warnings=wording.other_warnings(inspection.warnings),
        basis="simulated" if capture.simulated else None,
        about=about,
    )
