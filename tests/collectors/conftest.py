import pytest

from ptu_collectors.azure.clouds import Endpoints
from ptu_collectors.azure.connection import Azure
from tests.collectors.canned import Clock, Credential, Server


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def credential():
    return Credential()


@pytest.fixture
def connect(server, clock, credential):
    opened = []

    def connect(url=server.url, credential=credential, retry_wait_seconds=0, **settings):
        endpoints = Endpoints(resource_manager=url, metrics=url + "/{region}", prices=url + "/prices", logs=url)
        opened.append(Azure(credential, endpoints, clock, retry_wait_seconds=retry_wait_seconds, **settings))
        return opened[-1]

    yield connect
    for each in opened:
        each.close()


@pytest.fixture
def azure(connect):
    return connect()
