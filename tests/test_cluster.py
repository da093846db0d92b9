"""The cluster that a command starts, and those that it is pointed at."""

import json
import os
import socket
import ssl
from urllib.parse import urlsplit

import psutil
import pytest
from commands import error_line, finish, gann, started, succeeds, survivors, wait_for
from distributed import Client, LocalCluster

import gann_dist
from gann_dist.runtime.cluster import open_cluster
from gann_dist.runtime.settings import ClusterSettings


def listening(processes):
    sockets = (each for process in processes for each in process.net_connections("inet"))
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}


def test_our_cluster_listens_on_loopback_with_tls_alone():
    me, environment = psutil.Process(), dict(os.environ)
    others = listening([me, *me.children(recursive=True)])
    with open_cluster(ClusterSettings(workers=2)) as cluster:
        workers = cluster.client.scheduler_info()["workers"]
        processes = [psutil.Process(pid) for pid in cluster.client.run(os.getpid).values()]
        named = [cluster.client.scheduler.address, *workers, *(each["nanny"] for each in workers.values())]
        sockets = listening([me, *me.children(recursive=True)]) - others

        assert len({me, *processes}) == 3
        assert {urlsplit(address).scheme for address in named} == {"tls"}
        # No socket is left over for HTTP.
        assert sockets == {("127.0.0.1", urlsplit(address).port) for address in named}
        for address in sockets:
            with socket.create_connection(address) as plain, pytest.raises(ssl.SSLCertVerificationError):
                ssl.create_default_context().wrap_socket(plain, server_hostname="localhost")
    assert listening([me, *me.children(recursive=True)]) == others
    assert not any(process.is_running() for process in processes)
    assert dict(os.environ) == environment


def test_the_callers_client_is_used_and_left_open(client):
    with open_cluster(ClusterSettings()) as cluster:
        assert cluster.client is client
    assert client.submit(abs, -1).result() == 1


@pytest.fixture(scope="module")
def users_cluster():
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, worker_dashboard_address="127.0.0.1:0", **address
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("by_file", [False, True])
def test_a_scheduler_is_reached_by_address_or_by_file(users_cluster, tmp_path, by_file):
    def tasks_done():
        return sum(users_cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())

    scheduler, before = users_cluster.scheduler.address, tasks_done()
    if by_file:
        (tmp_path / "scheduler.json").write_text(json.dumps({"address": scheduler}))
        scheduler = tmp_path / "scheduler.json"
    succeeds(gann("stars", "mock", tmp_path / "halo", "--stars=5000", "--scheduler", scheduler))
    assert tasks_done() - before == gann_dist.status(tmp_path / "halo").done
    gann_dist.verify(tmp_path / "halo")


def test_a_script_needs_no_main_guard_and_leaves_nothing_behind(tmp_path):
    script, temporary, halo = tmp_path / "script.py", tmp_path / "tmp", tmp_path / "halo"
    script.write_text(
        f"import gann_dist\nprint('started')\ngann_dist.mock_stars({str(halo)!r}, stars=5000, workers=2)\n"
    )
    temporary.mkdir()
    with started(program=[script], temporary=temporary) as process:
        wait_for(halo.exists, process)
        workers = psutil.Process(process.pid).children(recursive=True)
        assert len(workers) >= 2
        assert list(temporary.iterdir())
        assert succeeds(finish(process)) == "started\n"
    gann_dist.verify(halo)
    assert survivors(workers) == []
    assert list(temporary.iterdir()) == []


def test_a_scheduler_without_workers_is_told_of_and_its_loss_is_one_line(tmp_path):
    file, halo = tmp_path / "scheduler.json", tmp_path / "halo"
    where = ["--host=127.0.0.1", "--port=0", "--dashboard-address=127.0.0.1:0", "--scheduler-file", file]
    with started("scheduler", *where, program=["-m", "dask"], temporary=tmp_path) as scheduler:
        wait_for(lambda: file.exists() and file.stat().st_size, scheduler)
        with started("stars", "mock", halo, "--stars=5000", "--scheduler", file) as process:
            with Client(scheduler_file=str(file), set_as_default=False) as watcher:
                wait_for(
                    lambda: watcher.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)),
                    process,
                )
            scheduler.kill()
            result = finish(process)
    assert "has no workers yet" in result.stderr
    assert "the scheduler was lost" in error_line(result)
    assert not gann_dist.status(halo).sealed
