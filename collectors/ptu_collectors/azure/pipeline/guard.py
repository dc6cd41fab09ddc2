"""The one policy that every request passes. It stands in for the SDKs' own, which can write and can sleep for hours."""

import re
import threading
from collections import Counter
from collections.abc import Callable
from enum import StrEnum

import requests
from azure.core.exceptions import AzureError
from azure.core.pipeline import PipelineRequest, PipelineResponse
from azure.core.pipeline.policies import HTTPPolicy
from azure.core.rest import HttpRequest, HttpResponse
from urllib3.util import Url, parse_url

from ptu_collectors.azure.clouds import is_loopback
from ptu_collectors.azure.pipeline.limits import Holds, Key, Pacer, asked_wait_seconds
from ptu_collectors.azure.pipeline.refusals import network_fault, refusal
from ptu_collectors.azure.pipeline.tokens import Tokens
from ptu_collectors.errors import CollectError, TooLargeError

RETRIES = 2
_THROTTLED = (429, 529)  # the batch metrics API uses the second
_TRANSIENT = (408, 500, 502, 503, 504, *_THROTTLED)

Request = PipelineRequest[HttpRequest]
Response = PipelineResponse[HttpRequest, HttpResponse]


class Api(StrEnum):
    RESOURCE_MANAGER = "resource_manager"
    METRICS_BATCH = "metrics_batch"
    METRICS_ACCOUNT = "metrics_account"
    METRIC_DEFINITIONS = "metric_definitions"
    PRICES = "prices"
    LOGS = "logs"


_PACED = (Api.RESOURCE_MANAGER, Api.METRICS_ACCOUNT, Api.METRIC_DEFINITIONS)
_QUERY_POSTS = {
    Api.METRICS_BATCH: re.compile(r"/subscriptions/[^/]+/metrics:getBatch$"),
    Api.LOGS: re.compile(r"/v1/workspaces/[^/]+/query$"),
}


class ConnectionState:
    """What the guards of one connection share."""

    def __init__(self, tokens: Tokens, clock: Callable[[], float], pacer: Pacer, retry_wait_seconds: float) -> None:
        self.tokens = tokens
        self.clock = clock
        self.pacer = pacer
        self.retry_wait_seconds = retry_wait_seconds
        self.holds = Holds(clock)
        self.closed = threading.Event()
        self._calls: Counter[tuple[str, str]] = Counter()
        self._lock = threading.Lock()

    def wait(self, seconds: float) -> None:
        if self.closed.wait(seconds):
            raise CollectError("the connection to Azure is closed")

    def count(self, api: Api, status: str) -> None:
        with self._lock:
            self._calls[api.value, status] += 1

    def call_counts(self) -> dict[tuple[str, str], int]:
        with self._lock:
            return dict(self._calls)


class Guard(HTTPPolicy[HttpRequest, HttpResponse]):
    """Lets through only reads of one origin, and returns only a 200: all else becomes a CollectError."""

    def __init__(self, traffic: ConnectionState, api: Api, endpoint: str, token_scope: str | None) -> None:
        super().__init__()
        self._traffic = traffic
        self._api = api
        self._endpoint = parse_url(endpoint)
        self._token_scope = token_scope

    def send(self, request: Request) -> Response:
        url = parse_url(request.http_request.url.partition("?")[0])  # a long query is slow to parse
        self._permit(request.http_request.method, url)
        subscription = re.search(r"/subscriptions/([^/]+)", (url.path or "").lower())
        key = self._api.value, subscription[1] if subscription else ""
        retry = 0
        while isinstance(outcome := self._try(request, key, retry), float):
            self._traffic.wait(outcome)
            retry += 1
        return outcome

    def _permit(self, method: str, url: Url) -> None:
        query_post = _QUERY_POSTS.get(self._api)
        if method != "GET" and not (method == "POST" and query_post and query_post.search(url.path or "")):
            raise CollectError(f"a {method} request was refused, because the collectors only read")
        if url.auth or _origin(url) != _origin(self._endpoint):
            raise CollectError(f"a link away from {self._endpoint.host} was refused; check the endpoints and any proxy")
        if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.host or "")):
            raise CollectError(f"plain HTTP is allowed to loopback only; give {url.host} an https:// address")

    def _try(self, request: Request, key: Key, retry: int) -> Response | float:
        """The reply, or the seconds to wait before a retry while there are any left."""
        traffic = self._traffic
        pause_seconds = float(traffic.retry_wait_seconds * (retry + 1))
        try:
            response = self._signed_exchange(request, key)
        except (AzureError, OSError) as error:
            cause = getattr(error, "inner_exception", None) or error
            # A timeout has cost enough already, and the caller may have a better way to ask.
            if retry == RETRIES or isinstance(cause, requests.Timeout | requests.exceptions.SSLError):
                raise network_fault(cause, str(self._endpoint.host)) from error
            return pause_seconds
        reply = response.http_response
        if reply.status_code == 200:
            traffic.holds.succeeded(key)
            return response
        if reply.status_code in _TRANSIENT:
            asked_seconds = asked_wait_seconds(reply.headers, traffic.clock())
            if retry < RETRIES and (asked_seconds or 0) <= pause_seconds:
                return pause_seconds
            if asked_seconds or reply.status_code in _THROTTLED:
                raise traffic.holds.start(key, asked_seconds)
        raise refusal(reply, denies_with_401=self._api is Api.METRICS_BATCH)

    def _signed_exchange(self, request: Request, key: Key) -> Response:
        self._traffic.holds.check(key)
        self._traffic.wait(0)
        if self._token_scope is None:
            return self._exchange(request, key)
        for _ in range(2):  # a token can be refused before its stated expiry
            token = self._traffic.tokens.get(self._token_scope)
            request.http_request.headers["Authorization"] = f"Bearer {token}"
            response = self._exchange(request, key)
            if response.http_response.status_code != 401:
                break
            self._traffic.tokens.discard(self._token_scope, token)
        return response

    def _exchange(self, request: Request, key: Key) -> Response:
        if self._api in _PACED:
            self._traffic.wait(self._traffic.pacer.reserve(key[1]))
            self._traffic.holds.check(key)
        try:
            response = self.next.send(request)
        except (AzureError, OSError, TooLargeError):
            self._traffic.count(self._api, "error")
            raise
        self._traffic.count(self._api, str(response.http_response.status_code))
        return response


def _origin(url: Url) -> tuple[str | None, str | None, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)
