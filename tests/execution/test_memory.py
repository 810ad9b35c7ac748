"""A job's own memory limit, however it is told of it."""

import subprocess
import sys

import pytest

from wtsne_dask.execution import memory

GIB = 2**30


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)

    def write(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/memory.max": 2 * GIB, "job/step/memory.max": "max"}),
        ("0::/host/container", {"memory.max": 2 * GIB}),
        (
            "5:cpu:/other\n4:memory:/job/step",
            {
                "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": 2 * GIB,
                "memory/other/memory.limit_in_bytes": GIB,
            },
        ),
    ],
)
def test_the_tightest_cgroup_counts(cgroups, own, files):
    cgroups(own, files)
    assert str(memory.memory_limit()) == "2.00 GiB (the cgroup's limit)"
    assert memory.task_memory() < 2 * GIB


@pytest.mark.parametrize(
    ("variables", "imposed"),
    [
        ({"MEM_PER_NODE": 2048}, True),
        ({"MEM_PER_CPU": 512, "CPUS_ON_NODE": 4}, True),
        ({"MEM_PER_NODE": 0}, False),
    ],
)
def test_slurms_allocation_counts(cgroups, monkeypatch, variables, imposed):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (memory.machine_memory() == 2 * GIB) == imposed == memory.memory_limit().imposed


@pytest.mark.parametrize("kind", ["AS", "DATA"])
def test_an_rlimit_counts(kind):
    program = (
        f"import resource; resource.setrlimit(resource.RLIMIT_{kind}, ({2 * GIB}, -1));"
        "from wtsne_dask.execution.memory import memory_limit; print(memory_limit())"
    )
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert said == "2.00 GiB (the process's ulimit)\n"
