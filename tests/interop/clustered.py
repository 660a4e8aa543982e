"""A running scheduler and its workers, for tests and benchmarks."""

import contextlib
import dataclasses
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

Argument = str | os.PathLike[str]
Process = subprocess.Popen[str]


def is_built_in(owlet: Argument) -> bool:
    """Whether the binary has the `cluster` feature. Opening a session calls nobody."""
    command = [owlet, "--catalog", ":memory:", "--cluster", "127.0.0.1:1", "-c", "USE default"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@dataclasses.dataclass
class Cluster:
    owlet: Argument
    env: dict[str, str] = dataclasses.field(repr=False)
    # For every process.
    options: Sequence[Argument]
    cleanup: contextlib.ExitStack
    address: str = ""
    # The scheduler, then the workers.
    processes: list[Process] = dataclasses.field(default_factory=list)

    def start(self, command: Sequence[Argument], env: dict[str, str], ready: str) -> str:
        """Gives the first line that starts with `ready`."""
        process = subprocess.Popen([*command, *self.options], env=env, stderr=subprocess.PIPE, text=True)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        self.processes.append(process)
        return wait_for(process, ready)

    def add_worker(self, threads: int = 1, core: int | None = None, **env: str) -> Process:
        pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
        command = [self.owlet, "cluster", "worker", "--scheduler", self.address, "--threads", str(threads)]
        self.start([*pinned, *command], self.env | env, "Joined")
        return self.processes[-1]


def processor_time(process: Process) -> float:
    """In seconds. Needs Linux."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for(process: Process, start: str) -> str:
    said = ""
    for line in process.stderr or []:
        if line.startswith(start):
            return line
        said += line
    raise RuntimeError(f"the process ended: {said}")


@contextlib.contextmanager
def running(owlet: Argument, env: dict[str, str], workers: int, *options: Argument) -> Iterator[Cluster]:
    """On free loopback ports. Each worker has one thread."""
    with contextlib.ExitStack() as cleanup:
        # A worker that is killed leaves its shuffle files.
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory())
        cluster = Cluster(owlet, env | {"TMPDIR": scratch}, options, cleanup)
        line = cluster.start([owlet, "cluster", "scheduler", "--listen", "127.0.0.1:0"], env, "Scheduler")
        cluster.address = line.split()[-1]
        for _ in range(workers):
            cluster.add_worker()
        yield cluster
