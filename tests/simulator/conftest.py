import time
from contextlib import ExitStack

import pytest
import requests

from ptu_simulator.credential import issue_token
from ptu_simulator.estate import Account, Estate, Subscription
from ptu_simulator.server import Simulator
from ptu_simulator.times import iso, minute_of


class Azure:
    """A simulator on a clock that a test moves, with raw HTTP calls to its first account."""

    def __init__(self, estate, stack):
        self.now = minute_of("2027-01-06T12:00Z")
        self.simulator = stack.enter_context(Simulator(estate, self.clock))
        self.estate, self.faults = estate, self.simulator.faults
        self.subscription = estate.subscriptions[0]
        self.account = self.subscription.accounts[0]
        self.account_id = self.subscription.account_id(self.account)
        self.session = stack.enter_context(requests.Session())
        self.session.trust_env = False

    def clock(self):
        return self.now * 60.0

    def call(self, path, query=None, body=None, **options):
        options.setdefault("headers", {"Authorization": f"Bearer {issue_token(self.clock())}"})
        query = {"api-version": "2024-02-01", **(query or {})}
        method = "GET" if body is None else "POST"
        return self.session.request(method, self.simulator.origin + path, params=query, json=body, **options)

    def metrics(self, names, start=-20, end=-17, split="ModelDeploymentName", **query):
        """`start` and `end` are minutes from now."""
        query |= {"metricnames": names, "timespan": f"{iso(self.now + start)}/{iso(self.now + end)}"}
        query.setdefault("$filter", " and ".join(f"{name} eq '*'" for name in split.split()))
        return self.call(f"{self.account_id}/providers/Microsoft.Insights/metrics", query)

    def series(self, name, aggregation="total", **query):
        """Each series' values, keyed by its dimension values joined with slashes."""
        (metric,) = self.metrics(name, aggregation=aggregation, **query).json()["value"]
        return {
            "/".join(label["value"] for label in each["metadatavalues"]): [p.get(aggregation) for p in each["data"]]
            for each in metric["timeseries"]
        }

    def batch(self, ids=None, region="eastus2"):
        query = {"metricnames": "InputTokens", "metricnamespace": "Microsoft.CognitiveServices/accounts"}
        path = f"/regions/{region}{self.subscription.scope}/metrics:getBatch"
        return self.call(path, query, {"resourceids": ids or [self.account_id]})

    def wait_for(self, kind):
        while not self.simulator.log.count(kind):
            time.sleep(0.005)


@pytest.fixture
def azure():
    """Starts a simulator with one account that holds the deployments given."""
    with ExitStack() as stack:

        def start(*deployments, **settings):
            account = Account("ai", list(deployments), **settings)
            return Azure(Estate([Subscription("00000000-0000-4000-8000-000000000001", [account])]), stack)

        yield start
