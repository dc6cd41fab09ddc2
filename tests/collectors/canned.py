"""A loopback server that gives whatever reply a test asks for, and builders for replies in Azure's shapes."""

import json
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from azure.core.credentials import AccessToken

from ptu_domain.offers import DeploymentType
from ptu_domain.resources import Account, Deployment

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
ACCOUNT = Account("azure", SUBSCRIPTION, "rg-ai", "main", "swedencentral")
START = 29_980_800  # 2027-01-02T00:00Z, in minutes


def deployment(name="chat", account=ACCOUNT, publisher="OpenAI"):
    return Deployment(
        account, name, "GlobalProvisionedManaged", DeploymentType.GLOBAL, True, 50, "a-model", publisher=publisher
    )


def stamp(minute):
    return datetime.fromtimestamp(minute * 60, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Clock:
    now = START * 60.0

    def __call__(self):
        return self.now


class Credential:
    def __init__(self):
        self.scopes = []

    def get_token(self, *scopes, **_):
        self.scopes += scopes
        return AccessToken(f"secret-{len(self.scopes)}", 2**40)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


@dataclass
class Reply:
    body: object = b""  # bytes, something to send as JSON, or a function that writes to the socket
    status: int = 200
    headers: dict = field(default_factory=dict)


def fault(status, code="Fault", message="words from Azure", **headers):
    return Reply({"error": {"code": code, "message": message}}, status, headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, json.loads(sent or "null"))
        self.server.requests.append(request)
        reply = self.server.respond(request)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        if callable(reply.body):
            self.close_connection = True
            reply.body(self.wfile)
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response_only(reply.status)
        usual = {"Date": self.date_time_string(START * 60), "Content-Type": "application/json"}
        for name, value in {**usual, "Content-Length": len(body), **reply.headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = answer  # noqa: N815

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.stopping = threading.Event()
        self.replies({"value": []})
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def replies(self, *replies):
        """Give these in turn, and the last one from then on."""
        left = list(replies)
        self.respond = lambda _: left.pop(0) if len(left) > 1 else left[0]

    def hang(self, _):
        self.stopping.wait(30)

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class Monitor:
    """Both metrics APIs over series that a test states outright. Keeps Azure's default limit of ten series."""

    def __init__(self):
        self.series = {}  # by account name and metric
        self.unsplit = {}  # by metric; otherwise the sum of its series
        self.errors = {}  # by metric
        self.lacking = {}  # metric names by account name
        self.spell = str.lower
        self.edit = lambda resource: resource
        self.intercept = lambda request: None

    def put(self, metric, values, *dimensions, account="main"):
        self.series.setdefault((account, metric), []).append((dimensions or ("chat",), values))

    def tokens(self, inputs, outputs=(), name="chat", account="main"):
        self.put("InputTokens", inputs, name, account=account)
        self.put("OutputTokens", outputs, name, account=account)

    def __call__(self, request):
        if reply := self.intercept(request):
            return reply
        batch = request.method == "POST"
        ids = request.body["resourceids"] if batch else [request.path.partition("/providers/Microsoft.Insights")[0]]
        lacking = {name for each in ids for name in self.lacking.get(each.rpartition("/")[2], ())}
        if request.path.endswith("metricDefinitions"):
            return {"value": [{"name": {"value": name}} for name in MODELS + OPENAI if name not in lacking]}
        for name in request.query["metricnames"].split(","):
            if name in lacking:
                return fault(
                    400, "BadRequest", f"Failed to find metric configuration, metric: {name}, Valid metrics: A"
                )
        resources = [self.edit(self._resource(each, request.query)) for each in reversed(ids)]
        return {"values": list(filter(None, resources))} if batch else resources[0]

    def _resource(self, resource_id, query):
        span = query["timespan"].split("/") if "timespan" in query else (query["starttime"], query["endtime"])
        minutes = range(*(int(datetime.fromisoformat(each).timestamp()) // 60 for each in span))
        account = resource_id.rpartition("/")[2]
        metrics = [self._metric(account, name, query, minutes) for name in query["metricnames"].split(",")]
        if "timespan" in query:
            return {"timespan": query["timespan"], "interval": "PT1M", "value": metrics}
        envelope = {"starttime": span[0], "endtime": span[1], "resourceid": resource_id.upper()}
        return {**envelope, "interval": "PT1M", "value": metrics}

    def _metric(self, account, name, query, minutes):
        split = query.get("filter", query.get("$filter", "")).split()[::4]
        found = [] if name in self.errors else self.series.get((account, name), [])
        if not split and name in self.unsplit:
            found = [((), self.unsplit[name])]
        series = [
            {
                "metadatavalues": [
                    {"name": {"value": self.spell(key)}, "value": value}
                    for key, value in reversed(list(zip(split, dimensions, strict=False)))
                ],
                "data": [_point(minute, values, query["aggregation"].split(",")) for minute in minutes],
            }
            for dimensions, values in found[: int(query.get("top", 10))]
        ]
        return {"name": {"value": name}, "errorCode": self.errors.get(name, "Success"), "timeseries": series}


def _point(minute, values, fields):
    """A value of `...` gives a point with a timestamp only, and a pair gives an average and a maximum."""
    value = values[minute - START] if minute - START < len(values) else ...
    given = {} if value is ... else dict(zip(fields, value if isinstance(value, tuple) else (value,) * 2, strict=False))
    return {"timeStamp": stamp(minute), **given}


MODELS = ["InputTokens", "OutputTokens", "ProvisionedUtilization", "ModelRequests", "TimeToResponse", "TokensPerSecond"]
OPENAI = [
    "ProcessedPromptTokens",
    "GeneratedTokens",
    "ActiveTokens",
    "AzureOpenAIProvisionedManagedUtilizationV2",
    "AzureOpenAIRequests",
    "AzureOpenAITimeToResponse",
    "AzureOpenAITokenPerSecond",
]
