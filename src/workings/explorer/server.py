"""Listening, on loopback only."""

import errno
import socket

import uvicorn
from starlette.types import ASGIApp

from workings.messages import WorkingsError, _

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Take the port now, so that the address is known and a browser's first request can wait."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = _(
                "Port {port} is in use. Choose another with --port, or --port 0 for a free one.",
                port=port,
            )
        else:
            problem = _(
                "Port {port} cannot be used: {reason}. Try --port 0 for a free one.",
                port=port,
                reason=error.strerror,
            )
        raise WorkingsError(problem) from None
    # Otherwise each small answer waits 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/"


def server_for(app: ASGIApp) -> uvicorn.Server:
    """Start it with `.run([listener])`."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
