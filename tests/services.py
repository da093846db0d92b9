"""Real SLURM and S3 servers for the tests, each private to one folder and to loopback."""

import getpass
import ipaddress
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"


def program(name):
    # Debian keeps daemons in /usr/sbin, which only root has on PATH.
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        raise RuntimeError(f"{name} is not on PATH; `make test-all` installs it")
    return found


def free_ports(count):
    """Ports below the ephemeral range, so that no client takes one while its server is down."""
    ports = []
    # Not the global generator: two test runs that seed it would choose alike.
    for port in random.SystemRandom().sample(range(20000, 32000), 1000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            ports.append(port)
        if len(ports) == count:
            return ports
    raise RuntimeError(f"found only {len(ports)} free ports of {count}")


class Daemon:
    """A server in the foreground, which sees only the environment variables that it is given."""

    def __init__(self, name, arguments, folder, environment=None):
        self.log = folder / f"{name}.log"
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [program(name), *arguments],
                cwd=folder,
                env={"PATH": os.defpath, "HOME": str(folder), "TMPDIR": str(folder), **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C must not reach a server before its jobs are cancelled.
                start_new_session=True,
            )

    def close(self):
        # Nothing is worth a graceful stop, which takes SeaweedFS 30 s.
        self.process.kill()
        self.process.wait()


def wait_until(ready, what, *daemons, seconds=90):
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline or any(daemon.process.poll() is not None for daemon in daemons):
            logs = (f"{daemon.log}:\n{daemon.log.read_text(errors='replace')[-2000:]}" for daemon in daemons)
            raise RuntimeError("\n".join([f"gave up waiting for {what}", *logs]))
        time.sleep(0.1)


SLURM_CONF = """\
ClusterName=tests
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket={folder}/munge.sock

StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig={folder}/plugstack.conf
TmpFS={folder}
MailProg=/bin/true

# No cgroups, which belong to the whole machine.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none

SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
# Otherwise a job that names no memory takes all of it, and runs alone.
DefMemPerCPU=4096
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
KillWait=2
ReturnToService=2

SlurmdParameters=config_overrides
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=8 RealMemory=65536
PartitionName=main Nodes=node Default=YES State=UP
PartitionName=closed Nodes=node State=DOWN
"""


def own_host():
    """This machine's name and its address, which is the only one that SLURM can be told to bind."""
    name = socket.gethostname()
    address = socket.gethostbyname(name)
    if not ipaddress.ip_address(address).is_loopback:
        raise RuntimeError(f"SLURM would listen on {address}; map {name} to {LOOPBACK} in /etc/hosts")
    return name.partition(".")[0], address


def kill_strays(conf):
    """Without cgroups SLURM loses a job's processes once their parent dies. They still name its file."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            environment = process.environ()
            if environment.get("SLURM_CONF") == str(conf) and "SLURM_JOB_ID" in environment:
                process.kill()


@contextmanager
def slurm(folder):
    """One node of 8 CPUs and 64 GB. Yields the environment variables that its clients need.

    The default partition is `main`; `closed` accepts jobs and never starts them.
    """
    folder = Path(folder).resolve()
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    host, address = own_host()
    user = getpass.getuser()
    # SLURM looks for its other files beside this one, so /etc/slurm is never read.
    conf = folder / "slurm.conf"
    conf.write_text(
        SLURM_CONF.format(host=host, address=address, ports=free_ports(2), user=user, folder=folder)
    )
    (folder / "plugstack.conf").touch()
    key = folder / "munge.key"
    key.touch(mode=0o600)
    key.write_bytes(os.urandom(128))
    environment = {"SLURM_CONF": str(conf)}

    def ask(name, *arguments):
        command = [program(name), *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60).stdout

    def cancel_jobs():
        ask("scancel", f"--user={user}")
        return not ask("squeue", "--noheader")

    with ExitStack() as stack:

        def start(name, *arguments):
            return stack.enter_context(closing(Daemon(name, arguments, folder, environment)))

        stack.callback(kill_strays, conf)
        munge = start(
            "munged",
            "--foreground",
            "--force",  # it expects a socket that every user can reach, and pytest's folders are private
            f"--origin={LOOPBACK}",
            f"--socket={folder}/munge.sock",
            *(f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")),
        )
        wait_until((folder / "munge.sock").exists, "munge", munge)
        controller = start("slurmctld", "-D")
        wait_until((folder / "state" / "clustername").exists, "SLURM's controller", controller)
        daemons = munge, controller, start("slurmd", "-D", "-N", "node")
        wait_until(lambda: ask("sinfo", "-h", "-p", "main", "-o", "%t") == "idle\n", "the node", *daemons)
        stack.callback(wait_until, cancel_jobs, "jobs to end", *daemons, seconds=30)
        yield dict(environment)


class ObjectStore:
    """SeaweedFS, with one bucket. Its clients need `environment`."""

    bucket = "gann-tests"
    key = "DUMMYKEYFORGANNTESTS"
    secret = "dummy-secret-that-no-output-may-hold"
    parts = ("master", "volume", "filer", "s3")

    def __init__(self, folder):
        self.folder = folder
        self.daemon = None
        ports = iter(free_ports(8))
        self.ports = {f"{part}.{kind}": next(ports) for part in self.parts for kind in ("port", "port.grpc")}
        self.endpoint = f"http://{LOOPBACK}:{self.ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,  # a developer's own would outrank the general one
            "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "no-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
            "BOTO_CONFIG": str(folder / "no-boto-config"),
        }
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": self.key, "secretKey": self.secret}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (folder / "data").mkdir(parents=True)
        (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        """Starts the server unless it is running, on the same ports and data, and waits until it serves."""
        if self.daemon and self.daemon.process.poll() is None:
            return
        options = {
            "dir": self.folder / "data",
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "s3.ip.bind": LOOPBACK,
            **self.ports,
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.config": "identities.json",
            "s3.port.iceberg": 0,
        }
        arguments = ["server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        self.daemon = Daemon("weed", arguments, self.folder)
        wait_until(self._serves, "SeaweedFS", self.daemon)

    def _serves(self):
        # Imported here because the other tests run without the s3 extra.
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session

        client = Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
            # Whatever a developer has configured, no proxy or metadata service is asked.
            config=Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy"),
        )
        with closing(client), suppress(BotoCoreError, ClientError):
            if self.bucket not in [bucket["Name"] for bucket in client.list_buckets()["Buckets"]]:
                client.create_bucket(Bucket=self.bucket)
            # For 15 s after each start, a put may stall until volumes are made.
            where = {"Bucket": self.bucket, "Key": "warm-up"}
            for _ in range(8):
                client.put_object(**where, Body=bytes(4096))
                client.get_object(**where)["Body"].read()
            client.delete_object(**where)
            return True
        return False

    def kill(self):
        if self.daemon:
            self.daemon.close()
            # No option moves these out of /tmp.
            for part in self.parts:
                port = self.ports[f"{part}.port.grpc"]
                Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def freeze(self):
        """Connections are still accepted, but nothing answers."""
        self.daemon.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.daemon.process.send_signal(signal.SIGCONT)


@contextmanager
def s3(folder):
    """Yields a running `ObjectStore`."""
    store = ObjectStore(Path(folder).resolve())
    try:
        store.start()
        yield store
    finally:
        store.kill()
