"""Starts a PostgreSQL server of the tests' own, on a loopback port."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.processes import free_port

PASSWORD = "s3cr@t-word"


def program(name):
    found = [*sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True), shutil.which(name)]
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
