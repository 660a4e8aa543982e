"""Fixtures that every test may use: the binary, and a bucket of its own on a real S3 server."""

import contextlib
import dataclasses
import json
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import botocore.config
import loopback
import pytest
import served
import trino_server


@dataclasses.dataclass
class Owlet:
    """The binary, on a catalog that lasts for one test. Change `env` to change its AWS settings."""

    catalog: Path
    env: dict = dataclasses.field(repr=False)

    def command(self, sql, *options):
        return [os.environ["OWLET"], "--catalog", self.catalog, "--format", "jsonl", *options, "-c", sql]

    def run(self, sql, *options):
        command = self.command(sql, *options)
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=300, check=False)

    def rows(self, sql, *options):
        """The rows of statements that must succeed, as tuples."""
        done = self.run(sql, *options)
        assert done.returncode == 0, done.stderr
        return [tuple(json.loads(line).values()) for line in done.stdout.split("\n") if line]

    def error(self, sql, *options):
        """What a statement that must fail says."""
        done = self.run(sql, *options)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr


class Bucket:
    """A new, empty bucket."""

    def __init__(self, endpoint, name=None, region="us-east-1"):
        self.endpoint = endpoint
        self.name = name or f"test-{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        config = botocore.config.Config(region_name=region, proxies={}, max_pool_connections=16)
        keys = {"aws_access_key_id": loopback.KEY, "aws_secret_access_key": loopback.SECRET}
        self.client = boto3.client("s3", endpoint_url=endpoint, config=config, **keys)
        self.client.create_bucket(Bucket=self.name)

    def put(self, objects):
        """Stores text or bytes by key."""
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda key: self.client.put_object(Bucket=self.name, Key=key, Body=objects[key]), objects))

    def upload(self, folder):
        self.put({str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()})

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The endpoint of a MinIO server."""
    with loopback.minio(tmp_path_factory.mktemp("minio")) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture
def owlet(s3, tmp_path_factory):
    return Owlet(tmp_path_factory.mktemp("catalog") / "catalog.db", loopback.aws_environment(s3))


@pytest.fixture
def serve(owlet):
    """Starts `owlet serve` with the given options, on the catalog and in the environment of the `owlet` fixture."""
    with contextlib.ExitStack() as servers:
        command = [os.environ["OWLET"], "--catalog", owlet.catalog]
        yield lambda *options: servers.enter_context(served.serving([*command, *options], owlet.env))


@pytest.fixture
def server(serve):
    return serve()


def pytest_configure(config):
    config.addinivalue_line("markers", "both_protocols: is run again with a boto3 that speaks Athena's older protocol")


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    """A real Trino. It is large, so its tests run only when TRINO is `install`, or the URL of one that is running."""
    choice = os.environ.get("TRINO")
    if not choice:
        pytest.skip("set TRINO=install to test against Trino")
    if choice != "install":
        yield trino_server.Trino(choice)
        return
    with trino_server.running(Path(os.environ["OWLET_TOOLS"]) / "trino", tmp_path_factory.mktemp("trino")) as server:
        yield server
