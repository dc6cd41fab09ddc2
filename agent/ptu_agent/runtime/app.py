"""Answers HTTP requests from what has already been published. Nothing here calls Azure."""

import hmac
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import Request, Response

from ptu_agent.runtime.agent import Agent
from ptu_agent.runtime.pages import Pages
from ptu_agent.views.metrics.page import CONTENT_TYPE
from ptu_collectors.azure.clouds import is_loopback


class App:
    def __init__(self, agent: Agent, token: str | None) -> None:
        self._agent = agent
        self._token = token
        self._pages = Pages(agent.publisher, agent.settings)
        self._started_seconds = agent.clock()
        self._local_only = token is None and is_loopback(agent.settings.listen.host)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        response = self._respond(Request(environ))
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["X-Content-Type-Options"] = "nosniff"
        # The rest of the policy is in each page's own <meta> tag, so that it also applies to a saved copy.
        response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
        return response(environ, start_response)

    def _respond(self, request: Request) -> Response:
        if request.method not in ("GET", "HEAD"):
            return Response("This server is read-only.\n", 405, {"Allow": "GET, HEAD"})
        if request.path == "/healthz":
            return (
                Response("The figures have stopped updating: see the log.\n", 503)
                if self._is_stuck()
                else Response("ok\n")
            )
        if request.path == "/readyz":
            return Response("ok\n") if self._agent.is_ready else Response("The first poll has not finished.\n", 503)
        if refusal := self._refusal(request):
            return refusal
        if request.path == "/metrics":
            return self._metrics(request)
        return self._pages.respond(request, is_stuck=self._is_stuck())

    def _is_stuck(self) -> bool:
        """Return whether the publisher has gone too long without publishing."""
        current = self._agent.publisher.current
        age_seconds = self._agent.clock() - (current.at_seconds if current else self._started_seconds)
        return age_seconds > max(self._agent.settings.stale_after.seconds, 120)

    def _refusal(self, request: Request) -> Response | None:
        """Return the 401 or 403 response for a request that may not see the figures, or None if it may."""
        if self._local_only and not _is_local_name(request.host):
            # This prevents DNS rebinding: a web page could point its own name at 127.0.0.1 and read the figures.
            return Response("Use this machine's own address, or set server.token to serve under another name.\n", 403)
        if self._token is None:
            return None
        authorization = request.authorization
        # A browser sends the token as the password of basic authentication.
        offered_token = (authorization.token or authorization.password or "") if authorization else ""
        if hmac.compare_digest(offered_token.encode(), self._token.encode()):
            return None
        challenge = [("WWW-Authenticate", 'Basic realm="ptu-agent"'), ("WWW-Authenticate", "Bearer")]
        return Response("Send the token as a bearer token, or as the password with any user name.\n", 401, challenge)

    def _metrics(self, request: Request) -> Response:
        current = self._agent.publisher.current
        if current is None or self._is_stuck():
            return Response("There are no current figures.\n", 503)
        accepts_gzip = request.accept_encodings.quality("gzip") > 0
        response = Response(current.gzipped_metrics if accepts_gzip else current.metrics, content_type=CONTENT_TYPE)
        response.vary.add("Accept-Encoding")
        if accepts_gzip:
            response.content_encoding = "gzip"
        return response


def _is_local_name(host: str) -> bool:
    """Return whether the host is an IP address, or a name that nobody can register in the public DNS."""
    name = urlsplit(f"//{host}").hostname or ""
    return "." not in name or name.endswith((".localhost", ".internal", ".local")) or _is_ip_address(name)


def _is_ip_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
