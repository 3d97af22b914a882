"""Runs code in a fresh interpreter."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

WITHOUT_PACKAGE = """
import sys
sys.modules.update(dict.fromkeys(["latticework", "datasets", "evaluate"]))
"""


def run_python(code, *arguments, cwd=None, **environment):
    """Run `code`, which finds `arguments` under that name, and return the JSON that it prints last."""
    preamble = f"import json; arguments = json.loads({json.dumps(arguments, default=str)!r})\n"
    done = subprocess.run(
        [sys.executable, "-c", preamble + code],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@contextmanager
def serving(command, port, **options):
    """Start a server that prints its address, and yield that."""
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            assert url in next((line for line in server.stdout if "http" in line), "It did not start.")
            yield url
        finally:
            server.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
