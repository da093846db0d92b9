"""Helpers for tests that run the `gann` command, or look at what it leaves on disk."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

SMALL_RUN = {"seeds": 2, "epochs": 2}
_PROGRESS = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d ")


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


@contextmanager
def started(*arguments, temporary=None, program=("-m", "gann_dist")):
    """A command in a process group of its own, as a shell would start it. Nothing outlives the block."""
    with subprocess.Popen(
        [sys.executable, *map(str, (*program, *arguments))],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | ({"TMPDIR": str(temporary)} if temporary else {}),
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def finish(process):
    stdout, stderr = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def gann(*arguments, **how):
    with started(*arguments, **how) as process:
        return finish(process)


def noise(result):
    """Whatever is on standard error besides progress."""
    return [line for line in result.stderr.splitlines() if not _PROGRESS.match(line)]


def succeeds(result):
    assert (result.returncode, noise(result)) == (0, []), result.stderr
    return result.stdout


def error_line(result):
    """The one line that a failed command ends with."""
    assert result.returncode > 0, result.stderr
    assert result.stdout == ""
    assert noise(result) == result.stderr.splitlines()[-1:], result.stderr
    assert noise(result)[0].startswith("gann: ")
    return noise(result)[0]


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def survivors(processes):
    """Those that are still alive once they have had ample time to end."""
    for _ in range(600):
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        if not alive:
            break
        time.sleep(0.05)
    return alive


def listening(processes):
    sockets = (each for process in processes for each in process.net_connections("inet"))
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}


def stamps(folder, pattern="*"):
    """Tells a file that was left alone from one written again, even with the same bytes."""
    files = (path for path in Path(folder).rglob(pattern) if path.is_file())
    return {str(path.relative_to(folder)): (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def rewritten(before, folder):
    now = stamps(folder)
    return {name for name, stamp in before.items() if now.get(name) != stamp}


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 1
    path.write_bytes(data)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)
