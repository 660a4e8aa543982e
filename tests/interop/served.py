"""A running `owlet serve`, for tests and benchmarks."""

import contextlib
import dataclasses
import os
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

import boto3
import botocore.config
import loopback


@dataclasses.dataclass
class Served:
    process: "subprocess.Popen[str]"
    endpoint: str
    # What a client needs: the server's own AWS settings, with Glue, Athena and STS pointed at it.
    env: dict[str, str] = dataclasses.field(repr=False)

    def client(self, service: str, key: str = loopback.KEY, secret: str = loopback.SECRET) -> Any:
        """A client that never tries again, so that no fault is hidden."""
        config = botocore.config.Config(proxies={}, retries={"total_max_attempts": 1}, max_pool_connections=64)
        keys = {"aws_access_key_id": key, "aws_secret_access_key": secret}
        return boto3.client(service, region_name="us-east-1", endpoint_url=self.endpoint, config=config, **keys)

    def stop(self) -> int:
        """Sends SIGTERM, and gives the exit status."""
        self.process.terminate()
        return self.process.wait(timeout=30)


@contextlib.contextmanager
def serving(command: Sequence[str | os.PathLike[str]], env: dict[str, str]) -> Iterator[Served]:
    """Runs the binary and options in `command` as a server, on a free loopback port."""
    command = [command[0], "serve", "--listen", "127.0.0.1:0", *command[1:]]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline() if process.stderr else ""
            if "http://" not in line:
                raise RuntimeError(f"owlet serve did not start: {line}")
            endpoint = line.split()[-1]
            endpoints = {f"AWS_ENDPOINT_URL_{name}": endpoint for name in ["GLUE", "ATHENA", "STS"]}
            served = Served(process, endpoint, env | endpoints | {"AWS_DEFAULT_REGION": "us-east-1"})
            yield served
            served.stop()
        finally:
            process.kill()
