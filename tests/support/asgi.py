"""Runs an ASGI app in a thread, on a loopback port."""

import socket
from contextlib import contextmanager
from threading import Thread

import httpx
import uvicorn


@contextmanager
def serving(app):
    """Yield a client of the app."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
