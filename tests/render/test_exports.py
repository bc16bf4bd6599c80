import asyncio
import csv
import re
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasette.app import Datasette

import tracekit
from tests import needs, sketch
from tests.sketch import steady_steps
from tracekit.simulate.continuous import continuous_batcher


@pytest.mark.parametrize(
    ("to", "read"), [("parquet", pq.read_table), ("arrow", lambda path: pa.ipc.open_file(path).read_all())]
)
def test_pyarrow_reads_every_table_and_finds_the_simulators_operations(
    cli, tmp_path, orchid_path, orchid_recording, to, read
):
    assert cli("export", orchid_path, "--to", to, "-o", "out/tables").exit_code == 0
    tables = {path.stem: read(path) for path in (tmp_path / "out/tables").iterdir()}
    page = (needs.ROOT / "docs" / "exports.md").read_text(encoding="utf-8")
    assert len(tables) == 12 and all(f"`{name}`" in page for name in tables)
    found = {(row["start_ns"], row["end_ns"], str(row["owner"])) for row in tables["operations"].to_pylist()}
    assert found == {(one.start, one.end, one.owner) for one in orchid_recording.operations}


def test_csv_cells_stay_text(tmp_path):
    steady_steps(name="@SUM({})", kernel='=cmd|"x",\ny').analyze().export(tmp_path, to="csv")
    for table, column, text in (("operations", "name", '\'=cmd|"x",\ny'), ("ranges", "name", "'@SUM(0)")):
        with (tmp_path / f"{table}.csv").open(newline="") as file:
            assert next(csv.DictReader(file))[column] == text


def test_datasette_serves_the_database_follows_its_keys_and_runs_the_documented_query(tmp_path, orchid_path):
    tracekit.analyze(orchid_path).export(path := tmp_path / "run.db", to="sqlite")
    query = re.search(r"```sql\n(.*?)```", (needs.ROOT / "docs" / "exports.md").read_text(encoding="utf-8"), re.S)[1]

    async def browse():
        client = Datasette(immutables=[str(path)]).client
        page = await client.get("/run/operations")
        return page.text, (await client.get("/run.json", params={"sql": query}, follow_redirects=True)).json()["rows"]

    # Playwright may hold this thread's event loop.
    with ThreadPoolExecutor(1) as pool:
        page, rows = pool.submit(asyncio.run, browse()).result()
    assert 'href="/run/owners/0"' in page and ["feed_forward", 4_800_000] in rows


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nccl-ddp-dali", {"skip": 5}),
        ("mfu-2proc-before", {"device": 0}),
        ("trtexec-vgg16", {"window": "2s:3s"}),
        ("fail-wsl-no-cuda", {}),
    ],
)
def test_a_selection_keeps_its_keys_whole_and_agrees_with_the_summary(real, tmp_path, name, options):
    result = real(name, **options)
    result.export(path := tmp_path / "run.sqlite", to="sqlite")
    with closing(sqlite3.connect(path)) as database:
        links = database.execute("""SELECT "from", "table", "to" FROM pragma_foreign_key_list('segments')""")
        assert ("owner", "owners", "owner") in links.fetchall()
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        terms = database.execute(
            "SELECT term, sum(end_ns - segments.start_ns) FROM requests JOIN segments USING (owner) WHERE "
            "NOT truncated GROUP BY 1"
        )
        assert dict(terms) == +Counter(result.summary.requests.terms_ns)
        idle = database.execute("SELECT device, sum(end_ns - start_ns) FROM causes WHERE state = 'idle' GROUP BY 1")
        assert dict(idle) == {one.id: one.time_ns["idle"] for one in result.summary.devices}
    assert needs.SECRET.encode() not in path.read_bytes()


def test_each_operation_names_its_class_and_its_range(tmp_path):
    made = steady_steps(3, kernel="ampere_sgemm_128x64_nn")
    for step in range(3):
        made.range("forward", 100 * step + 5, 100 * step + 20)
    made.copy(sketch.IN, 400, 405, 410)
    made.analyze(request=r"step \d+").export(path := tmp_path / "run.db", to="sqlite")
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute(
            "SELECT DISTINCT kernel_class, precision, range_path, path, kernel_ns FROM operations "
            "JOIN range_tree USING (node) ORDER BY operation"
        ).fetchall()
    assert rows == [
        ("matmul", "fp32", "step # > forward", "step # > forward", 120),
        (None, None, "(no range)", "(no range)", 0),
    ]


def test_members_list_every_batch_of_a_request():
    recording = continuous_batcher(30, 4, list_ids=True)
    result = sketch.analyze(recording, request=r"request (?P<id>\d+)", batch=r"step \d+ ids=(?P<ids>.*)")
    counts = Counter(result.tables["members"].join(result.tables["requests"], on="request")["id"])
    assert counts == {unit.id: len(unit.owners) for unit in recording.units}


def test_an_export_replaces_only_an_earlier_export(cli, tmp_path):
    capture, other = steady_steps().save(), steady_steps().save()
    (tmp_path / "power.csv").write_text("mine")
    refused = [("csv", "."), ("sqlite", other), ("sqlite", capture), ("csv", "power.csv"), ("perfetto", "power.csv")]
    assert {cli("export", capture, "--to", to, "-o", path).exit_code for to, path in refused} == {2}
    assert [path.name for path in tmp_path.iterdir()] == ["power.csv"]
    assert {
        cli("export", capture, "--to", to, "-o", f"out.{to}").exit_code for to in ("csv", "sqlite", "perfetto") * 2
    } == {0}
