"""The HTTP server on loopback, and the faults that act on the connection."""

import socket
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Self
from urllib.parse import parse_qsl, unquote

from ptu_simulator.api.identity import IDENTITY_HEADER
from ptu_simulator.api.protocol import Request
from ptu_simulator.api.routes import find_route
from ptu_simulator.api.throttling import Throttle
from ptu_simulator.dispatch import Reply, accounts_named, answer
from ptu_simulator.estate import Estate
from ptu_simulator.faults import CutOff, Faults, Hang, Outage, Oversized, WrongDate
from ptu_simulator.request_log import Entry, RequestLog

_MEGABYTE = 2**20


class Simulator:
    """Serves an estate while its `with` block runs. `clock` gives the simulated time in Unix seconds."""

    def __init__(self, estate: Estate, clock: Callable[[], float] = time.time, port: int = 0) -> None:
        self.estate = estate
        self.clock = clock
        self.faults = Faults()
        self.log = RequestLog()
        self._server = _Server(self, port)
        self.origin = f"http://127.0.0.1:{self._server.server_address[1]}"

    @property
    def endpoints(self) -> dict[str, str]:
        return {
            "resource_manager": self.origin,
            "metrics": f"{self.origin}/regions/{{region}}",
            "prices": f"{self.origin}/api/retail/prices",
            "logs": self.origin,
        }

    @property
    def identity_environment(self) -> dict[str, str]:
        """Variables that make `DefaultAzureCredential` sign in here, and try nothing else."""
        return {
            "IDENTITY_ENDPOINT": f"{self.origin}/identity/token",
            "IDENTITY_HEADER": IDENTITY_HEADER,
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        }

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), name="simulator", daemon=True).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._server.stop()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, simulator: Simulator, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.simulator = simulator
        self.throttle = Throttle()
        self.stopping = threading.Event()
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():  # keep-alive connections would otherwise go on being served
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.stopping.set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(ConnectionError):  # clients give up on hangs and oversized replies
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, *_arguments: object) -> None:
        """Write nothing to stderr. Requests are recorded in the request log instead."""

    def _serve(self) -> None:
        simulator = self.server.simulator
        path, _, query_text = self.path.partition("?")
        route, parts = find_route(self.command, unquote(path))
        request = Request(
            estate=simulator.estate.signed_in_at(int(simulator.clock() // 60)),
            now_seconds=simulator.clock(),
            origin=simulator.origin,
            path=unquote(path),
            parts=parts,
            query={name.lower(): value for name, value in parse_qsl(query_text)},
            headers={name.lower(): value for name, value in self.headers.items()},
            body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        had_token = "authorization" in request.headers
        simulator.log.record(
            Entry(
                method=self.command,
                path=request.path,
                kind=route.kind,
                had_token=had_token,
                query=request.query,
                minute=request.minute,
                body=request.body,
            )
        )
        accounts = accounts_named(route, request)
        request.rules = simulator.faults.matching(route.kind, parts.get("subscription", ""), accounts, request.minute)
        if hang := request.effect(Hang):
            self.server.stopping.wait(hang.seconds)
        if request.effect(Outage):
            self.close_connection = True
        else:
            self._send(request, answer(route, request, self.server.throttle))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815 (names that http.server looks up)

    def _send(self, request: Request, reply: Reply) -> None:
        oversized = request.effect(Oversized)
        padding_megabytes = oversized.megabytes if oversized else 0
        wrong_date = request.effect(WrongDate)
        date_seconds = self.server.simulator.clock() + (wrong_date.minutes * 60 if wrong_date else 0)
        self.send_response_only(reply.status)
        self.send_header("Date", self.date_time_string(date_seconds))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body) + padding_megabytes * _MEGABYTE))
        self.end_headers()
        if request.effect(CutOff):
            self.wfile.write(reply.body[: len(reply.body) // 2])
            self.close_connection = True
            return
        self.wfile.write(reply.body)
        for _ in range(padding_megabytes):
            self.wfile.write(b" " * _MEGABYTE)
