"""A scheduler and real worker processes: the same answers as one machine, whatever happens to a worker."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import clustered
import loopback
import pytest

OWLET = os.environ["OWLET"]
SUITES = Path(__file__).parents[2] / "sql-tests"
DAYS, ROWS = 6, 6000
IDS = range(DAYS * ROWS)
TOTALS = [(len(IDS), sum(IDS))]

pytestmark = pytest.mark.skipif(not clustered.is_built_in(OWLET), reason="built without the `cluster` feature")


def day(number):
    """Over 512 KiB, so that no two days fit in one share of the work. Each has one value that is no number."""
    ids = range(number * ROWS, (number + 1) * ROWS)
    return "".join(f"{i},{i % 97},{'bad' if i % ROWS == 7 else i % 13},{'x' * 80}{i % 11}\n" for i in ids)


def declare(owlet, location):
    owlet.rows(f"""CREATE EXTERNAL TABLE t (id bigint, k int, n int, note string) PARTITIONED BY (d int)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '{location}'; MSCK REPAIR TABLE t""")


@pytest.fixture
def on_disk(owlet, tmp_path):
    for number in range(DAYS):
        (tmp_path / f"t/d={number}").mkdir(parents=True)
        (tmp_path / f"t/d={number}/a.csv").write_text(day(number))
    declare(owlet, tmp_path / "t")


@pytest.fixture
def on_s3(owlet, bucket):
    bucket.put({f"t/d={number}/a.csv": day(number) for number in range(DAYS)})
    declare(owlet, f"{bucket.url}/t")


@pytest.fixture(scope="module")
def pair(s3):
    """The option that names a cluster of two workers."""
    with clustered.running(OWLET, loopback.aws_environment(s3), 2) as cluster:
        yield ["--cluster", cluster.address]


@pytest.fixture
def cluster(owlet):
    """With no worker yet."""
    with clustered.running(OWLET, owlet.env, 0) as cluster:
        yield cluster


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def stuck(owlet, cluster, s3, sql, request):
    """Starts a statement on one worker, and waits until S3 has told that worker to try a certain request again."""
    proxy = loopback.Proxy(s3)
    proxy.throttles = lambda number: bool(re.match(request, proxy.requests[number - 1]))
    with proxy.running() as endpoint:
        worker = cluster.add_worker(AWS_ENDPOINT_URL=endpoint)
        command = owlet.command(sql, "--cluster", cluster.address)
        with subprocess.Popen(
            command, env=owlet.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as client:
            try:
                until(lambda: any(re.match(request, line) for line in proxy.requests))
                yield client, worker
            finally:
                client.kill()


LAST_DAY = r"GET .*/t/d(=|%3D)5/"


def said(done):
    """Notices, errors and statistics, without the time taken."""
    return sorted(re.sub(r" in [\d.]+ m?s", "", done).splitlines())


@pytest.mark.parametrize("suite", sorted(path.name for path in SUITES.iterdir()))
def test_the_sql_suites_pass(owlet, pair, suite):
    command = [OWLET, "test", SUITES / suite, *pair]
    done = subprocess.run(command, env=owlet.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    reasons = re.findall(r"not on the cluster, because (.*)", done.stderr)
    assert all(re.search("EXPLAIN ANALYZE|so deep|so large", reason) for reason in reasons), reasons


SPREAD = [
    "SELECT k, count(*), sum(n), max(note), count(DISTINCT n) FROM t GROUP BY k ORDER BY k",
    "SELECT id, n FROM t ORDER BY n DESC, id OFFSET 3 LIMIT 5",
    "SELECT d, array_agg(id ORDER BY id DESC) FROM t WHERE id % 1000 = 0 GROUP BY d ORDER BY d",
    "SELECT sum(r * id) FROM (SELECT id, rank() OVER (PARTITION BY k % 5 ORDER BY id) AS r FROM t)",
    "SELECT count(*), sum(a.id), count(b.id) FROM t a LEFT JOIN t b ON a.id = b.id * 2 AND b.k < 9",
    "SELECT count(*), count(a.id), count(b.x) FROM t a FULL JOIN (VALUES 1, 7000, -1) b (x) ON a.id = b.x",
    "SELECT x, count(id) FROM (VALUES 5, 20000, -1) b (x) LEFT JOIN t ON id < x GROUP BY x ORDER BY x",
    "SELECT x FROM (VALUES 5, 20000, -1) b (x) WHERE NOT EXISTS (SELECT 1 FROM t WHERE id = x)",
    "SELECT count(*) FROM t WHERE id NOT IN (SELECT id * 3 FROM t WHERE k = 1)",
    "SELECT count(*), sum(id) FROM (SELECT id FROM t UNION ALL SELECT 1 UNION ALL SELECT max(id) FROM t)",
    "SELECT count(*) FROM (SELECT k FROM t WHERE d < 3 INTERSECT SELECT n FROM t WHERE d > 1)",
    "SELECT sum(e * o) FROM t, UNNEST(transform(ARRAY[k, d], v -> v + id)) WITH ORDINALITY u (e, o)",
    "SELECT sum(try(id / (k - (SELECT max(k) FROM t)))) FROM t",
    "SELECT sum(t.id) FROM t JOIN (SELECT DISTINCT k FROM t WHERE id IN (1, 4)) u ON t.d = u.k",
    'SELECT count(DISTINCT "$path"), sum(d) FROM t WHERE d IN (SELECT max(d) FROM "t$partitions")',
    """SELECT count(*), max(c) FROM (SELECT k, sum(c) AS c FROM (SELECT k, count(*) AS c FROM t GROUP BY k
        UNION ALL SELECT k, count(*) FROM t WHERE d = 1 GROUP BY k) GROUP BY k)""",
    "SELECT id FROM t WHERE d = 99",
]


@pytest.mark.usefixtures("on_disk")
@pytest.mark.parametrize("sql", SPREAD)
def test_rows_notices_and_statistics_are_those_of_one_machine(owlet, pair, sql):
    here, there = owlet.run(sql), owlet.run(sql, *pair)
    assert (there.returncode, there.stdout) == (0, here.stdout), there.stderr
    assert said(there.stderr) == said(here.stderr)


@pytest.mark.usefixtures("on_disk")
def test_an_error_keeps_its_kind_text_and_hint(owlet, pair):
    sql = "SELECT sum(100 / (id - 20000)) FROM t"
    assert owlet.error(sql, *pair) == owlet.error(sql)


@pytest.mark.usefixtures("on_disk")
def test_a_limit_reads_on_only_until_it_is_met(owlet, pair):
    assert "1 of 6 partitions" in owlet.run("SELECT id FROM t ORDER BY d DESC LIMIT 3", *pair).stderr
    # The first partitions have no such row, and a count of none must not reach the division.
    assert owlet.rows("SELECT 6 / count(*) FROM (SELECT id FROM t WHERE id > 35000 LIMIT 3)", *pair) == [(2,)]


def test_what_cannot_be_sent_runs_here_and_says_so(owlet, pair):
    branches = " UNION ALL ".join(f"SELECT * FROM UNNEST(ARRAY[{n}])" for n in range(501))
    done = owlet.run(f"SELECT count(*) FROM ({branches})", *pair)
    assert list(json.loads(done.stdout).values()) == [501]
    assert "ran here and not on the cluster" in done.stderr


@pytest.mark.usefixtures("on_disk")
@pytest.mark.parametrize(
    ("layout", "files"),
    [
        ("partitioned_by = ARRAY['d']", DAYS),
        ("bucketed_by = ARRAY['id'], bucket_count = 3", 3),
        ("format = 'ORC'", 2),
    ],
)
def test_a_large_write_is_shared_without_making_more_files(owlet, pair, tmp_path, layout, files):
    again = " ".join(f"PARTITION (d = {d}) LOCATION '{tmp_path}/t/d={d % DAYS}'" for d in range(DAYS, 6 * DAYS))
    owlet.rows(f"ALTER TABLE t ADD {again}")
    how = f"external_location = '{tmp_path}/u', {layout}"
    owlet.rows(f"CREATE TABLE u WITH ({how}) AS SELECT id, d % {DAYS} AS d FROM t", *pair)
    assert owlet.rows("SELECT count(*) / 6, sum(id) / 6 FROM u") == TOTALS
    assert sum(path.is_file() for path in (tmp_path / "u").rglob("*")) == files


@pytest.mark.usefixtures("on_s3")
def test_a_worker_killed_in_a_scan_costs_no_rows_and_doubles_no_counts(owlet, cluster, s3):
    sql = "SELECT k % 2, count(*), sum(id), sum(n) FROM t GROUP BY 1 ORDER BY 1"
    with stuck(owlet, cluster, s3, sql, LAST_DAY) as (client, worker):
        cluster.add_worker()
        worker.kill()
        rows, messages = client.communicate(timeout=120)
    here = owlet.run(sql)
    assert rows == here.stdout, messages
    assert said(messages) == said(here.stderr)
    assert f"{DAYS} times" in messages


def copy_to(location):
    how = f"external_location = '{location}', partitioned_by = ARRAY['d']"
    return f"CREATE TABLE u WITH ({how}) AS SELECT id, d FROM t"


@pytest.mark.usefixtures("on_s3")
def test_a_worker_killed_in_a_write_leaves_none_of_its_objects(owlet, cluster, s3, bucket):
    with stuck(owlet, cluster, s3, copy_to(f"{bucket.url}/u"), r"PUT .*/u/d(=|%3D)5/") as (client, worker):
        until(lambda: len(bucket.keys("u/")) == DAYS - 1)
        strays = bucket.keys("u/")
        cluster.add_worker()
        worker.kill()
        assert client.wait(timeout=120) == 0, client.stderr.read()
    assert owlet.rows("SELECT count(*), sum(id) FROM u") == TOTALS
    assert len(bucket.keys("u/")) == DAYS
    assert not set(strays) & set(bucket.keys("u/"))


@pytest.mark.usefixtures("on_s3")
def test_losing_every_worker_fails_a_write_whole(owlet, cluster, s3, bucket):
    with stuck(owlet, cluster, s3, copy_to(f"{bucket.url}/u"), r"PUT .*/u/d(=|%3D)5/") as (client, worker):
        until(lambda: len(bucket.keys("u/")) == DAYS - 1)
        worker.kill()
        assert "NO_NODES_AVAILABLE" in client.communicate(timeout=120)[1]
    assert "TABLE_NOT_FOUND" in owlet.error("SELECT * FROM u")
    assert bucket.keys("u/") == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_job_ends_with_its_client(owlet, cluster, how):
    worker = cluster.add_worker()
    numbers = ", ".join(f"UNNEST(sequence(1, 10000)) AS {name} (n)" for name in "abc")
    command = owlet.command(f"SELECT sum(a.n * b.n % c.n) FROM {numbers}", "--cluster", cluster.address)

    def is_busy():
        before = clustered.processor_time(worker)
        time.sleep(0.5)
        return clustered.processor_time(worker) > before + 0.03

    with subprocess.Popen(command, env=owlet.env, stderr=subprocess.PIPE, text=True) as client:
        cluster.cleanup.callback(client.kill)
        until(lambda: clustered.processor_time(worker) > 1)
        client.send_signal(how)
        assert ("USER_CANCELED" in client.communicate(timeout=30)[1]) == (how == signal.SIGINT)
    until(lambda: not is_busy(), 20)
    assert owlet.rows("SELECT 1", "--cluster", cluster.address) == [(1,)]


@pytest.mark.usefixtures("on_s3")
def test_losing_the_scheduler_is_an_error_and_workers_wait_for_the_next(owlet, cluster, s3):
    with stuck(owlet, cluster, s3, "SELECT sum(id) FROM t", LAST_DAY) as (client, worker):
        cluster.processes[0].kill()
        assert "cannot reach the cluster" in client.communicate(timeout=30)[1]
        cluster.start([OWLET, "cluster", "scheduler", "--listen", cluster.address], owlet.env, "Scheduler")
        clustered.wait_for(worker, "Joined")
        assert owlet.rows("SELECT count(*) FROM t WHERE d = 1", "--cluster", cluster.address) == [(ROWS,)]


@pytest.mark.usefixtures("on_s3")
def test_a_worker_uses_its_own_credentials(owlet, cluster):
    cluster.add_worker(AWS_SECRET_ACCESS_KEY="not-the-secret")
    assert "PERMISSION_DENIED" in owlet.error("SELECT sum(id) FROM t", "--cluster", cluster.address)


def test_an_unreachable_cluster_is_an_error(owlet, cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in loopback.free_port(), silent.getsockname()[1]:
            assert "cannot reach the cluster" in owlet.error("SELECT 1", "--cluster", f"127.0.0.1:{port}")
    assert "has no workers" in owlet.error("SELECT 1", "--cluster", cluster.address)
    assert owlet.rows("CREATE DATABASE stays_here", "--cluster", cluster.address) == []


def test_another_version_is_refused(owlet, cluster, tmp_path):
    version = subprocess.check_output([OWLET, "--version"], text=True).split()[1]
    other, copy = re.sub(r"\d", "9", version), tmp_path / "owlet"
    copy.write_bytes(Path(OWLET).read_bytes().replace(f"owlet/{version}".encode(), f"owlet/{other}".encode()))
    copy.chmod(0o700)
    cluster.cleanup.callback(copy.unlink)
    worker = ["cluster", "worker", "--scheduler", cluster.address]
    for arguments in worker, ["--catalog", ":memory:", "--cluster", cluster.address, "-c", "SELECT 1"]:
        done = subprocess.run(
            [copy, *arguments], env=owlet.env, capture_output=True, text=True, timeout=60, check=False
        )
        assert done.returncode == 1
        assert version in done.stderr
        assert other in done.stderr


@pytest.mark.parametrize("role", ["scheduler", "worker"])
def test_listening_beyond_loopback_needs_tls(owlet, role):
    command = [OWLET, "cluster", role, "--listen", "0.0.0.0:0"]
    done = subprocess.run(command, env=owlet.env, capture_output=True, text=True, timeout=30, check=False)
    assert done.returncode == 1
    assert "needs mutual TLS" in done.stderr


def certificates(folder):
    """The options for a new authority, and a certificate that it has signed."""
    folder.mkdir()
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for rest in "-subj /CN=ca -keyout ca.key -out ca.pem", f"-subj /CN=node -keyout node.key -out node.pem {signed}":
        subprocess.run(f"{new} {rest}".split(), cwd=folder, capture_output=True, check=True)
    return ["--tls-cert", folder / "node.pem", "--tls-key", folder / "node.key", "--tls-ca", folder / "ca.pem"]


@pytest.mark.usefixtures("on_disk")
def test_mutual_tls_admits_only_the_authoritys_own(owlet, tmp_path):
    ours, theirs = certificates(tmp_path / "ours"), certificates(tmp_path / "theirs")
    sql = "SELECT count(*), sum(id) FROM (SELECT DISTINCT id FROM t)"
    with clustered.running(OWLET, owlet.env, 2, *ours) as cluster:
        assert owlet.rows(sql, "--cluster", cluster.address, *ours) == TOTALS
        # No TLS; a certificate of another authority; and a scheduler that this client has no reason to trust.
        for options in [], theirs[:4] + ours[4:], ours[:4] + theirs[4:]:
            assert "cannot reach the cluster" in owlet.error(sql, "--cluster", cluster.address, *options)
