"""More processes, or a real Dask cluster on this machine, give the same results."""

import json
import subprocess
import sys
import time

import pyarrow.parquet
import pytest

from collector import RadioMap
from collector.locating.stream import locate_stream
from collector.scans.table import Scans
from collector.workers import Workers
from surveydb.survey import Survey

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a scheduler, and its two worker processes."""
    from distributed import Client

    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    shared = ["--scheduler-file", file, *LOCAL]
    commands = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    processes = [subprocess.Popen([*DASK, *command, *shared]) for command in commands]
    try:
        with Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, 120)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(params=["jobs", "scheduler"])
def spread(request):
    if request.param == "jobs":
        return "--jobs", 2
    return "--scheduler", request.getfixturevalue("cluster")[0]


def test_locate_and_evaluate(collector, site, spread):
    for arguments in [
        ("locate", site / "site.map", site / "survey.db", "--format", "csv"),
        ("evaluate", site / "site.map", site / "test.db", "--json"),
        ("evaluate", site / "site.map", "-a", "wknn", "-a", "nn", "--json"),
    ]:
        assert collector(*arguments, *spread).stdout == collector(*arguments).stdout


def test_build_by_building(collector, site, spread, tmp_path):
    collector("build", site / "survey.db", "-o", tmp_path / "spread.map", *spread)
    arguments = site / "test.db", "--json"
    alone = collector("evaluate", site / "site.map", *arguments)
    assert collector("evaluate", tmp_path / "spread.map", *arguments).stdout == alone.stdout


def test_partitioned_parquet_in_and_out(collector, site, spread, tmp_path):
    parts = {"day=1": "test.db", "day=2": "survey.db"}
    for part, name in parts.items():
        (tmp_path / "in" / part).mkdir(parents=True)
        collector(
            "export", site / name, "--format", "parquet", "-o", tmp_path / "in" / part / "0.parquet"
        )
    arguments = tmp_path / "in", "--format", "parquet", "-o", tmp_path / "out"
    collector("locate", site / "site.map", *arguments, *spread)
    for part, name in parts.items():
        alone = collector("locate", site / "site.map", site / name, "--format", "jsonl").stdout
        found = pyarrow.parquet.read_table(tmp_path / "out" / part / "0.parquet", partitioning=None)
        assert found.to_pylist() == list(map(json.loads, alone.splitlines()))


def test_a_worker_killed_mid_run_loses_nothing(site, cluster):
    address, workers = cluster
    locator = RadioMap.load(site / "site.map").locator()
    with Survey(site / "survey.db") as survey:
        chunks = list(map(Scans.of, survey.batches(size=100)))

    def killing():
        for number, chunk in enumerate(chunks):
            if number == len(chunks) // 2:
                workers[0].kill()
                time.sleep(0.1)
            yield chunk

    answers = locate_stream([locator], killing(), workers=Workers(scheduler=address))
    assert [list(fixes) for _, (fixes,) in answers] == [list(locator.locate(c)) for c in chunks]
    assert workers[0].wait() == -9
