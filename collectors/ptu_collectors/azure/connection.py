"""One connection to Azure for all collectors and threads. Each SDK is imported when first needed."""

import logging
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from azure.core import PipelineClient
from azure.core.credentials import TokenCredential
from azure.core.pipeline.policies import ContentDecodePolicy, UserAgentPolicy
from azure.core.pipeline.transport import RequestsTransport
from azure.core.rest import HttpRequest, HttpResponse

from ptu_collectors.azure.clouds import Endpoints
from ptu_collectors.azure.pipeline.guard import Api, ConnectionState, Guard
from ptu_collectors.azure.pipeline.limits import Pacer
from ptu_collectors.azure.pipeline.paging import Page, RequirePage, follow
from ptu_collectors.azure.pipeline.session import MAX_REPLY_BYTES, BoundedSession
from ptu_collectors.azure.pipeline.tokens import Tokens, object_id_in
from ptu_collectors.errors import CollectError, NotSignedIn

if TYPE_CHECKING:
    from azure.mgmt.cognitiveservices import CognitiveServicesManagementClient
    from azure.mgmt.reservations import ReservationsMgmtClient
    from azure.monitor.query import LogsQueryClient
    from azure.monitor.querymetrics import MetricsClient

T = TypeVar("T")

_LOG_QUERY_TIMEOUTS = 6  # Log Analytics may work for three minutes before it answers


def default_credential(endpoints: Endpoints) -> TokenCredential:
    from azure.identity import DefaultAzureCredential

    # It logs a page of text for a failed sign-in, which NotSignedIn says in a line.
    logging.getLogger("azure.identity").setLevel(logging.CRITICAL)
    logging.getLogger("azure.core").setLevel(logging.ERROR)
    try:
        return DefaultAzureCredential(authority=endpoints.authority)
    except ValueError as error:
        raise NotSignedIn("The AZURE_* sign-in variables are incomplete or not valid") from error


def query_string(parameters: Mapping[str, str]) -> str:
    """azure-core sends parameters as they are given, so they are escaped here."""
    return urlencode(parameters, quote_via=quote, safe="$,")


class Azure:
    def __init__(
        self,
        credential: TokenCredential,
        endpoints: Endpoints,
        clock: Callable[[], float] = time.time,
        timeout_seconds: float = 30,
        retry_wait_seconds: float = 1,
    ) -> None:
        self.endpoints = endpoints
        self.clock = clock
        self._credential = credential
        self._timeout_seconds = timeout_seconds
        self._session = BoundedSession()
        pacer = Pacer(endpoints.allowed_reads_per_second)
        self._traffic = ConnectionState(Tokens(credential), clock, pacer, retry_wait_seconds)
        self._clients: dict[tuple[str, str], Any] = {}
        self._lock = threading.Lock()

    def sign_in(self) -> None:
        self._traffic.tokens.get(self.endpoints.resource_manager_scope)

    def object_id(self) -> str | None:
        """Of the identity that is signed in, where its token says."""
        return object_id_in(self._traffic.tokens.get(self.endpoints.resource_manager_scope))

    def call_counts(self) -> dict[tuple[str, str], int]:
        """Requests sent, retries included, by API and HTTP status; "error" where no whole reply came."""
        return self._traffic.call_counts()

    def close(self) -> None:
        """Calls that are waiting or reading end with a CollectError, and so do later ones."""
        self._traffic.closed.set()
        self._session.close()

    def get(self, api: Api, url: str) -> bytes:
        """For what the SDKs in use do not cover."""
        endpoint = self._endpoint(api)
        client: PipelineClient[HttpRequest, HttpResponse] = self._client(
            (api, ""), lambda: PipelineClient(endpoint, **self._pipeline(api, endpoint))
        )
        return client.send_request(HttpRequest("GET", url), stream=True).read()

    def resource_url(self, path: str, parameters: Mapping[str, str]) -> str:
        return f"{self._endpoint(Api.RESOURCE_MANAGER)}{quote(path, safe='/()')}?{query_string(parameters)}"

    def list_resources(self, path: str, api_version: str, item: type[T], api: Api = Api.RESOURCE_MANAGER) -> list[T]:
        def read_page(url: str) -> tuple[str | None, list[T]]:
            page = msgspec.json.decode(self.get(api, url), type=Page[item])  # type: ignore[valid-type]
            return page.next_link or None, page.value

        return follow(self.resource_url(path, {"api-version": api_version}), read_page)

    def cognitive_services(self, subscription_id: str) -> "CognitiveServicesManagementClient":
        from azure.mgmt.cognitiveservices import CognitiveServicesManagementClient

        return self._client(
            ("cognitive_services", subscription_id),
            lambda: CognitiveServicesManagementClient(self._credential, subscription_id, **self._management()),
        )

    def reservations(self) -> "ReservationsMgmtClient":
        from azure.mgmt.reservations import ReservationsMgmtClient

        return self._client(
            ("reservations", ""), lambda: ReservationsMgmtClient(self._credential, **self._management())
        )

    def metrics(self, location: str) -> "MetricsClient":
        from azure.monitor.querymetrics import MetricsClient

        if not re.fullmatch("[a-z0-9]+", location):  # it becomes part of the host that gets the token
            raise CollectError("its location is not the name of a region")
        endpoint = self._endpoint(Api.METRICS_BATCH).replace("{region}", location)
        return self._client(
            (Api.METRICS_BATCH, location),
            lambda: MetricsClient(endpoint, self._credential, **self._pipeline(Api.METRICS_BATCH, endpoint)),
        )

    def logs(self) -> "LogsQueryClient":
        from azure.monitor.query import LogsQueryClient

        endpoint = self._endpoint(Api.LOGS)
        return self._client(
            (Api.LOGS, ""),
            lambda: LogsQueryClient(self._credential, endpoint=endpoint, **self._pipeline(Api.LOGS, endpoint)),
        )

    def _client(self, key: tuple[str, str], build: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._clients:
                self._clients[key] = build()
            client: T = self._clients[key]
            return client

    def _endpoint(self, api: Api) -> str:
        endpoints = self.endpoints
        own = {Api.METRICS_BATCH: endpoints.metrics, Api.PRICES: endpoints.prices, Api.LOGS: endpoints.logs}
        return own.get(api, endpoints.resource_manager).rstrip("/")

    def _management(self) -> dict[str, Any]:
        endpoint = self._endpoint(Api.RESOURCE_MANAGER)
        settings = self._pipeline(Api.RESOURCE_MANAGER, endpoint, ContentDecodePolicy(), RequirePage())
        return {"base_url": endpoint, **settings}

    def _pipeline(self, api: Api, endpoint: str, *outer_policies: object) -> dict[str, Any]:
        """Giving a client its policies drops the default ones, among them the one that registers providers."""
        endpoints = self.endpoints
        scopes = {Api.METRICS_BATCH: endpoints.metrics_scope, Api.PRICES: None, Api.LOGS: endpoints.logs_scope}
        guard = Guard(self._traffic, api, endpoint, scopes.get(api, endpoints.resource_manager_scope))
        transport = RequestsTransport(
            session=self._session,
            session_owner=False,
            connection_data_block_size=MAX_REPLY_BYTES,  # the session has read the body, so hand it over in one piece
            connection_timeout=self._timeout_seconds,
            read_timeout=self._timeout_seconds * (_LOG_QUERY_TIMEOUTS if api is Api.LOGS else 1),
        )
        return {"transport": transport, "policies": [UserAgentPolicy("ptu-agent"), *outer_policies, guard]}
