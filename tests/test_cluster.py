"""The cluster that a command starts, and those that it is pointed at."""

import json
import os
import shutil
import socket
import ssl
import stat
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from commands import error_line, finish, gann, listening, started, succeeds, survivors, wait_for
from distributed import Client, LocalCluster, Security
from small_study import own_cluster

import gann_dist
from gann_dist import GannError
from gann_dist.runtime.cluster import open_cluster
from gann_dist.runtime.settings import ClusterSettings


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
        wait_for((halo / "_gann").exists, process)
        workers = psutil.Process(process.pid).children(recursive=True)
        assert len(workers) >= 2
        assert list(temporary.iterdir())
        assert succeeds(finish(process)) == "started\n"
    gann_dist.verify(halo)
    assert survivors(workers) == []
    assert list(temporary.iterdir()) == []


def test_a_scheduler_without_workers_is_a_message_and_so_is_its_loss(tmp_path):
    file, halo = tmp_path / "scheduler.json", tmp_path / "halo"
    where = ["--host=127.0.0.1", "--port=0", "--dashboard-address=127.0.0.1:0", "--scheduler-file", file]
    with started("scheduler", *where, program=["-m", "dask"], temporary=tmp_path) as scheduler:
        wait_for(lambda: file.exists() and file.stat().st_size, scheduler)
        waited = gann("stars", "mock", halo, "--scheduler", file, "--wait=1")
        assert "has no workers yet" in waited.stderr
        assert "no worker has arrived in 1 s" in error_line(waited)
        with started("stars", "mock", halo, "--stars=5000", "--scheduler", file) as process:
            with Client(scheduler_file=str(file), set_as_default=False) as watcher:
                wait_for(
                    lambda: watcher.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)),
                    process,
                )
            scheduler.kill()
            result = finish(process)
    assert "the scheduler was lost" in error_line(result)
    assert not halo.exists()


@pytest.mark.parametrize("security", [None, Security.temporary], ids=["no credentials", "other credentials"])
def test_a_client_without_our_credentials_is_refused(client, security):
    address = client.scheduler.address if security else client.scheduler.address.replace("tls:", "tcp:")
    with pytest.raises((OSError, RuntimeError)):
        Client(address, security=security and security(), timeout=0.5, set_as_default=False)
    assert client.submit(abs, -1).result() == 1


def test_a_cluster_from_our_credentials_is_closed_and_its_workers_are_checked(tmp_path, monkeypatch):
    """It runs a copy of the package whose code differs, though its version does not."""
    copy = shutil.copytree(Path(gann_dist.__file__).parent, tmp_path / "other/gann_dist")
    (copy / "errors.py").write_text((copy / "errors.py").read_text() + "# changed\n")
    mock = ("stars", "mock", tmp_path / "halo", "--scheduler", tmp_path / "scheduler.json")
    monkeypatch.setenv("DASK_CONFIG", str(keys := tmp_path / "dask.yaml"))
    monkeypatch.chdir(copy.parent)
    with own_cluster(tmp_path, workers=1) as (_, *processes):
        monkeypatch.chdir(Path(gann_dist.__file__).parents[1])
        assert "has this version number, and other code" in (line := error_line(gann(*mock)))
        assert "worker tls://127.0.0.1" in line
        family = [
            each
            for top in processes
            for each in (psutil.Process(top.pid), *psutil.Process(top.pid).children())
        ]
        assert len(listening(family)) == 3  # the scheduler, the nanny and the worker
        monkeypatch.delenv("DASK_CONFIG")
        assert "TLS credentials" in error_line(gann(*mock))
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600
    with pytest.raises(GannError, match="a cluster may be using it"):
        gann_dist.write_credentials(keys)
    assert not (tmp_path / "halo").exists()


def test_a_worker_of_another_version_is_named_before_any_work(client, tmp_path):
    (info := tmp_path / "site/gann_dist-0.0.1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: gann-dist\nVersion: 0.0.1\n")

    def install(site, there):
        import sys

        from distributed.versions import _version_cached

        sys.path[:] = [site] * there + [each for each in sys.path if each != site]
        _version_cached.cache_clear()

    odd, sound = client.nthreads()
    client.run(install, str(info.parent), True, workers=[odd])
    try:
        with pytest.raises(GannError, match=f"^worker {odd}: gann-dist 0.0.1 with") as refusal:
            gann_dist.mock_stars(tmp_path / "halo")
    finally:
        client.run(install, str(info.parent), False)
    assert sound not in str(refusal.value)
    assert not (tmp_path / "halo").exists()


def test_workers_that_cannot_see_an_input_are_named_before_any_work(client, tmp_path):
    """A file in memory is this process's alone, as one on a login node's own disk would be."""
    table = gann_dist.runtime.files.locate("memory://unseen/stars.csv")
    table.write_text("fe_h,alpha_fe\n0,0\n")
    with pytest.raises(GannError, match=r"^worker tls://.* on .*: cannot see memory://.*stars\.csv"):
        gann_dist.ingest_stars(table, tmp_path / "stars.zarr")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"slurm": True, "workers": 9, "queue": "long"}),
        ({"workers": 2}, {"workers": 2}),
        ({"scheduler": "tls://a:1"}, {"scheduler": "tls://a:1"}),
        ({"queue": "short", "workers": 2}, {"slurm": True, "workers": 2, "queue": "short"}),
    ],
)
def test_options_override_a_studys_cluster(given, expected):
    assert ClusterSettings(slurm=True, workers=9, queue="long").overridden(given) == ClusterSettings(
        **expected
    )


def test_an_option_cannot_add_a_line_to_a_jobs_script():
    with pytest.raises(GannError, match="queue"):
        ClusterSettings.parse({"slurm": True, "queue": "long\necho hello"})


def test_a_url_loses_its_password_and_signature_in_errors_and_records():
    from gann_dist.spectra.settings import LabelSettings

    url = "https://me:p@ss@archive.example/t.fits?X-Amz-Signature=abc&b=1"
    assert str(GannError(f"{url} is short; why?")) == "https://archive.example/t.fits is short; why?"
    assert LabelSettings(labels=url).only(LabelSettings)["labels"] == ["https://archive.example/t.fits"]
