"""A pooled HTTP session whose replies are bounded in size and time, and whose reads can be interrupted."""

import io
import socket
import threading
import time
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError, ReadTimeoutError

from ptu_collectors.errors import TooLargeError

MAX_REPLY_BYTES = 32 * 2**20  # after decompression
REPLY_TIMEOUTS = 2  # a whole reply may take this many times the longest silence allowed
_CHUNK_BYTES = 2**18
_POOL_SIZE = 32


class _BoundedAdapter(HTTPAdapter):
    def __init__(self) -> None:
        super().__init__(pool_connections=_POOL_SIZE, pool_maxsize=_POOL_SIZE)
        self._connections: WeakSet[HTTPConnection] = WeakSet()
        self._lock = threading.Lock()

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        connection_class = type(pool).ConnectionCls

        def tracked(**settings: Any) -> Any:
            connection = connection_class(**settings)
            with self._lock:
                self._connections.add(connection)
            return connection

        pool.ConnectionCls = tracked
        return pool

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        if str(request.url).startswith("http:"):
            kwargs["proxies"] = {}  # plain HTTP is for loopback, and a proxy would see the token
        _, read_timeout_seconds = kwargs["timeout"]
        deadline = time.monotonic() + REPLY_TIMEOUTS * read_timeout_seconds
        response = super().send(request, *args, **kwargs)
        try:
            body = _read_body(response, deadline)
        except ReadTimeoutError as error:
            raise requests.ReadTimeout from error
        except HTTPError as error:
            raise requests.ConnectionError from error
        finally:
            response.close()
        # requests has no public way to hand it a body that was read with limits.
        vars(response).update(_content=body, _content_consumed=True)
        return response

    def close(self) -> None:
        with self._lock:
            sockets = [connection.sock for connection in self._connections]
        for open_socket in filter(None, sockets):
            with suppress(OSError, AttributeError):  # closed meanwhile, or TLS inside a proxy's TLS
                open_socket.shutdown(socket.SHUT_RDWR)
        super().close()


def _read_body(response: requests.Response, deadline: float) -> bytes:
    body = io.BytesIO()  # hands over its buffer, where joining chunks would copy them
    while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
        body.write(chunk)
        if body.tell() > MAX_REPLY_BYTES:
            raise TooLargeError(f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")
        if time.monotonic() > deadline:
            raise requests.ReadTimeout
    return body.getvalue()


def open_session() -> requests.Session:
    """REQUESTS_CA_BUNDLE and the proxy variables apply. Closing the session ends the reads under way."""
    session = requests.Session()
    session.auth = lambda request: request  # or an entry in .netrc would replace the token
    adapter = _BoundedAdapter()
    session.mount("https://", adapter)
    session.mount("http://", adapter)
    return session
