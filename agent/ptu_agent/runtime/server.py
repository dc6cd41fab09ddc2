"""Starts and stops the HTTP server, with TLS if it is configured."""

import socket
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tornado.netutil import bind_sockets

from ptu_agent.config.server import Address, ServerSettings
from ptu_agent.errors import UserError
from ptu_agent.runtime.access import required_token
from ptu_agent.runtime.agent import Agent
from ptu_agent.runtime.app import App
from ptu_agent.runtime.http_server import serving_wsgi


@contextmanager
def serving(agent: Agent) -> Iterator[str]:
    """Serve the agent from background threads while the `with` block runs, and yield the server's URL."""
    app, tls = App(agent, required_token(agent.settings)), _tls_context(agent.settings.server)
    sockets = _listen(agent.settings.listen)
    host, port = agent.settings.listen.host, sockets[0].getsockname()[1]
    # A probe waits for nothing, and a scrape never waits for a page to be rendered.
    scrapes, pages = ThreadPoolExecutor(1, "scrapes"), ThreadPoolExecutor(1, "pages")
    executors = {"/healthz": None, "/readyz": None, "/metrics": scrapes}
    try:
        with serving_wsgi(app, lambda path: executors.get(path, pages), sockets, tls):
            shown_host = f"[{host}]" if ":" in host else host
            yield f"{'https' if tls else 'http'}://{shown_host}:{port}"
    finally:
        for executor in (scrapes, pages):
            executor.shutdown(wait=False, cancel_futures=True)


def _listen(address: Address) -> list[socket.socket]:
    try:
        # Tornado takes "::" to mean IPv6 alone, and no host to mean every address of both kinds.
        return bind_sockets(address.port, None if address.host == "::" else address.host, backlog=1_024)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {address.host}:{address.port}: it is in use, or not an address of this machine. "
            "Choose another with `listen`, or with PTU_AGENT_LISTEN=127.0.0.1:10789."
        ) from error


def _tls_context(settings: ServerSettings) -> ssl.SSLContext | None:
    if settings.tls_cert_file is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file)
    except OSError as error:
        raise UserError(
            f"Cannot load server.tls_cert_file and server.tls_key_file: {error.strerror or error}. "
            "They must be readable PEM files that belong together."
        ) from None
    return context
