"""--cluster: a real one-node Slurm on loopback, and the job scripts of the other queues."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import dask
import dask_jobqueue
import pytest
import yaml
from distributed import Security

from tests.support import ROOT, listening_addresses, require, start_wtsne, wait_until
from wtsne_dask.cli.queues import job_settings, network_settings
from wtsne_dask.cli.workers import workers
from wtsne_dask.execution.memory import task_memory
from wtsne_dask.options.workers import EXPECTED_CORES, QUEUES, WorkerOptions

SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def slurm_settings(state):
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    return {
        "ClusterName": "wtsne",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": free_port(),
        "SlurmdPort": free_port(),
        # Listen on the host's own address, which the fixture has checked is loopback.
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={state}/munge.sock",
        "StateSaveLocation": state,
        "SlurmdSpoolDir": state,
        "SlurmctldPidFile": state / "controller.pid",
        "SlurmdPidFile": state / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "MpiDefault": "none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0",
        "SlurmdParameters": "config_overrides",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000",
        "PartitionName": "test Nodes=ALL Default=YES State=UP",
    }


class Slurm:
    def __init__(self, state):
        self.environment = {
            **os.environ,
            "PATH": SEARCH_PATH,
            "SLURM_CONF": str(state / "slurm.conf"),
            "DASK_CONFIG": str(state / "jobqueue.yaml"),
        }

    def __call__(self, *command, **options):
        options = {"env": self.environment, "capture_output": True, "text": True, **options}
        return subprocess.run(list(map(str, command)), **options).stdout.split()

    def jobs(self, *filters):
        return self("squeue", "--noheader", "--format=%i", *filters)


@pytest.fixture(scope="module")
def slurm():
    programs = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch")
    require(all(shutil.which(p, path=SEARCH_PATH) for p in programs), "Slurm is not installed")
    on_loopback = socket.gethostbyname(socket.gethostname().split(".")[0]).startswith("127.")
    require(on_loopback, "the host name is not a loopback address, so Slurm would be exposed")
    with ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        state.chmod(0o755)  # munge insists that all can reach its socket
        cluster = Slurm(state)
        lines = [f"{key}={value}\n" for key, value in slurm_settings(state).items()]
        (state / "slurm.conf").write_text("".join(lines))
        queue = {"cores": 1, "memory": "2GB", "log-directory": str(state / "logs")}
        (state / "jobqueue.yaml").write_text(yaml.safe_dump({"jobqueue": {"slurm": queue}}))

        def daemon(*command):
            process = subprocess.Popen(command, env=cluster.environment, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        cluster("mungekey", "--create", "--keyfile", state / "munge.key")
        files = [f"--{kind}-file={state}/munge.{kind}" for kind in ("key", "pid", "seed")]
        daemon("munged", "--foreground", f"--socket={state}/munge.sock", *files)
        wait_until((state / "munge.sock").exists)
        daemons = [daemon("slurmctld", "-D"), daemon("slurmd", "-D")]
        wait_until(lambda: cluster("sinfo", "--noheader", "--format=%T") == ["idle"], 60)
        assert all(ip.startswith("127.") for d in daemons for ip in listening_addresses(d.pid))
        stack.callback(cluster, "scancel", "--partition=test")
        yield cluster


def test_a_job_cancelled_mid_run_changes_nothing(slurm, job, tmp_path):
    flags = ["--cluster", "slurm", "--jobs", 2, "-o", tmp_path]
    process = start_wtsne(*job.arguments, *flags, env=slurm.environment)
    wait_until(lambda: job.finished_tiles(tmp_path) or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    assert listening_addresses(process.pid) == {"127.0.0.1"}
    running = wait_until(lambda: len(jobs := slurm.jobs("--states=R")) == 2 and jobs)
    slurm("scancel", running[0])
    assert not (tmp_path / "summary.json").exists()
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    job.check(tmp_path)
    wait_until(lambda: not slurm.jobs(), 60)


def test_workers_of_a_queue_use_tls_when_dask_requires_it(slurm, tmp_path):
    security, settings = Security.temporary(), {"REQUIRE_ENCRYPTION": "True"}
    for name, text in (("key", security.tls_client_key), ("cert", security.tls_client_cert)):
        (tmp_path / name).write_text(text)
        roles = ("SCHEDULER", "WORKER", "CLIENT")
        settings |= {f"TLS__{role}__{name.upper()}": str(tmp_path / name) for role in roles}
    settings["TLS__CA_FILE"] = str(tmp_path / "cert")
    environment = {f"DASK_DISTRIBUTED__COMM__{name}": value for name, value in settings.items()}
    flags = ["--cluster", "slurm", "-o", tmp_path / "out"]
    process = start_wtsne("demo", *flags, env=slurm.environment | environment)
    (number,) = wait_until(lambda: slurm.jobs() or process.poll())
    script = " ".join(slurm("scontrol", "write", "batch_script", number, "-"))
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert "tls://127.0.0.1:" in script


def test_the_example_script_resumes_after_it_is_cancelled(slurm, job, tmp_path):
    out, script = tmp_path / "out", ROOT / "scripts/wtsne.sbatch"
    programs = os.pathsep.join([str(Path(sys.executable).parent), SEARCH_PATH])
    where = {"cwd": tmp_path, "env": {**slurm.environment, "PATH": programs}}
    submit = ["sbatch", "--parsable", "--cpus-per-task=2", script, *job.arguments[1:], "-o", out]
    (number,) = slurm(*submit, **where)
    wait_until(lambda: job.finished_tiles(out))
    slurm("scancel", number)
    wait_until(lambda: not slurm.jobs(), 60)
    slurm(*submit, **where)
    wait_until(lambda: not slurm.jobs())
    assert 0 < job.check(out) < job.pairs


def test_a_job_that_the_queue_refuses_is_bad_input(slurm, job, tmp_path):
    environment = {**slurm.environment, "DASK_JOBQUEUE__SLURM__QUEUE": "absent"}
    process = start_wtsne(*job.arguments, "--cluster", "slurm", "-o", tmp_path, env=environment)
    _, errors = process.communicate()
    assert process.returncode == 2, errors
    assert "invalid partition" in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize("queue", QUEUES)
def test_job_scripts_keep_to_loopback_unless_a_network_is_named(queue):
    kind = getattr(dask_jobqueue, f"{queue.upper()}Cluster")
    settings = {"cores": 1, "memory": "1GB", **({"use_stdin": True} if queue == "lsf" else {})}
    with kind(**settings, **network_settings(WorkerOptions(cluster=queue))) as cluster:
        assert cluster.scheduler_address.startswith("tcp://127.0.0.1:")
        assert "--host 127.0.0.1 --dashboard-address 127.0.0.1:0" in cluster.job_script()
    with dask.config.set({f"jobqueue.{queue}.interface": "ib0"}):
        named = network_settings(WorkerOptions(cluster=queue))
    assert named["interface"] == "ib0"
    assert "host" not in named["scheduler_options"]


@pytest.mark.parametrize(
    ("configured", "asked"),
    [
        ({}, ["-pe smp 8", "-l mem_free=2048M"]),
        (
            {"resource-spec": "h_vmem=3G", "job-extra-directives": ["-pe mpi 8"]},
            ["-l h_vmem=3G", "-pe mpi 8"],
        ),
    ],
)
def test_sge_jobs_ask_for_their_slots_and_memory(configured, asked):
    configured = {"cores": 8, "memory": "16GiB", **configured}
    with (
        dask.config.set({f"jobqueue.sge.{name}": value for name, value in configured.items()}),
        dask_jobqueue.SGECluster(**job_settings(WorkerOptions(cluster="sge"))) as cluster,
    ):
        lines = [line.removeprefix("#$ ") for line in cluster.job_header.splitlines()]
    assert [line for line in lines if "-pe" in line or "mem" in line] == asked


def test_queued_jobs_are_judged_by_their_configuration():
    described = {"jobqueue.slurm.cores": 4, "jobqueue.slurm.memory": "1TiB"}
    with dask.config.set(described), workers(WorkerOptions(cluster="slurm", jobs=3), submit=False):
        assert task_memory() == 2**38
        assert dask.config.get(EXPECTED_CORES) == 12
