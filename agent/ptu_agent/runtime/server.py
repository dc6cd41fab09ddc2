"""Starts and stops the HTTP server, with TLS if it is configured."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from ptu_agent.config.server import ServerSettings
from ptu_agent.config.values import read_secret
from ptu_agent.errors import UserError
from ptu_agent.runtime.agent import Agent
from ptu_agent.runtime.app import App

logger = logging.getLogger(__name__)


class _Server(wsgi.Server):
    max_request_header_size = 65_536
    max_request_body_size = 65_536

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Log anything less than an error, such as a client hanging up or using the wrong protocol, at debug level."""
        logger.log(level if level >= logging.ERROR else logging.DEBUG, "%s", msg, exc_info=traceback)


@contextmanager
def serving(agent: Agent) -> Iterator[str]:
    """Serve the agent from a background thread while the `with` block runs, and yield the server's URL."""
    settings, (host, port) = agent.settings.server, agent.settings.listen
    token = read_secret("server.token", settings.token, settings.token_file)
    server = _Server(
        (host, port), App(agent, token), server_name="ptu-agent", request_queue_size=64, shutdown_timeout=1
    )
    server.ssl_adapter = _tls_adapter(settings)
    try:
        server.prepare()
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: it is in use, or not an address of this machine. "
            "Choose another with `listen`, or with PTU_AGENT_LISTEN=127.0.0.1:10789."
        ) from error
    threading.Thread(target=server.serve, name="http", daemon=True).start()
    try:
        shown_host = f"[{host}]" if ":" in host else host
        yield f"{'https' if server.ssl_adapter else 'http'}://{shown_host}:{server.bind_addr[1]}"
    finally:
        server.stop()


def _tls_adapter(settings: ServerSettings) -> BuiltinSSLAdapter | None:
    if settings.tls_cert_file is None:
        return None
    try:
        return BuiltinSSLAdapter(str(settings.tls_cert_file), str(settings.tls_key_file))
    except OSError as error:
        raise UserError(
            f"Cannot load server.tls_cert_file and server.tls_key_file: {error.strerror or error}. "
            "They must be readable PEM files that belong together."
        ) from None
