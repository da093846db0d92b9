"""Both analyses under a real SLURM, by dask-jobqueue and by the script in deploy/."""

import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from commands import error_line, finish, gann, listening, started, succeeds, wait_for
from small_study import contents, differences, receipts, write_study

import gann_dist
from gann_dist.runtime import slurm
from gann_dist.runtime.cluster import open_cluster
from gann_dist.runtime.files import locate
from gann_dist.runtime.jobs import Job, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import ClusterSettings

DEPLOY = Path(__file__).parents[1] / "deploy/slurm"
ON_LOOPBACK = ("--slurm", "--interface=lo")


@pytest.fixture(autouse=True)
def home(slurm_cluster, monkeypatch, tmp_path_factory):
    """No job and no key outlives a test."""
    home = tmp_path_factory.mktemp("home")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name, value in (slurm_cluster | {"HOME": home, "PATH": path, "GANN_INTERFACE": "lo"}).items():
        monkeypatch.setenv(name, str(value))
    yield home
    assert jobs("PENDING,RUNNING") == []
    assert list(home.rglob("dask.yaml")) == []


def ask(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True, **options
    ).stdout


def jobs(states="RUNNING", form="%i"):
    return ask("squeue", "--noheader", f"--states={states}", f"--format={form}").split()


def processes_of_jobs():
    found = psutil.process_iter(["environ"])
    ours = [
        each for each in found if (each.info["environ"] or {}).get("SLURM_CONF") == os.environ["SLURM_CONF"]
    ]
    return [each for each in ours if "SLURM_JOB_ID" in each.info["environ"] and "srun" not in each.name()]


def is_private(path):
    return not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_a_study_by_jobqueue_is_the_local_one_though_a_job_is_cancelled(local_study, home, tmp_path):
    study = write_study(tmp_path, 'slurm = true\nworkers = 2\ninterface = "lo"\nwalltime = "0:20:00"')
    with started("run", study) as process:
        wait_for((tmp_path / "study/gann/models/stars/sample.npz").exists, process)
        (keys,), first = home.rglob("dask.yaml"), jobs()
        assert (len(first), jobs(form="%l"), is_private(keys), is_private(keys.parent)) == (
            2,
            ["20:00"] * 2,
            1,
            1,
        )
        # A nanny and a worker for each job, and the scheduler: nothing is left over for HTTP.
        assert len(listening([psutil.Process(process.pid), *processes_of_jobs()])) == 5
        ask("scancel", first[0])
        wait_for(lambda: len(set(jobs()) - set(first)) == 1, process)
        result = finish(process)
    succeeds(result)
    assert f"SLURM job {first[0]} has ended" in result.stderr
    assert differences(contents(tmp_path), local_study) == ["study.toml"]


def test_a_study_in_one_allocation_is_the_local_one_though_it_is_cancelled(local_study, tmp_path):
    """The study's own [cluster] gives way to the script's."""
    study = write_study(tmp_path, "slurm = true")
    submit = ["sbatch", "--ntasks=2", "--parsable", DEPLOY / "study.sbatch", study]
    job = ask(*submit, cwd=tmp_path).strip()
    while not (tmp_path / "study/gann/_gann/pieces").exists():
        assert job in jobs("PENDING,RUNNING"), (tmp_path / f"gann-{job}.log").read_text()
        time.sleep(0.1)
    (keys,) = tmp_path.rglob("dask.yaml")
    assert (is_private(keys), is_private(keys.parent), len(listening(processes_of_jobs()))) == (1, 1, 5)
    ask("scancel", job)
    while job in jobs("RUNNING,COMPLETING"):
        time.sleep(0.1)
    assert not keys.exists()
    done = receipts(tmp_path)

    ask(*submit[:1], "--wait", *submit[1:], cwd=tmp_path)
    logs = sorted(tmp_path.glob("*.log"))  # Dask's two, and then gann's
    assert "report.html" in logs[-1].read_text()
    assert not [log for log in logs if "PRIVATE KEY" in log.read_text()]
    assert not [log for log in logs[2:] if "Traceback" in log.read_text()]
    assert differences(contents(tmp_path), local_study) == [*(log.name for log in logs), "study.toml"]
    assert done.items() <= receipts(tmp_path).items()


def test_jobs_follow_the_work_up_and_down(tmp_path, monkeypatch):
    monkeypatch.setattr(slurm, "IDLE_SECONDS", 1)
    output = Output.reserve(locate(tmp_path / "out"), "run")

    def until(count):
        def piece(files, *_):
            while len(ask_again()) != count:
                time.sleep(0.2)

        return piece

    def ask_again():
        return subprocess.check_output(["squeue", "--noheader", "--states=PENDING,RUNNING"]).splitlines()

    wide = [Job(until(2), output=output, name=f"wide-{number}") for number in range(3)]
    narrow = Job(until(1), [wide], output=output, name="narrow")
    with open_cluster(ClusterSettings(slurm=True, interface="lo", workers=8, cores=2)) as cluster:
        assert len(scatter(cluster, output, [narrow], "Scaling")) == 4


def test_the_shipped_profile_sets_the_jobs_size(home, tmp_path):
    (home / ".config/dask").mkdir(parents=True)
    (home / ".config/dask/jobqueue.yaml").write_bytes((DEPLOY / "jobqueue.yaml").read_bytes())
    with started("stars", "mock", tmp_path / "halo", *ON_LOOPBACK, "--queue=closed", "--wait=6") as process:
        wait_for(lambda: jobs("PENDING"), process)
        assert jobs("PENDING", "%C,%m,%l") == ["4,12G,4:00:00"]
        assert "no worker has arrived in 6 s (job " in (line := error_line(finish(process)))
    assert "PartitionDown" in line
    assert not (tmp_path / "halo").exists()


def test_a_job_that_slurm_refuses_is_one_line(tmp_path):
    line = error_line(gann("stars", "mock", tmp_path / "halo", *ON_LOOPBACK, "--queue=nonesuch"))
    assert "SLURM refused" in line
    assert "nonesuch" in line


def test_a_queue_that_refuses_for_a_while_is_asked_again(tmp_path, capsys):
    output = Output.reserve(locate(tmp_path / "out"), "run")

    def piece(files):
        if not (tmp_path / "once").exists():
            (tmp_path / "once").write_text(os.environ["SLURM_JOB_ID"])
            time.sleep(60)

    def disturb():
        while not (tmp_path / "once").exists() or not (job := (tmp_path / "once").read_text()):
            time.sleep(0.1)
        limits = jobs(form="%l")
        ask("scontrol", "update", "PartitionName=main", "State=DRAIN")
        ask("scancel", job)
        time.sleep(7)
        ask("scontrol", "update", "PartitionName=main", "State=UP")
        return limits

    with ThreadPoolExecutor(1) as pool, open_cluster(ClusterSettings(slurm=True, interface="lo")) as cluster:
        limits = pool.submit(disturb)
        assert scatter(cluster, output, [Job(piece, output=output, name="piece")], "Waiting")
    assert "it will be asked again" in capsys.readouterr().err
    assert limits.result() == ["4:00:00"]


def test_jobs_that_die_at_once_are_not_submitted_for_ever(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_JOBQUEUE__SLURM__PYTHON", "/no/python")
    assert "/no/python: No such file" in error_line(gann("stars", "mock", tmp_path / "halo", *ON_LOOPBACK))


def test_a_killed_commands_workers_leave_and_the_next_removes_its_keys(home, tmp_path):
    command = ("stars", "mock", tmp_path / "halo", "--stars=300000", *ON_LOOPBACK, "--workers=1")
    with started(*command) as process:
        wait_for((tmp_path / "halo/_gann").exists, process)
        process.kill()
        process.wait()
    while jobs():
        time.sleep(0.2)
    assert len(list(home.rglob("dask.yaml"))) == 1
    succeeds(gann(*command))
    gann_dist.verify(tmp_path / "halo")
