import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

PASSWORD = "not-for-logs"


@pytest.fixture(scope="session")
def postgres():
    """A real PostgreSQL server of our own, on loopback, and its address."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]  # noqa: PTH207
    if not found[-1]:
        pytest.skip("PostgreSQL's server is not installed")
    pytest.importorskip("psycopg")
    programs = Path(found[-1]).parent
    # PostgreSQL refuses to run as root, and pytest's own folders are closed to other users.
    user = "nobody" if os.geteuid() == 0 else None
    folder = Path(tempfile.mkdtemp(prefix="tieout-postgres-"))
    (folder / "password").write_text(PASSWORD)
    if user:
        shutil.chown(folder, user)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def run(program, *words):
        command = [programs / program, "-D", "data", *words]
        subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

    run(
        "initdb",
        "-U",
        "books",
        "-A",
        "scram-sha-256",
        "--pwfile",
        "password",
        "-E",
        "UTF8",
        "--no-sync",
    )
    run("pg_ctl", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k ''", "-w", "start")
    yield f"postgresql://books@127.0.0.1:{port}"
    run("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.fixture(params=["sqlite", "postgresql", "store"])
def either(request, books, monkeypatch):
    """A project whose catalog is in each of the two databases, and in an object store, in turn."""
    if request.param == "store":
        return books.with_ledger_in(request.getfixturevalue("s3"))
    if request.param == "sqlite":
        return books.configure()
    import psycopg

    server, name = request.getfixturevalue("postgres"), f"books_{uuid.uuid4().hex}"
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return books.configure(f'[ledger]\nurl = "{server}/{name}"')
