"""Starts database servers of the tests' own, on loopback ports."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.processes import free_port

PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
PASSWORD = "s3cr@t-word"


def program(name):
    found = [*sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True), shutil.which(name, path=PATH)]
    return found[0]


@contextmanager
def postgres_server():
    """Yield the URL of an empty database."""
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with TemporaryDirectory() as folder:

        def call(name, *arguments):
            command = [program(name), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        call("initdb", "-U", "owner", "-A", "md5", "--pwfile=password", "--no-sync", "--no-locale", "-E", "UTF8")
        call("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            yield f"postgresql://owner:{PASSWORD.replace('@', '%40')}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def mariadb_server():
    """Yield the URL of an empty database, and a cursor that may do anything in it."""
    import pymysql

    port = free_port()
    with TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        setup = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([program("mariadb-install-db"), *options, *setup], check=True, timeout=300, **quiet)
        address = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with subprocess.Popen([program("mariadbd"), *options, *address], **quiet) as server:
            try:
                connection, deadline = None, time.monotonic() + 120
                while connection is None:
                    assert server.poll() is None and time.monotonic() < deadline, "MariaDB did not start"
                    time.sleep(0.1)
                    with suppress(pymysql.OperationalError):
                        connection = pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)
                cursor = connection.cursor()
                cursor.execute("CREATE DATABASE shop CHARACTER SET utf8mb4")
                cursor.execute(f"GRANT ALL ON *.* TO owner@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
                cursor.execute("USE shop")
                yield f"mysql://owner:{PASSWORD.replace('@', '%40')}@127.0.0.1:{port}/shop", cursor
            finally:
                server.kill()
