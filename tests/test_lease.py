"""One command at a time on an output, and none kept waiting by one that has gone."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from commands import stamps, started, wait_for

import gann_dist
from gann_dist import GannError
from gann_dist.runtime import lease
from gann_dist.runtime.files import locate
from gann_dist.runtime.jobs import Job, scatter
from gann_dist.runtime.output import SCRATCH, Output
from gann_dist.runtime.settings import ClusterSettings
from gann_dist.workflows.outcome import writing

HOLD = """
import sys, time
from gann_dist.runtime import files, lease, output
with lease.holding(output.Output(files.locate(sys.argv[1]), "run")):
    time.sleep(600)
"""


@pytest.fixture
def output(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.05)
    return Output(locate(tmp_path / "deep/out"), "run")


def test_a_live_holder_is_named_and_a_killed_one_blocks_nothing(output):
    with started(output.path, program=["-c", HOLD]) as process:
        wait_for(lambda: lease.holder(output), process)
        with (
            pytest.raises(GannError, match=f"being written by process {process.pid} on"),
            lease.holding(output),
        ):
            pass
        process.kill()
        process.wait()
    assert lease.holder(output) is None
    with lease.holding(output) as held:
        assert list(held.mark.parent.glob("*.mark")) == [held.mark]
    assert list(output.path.iterdir()) == []


def test_a_silent_holder_on_another_machine_is_outwaited(output, monkeypatch):
    monkeypatch.setattr(lease, "VOID_SECONDS", 0.5)
    (folder := output.path / ".gann-lock").mkdir(parents=True)
    (mark := folder / f"node7+0+{os.getpid()}+abc.mark").touch()
    assert lease.holder(output) == f"process {os.getpid()} on node7"
    with lease.holding(output), pytest.raises(GannError, match="another command has taken over"):
        lease.Lease(mark).check()


def test_of_many_at_once_never_two_hold(output, tmp_path):
    inside, seen, together = [], [], threading.Barrier(6)

    def contend(_):
        together.wait()
        with suppress(GannError), lease.holding(output):
            inside.append(1)
            time.sleep(0.02)
            seen.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(contend, range(18)))
    assert len(seen) >= 3
    assert set(seen) == {1}


def test_work_is_refused_where_the_mark_cannot_be_written(client, output, monkeypatch):
    def forbid(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(type(output.path), "write_bytes", forbid)
    with pytest.raises(GannError, match=r"cannot write .*\.gann-lock \(Permission denied\)"):
        gann_dist.mock_stars(output.path)


def test_a_job_of_a_command_that_lost_its_lease_writes_nothing(client, output):
    def piece(files):
        for mark in (output.path / ".gann-lock").iterdir():
            mark.unlink()
        files.write("late", b"data")

    with pytest.raises(GannError, match="taken over"), writing(output, ClusterSettings(), False) as cluster:
        scatter(cluster, output, [Job(piece, output=output, name="piece")], "Writing")
    assert (list(output.receipts()), (output.path / "late").exists()) == ([], False)


def test_a_kill_between_the_seal_and_its_receipt_costs_no_scratch_piece(client, output, tmp_path):
    def stage(after_sealing):
        def first(files):
            with (tmp_path / "calls").open("a") as log:
                log.write("x")
            files.write(f"{SCRATCH}/part", b"data")

        def seal(files, _):
            files.write("face", b"whole")
            output.seal({}, files.written)
            after_sealing()

        last = Job(seal, [Job(first, output=output, name="first")], output=output, name="seal", last=True)
        with writing(output, ClusterSettings(), False) as cluster:
            scatter(cluster, output, [last], "Sealing")

    with pytest.raises(GannError, match="ZeroDivisionError"):
        stage(lambda: 1 / 0)
    stage(int)
    assert (tmp_path / "calls").read_text() == "x"
    assert [name for name in stamps(output.path) if "_gann" not in name or "scratch" in name] == ["face"]
    assert gann_dist.status(output.path).sealed
