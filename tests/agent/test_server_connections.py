"""No client, however slow, keeps the server from answering others or from stopping.

Where a test holds connections open, the server's patience is made longer than the test. An answer then shows that the
server did not wait for them, however busy the machine is.
"""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests
from msgspec.structs import replace
from werkzeug import Response

from ptu_agent.runtime import http_server
from ptu_agent.runtime.pages import Pages
from ptu_agent.runtime.server import serving
from ptu_simulator.deployment import Deployment
from ptu_simulator.server import Simulator
from tests.support.agent import environment_for, estate_of, scrape, serving_agent
from tests.support.server import connections, read_until_closed, status_of, tls_settings
from tests.support.tools import eventually

HALF_A_HEADER = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Slow: a"
HALF_A_BODY = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900\r\n\r\na"
HALF_A_TLS_GREETING = b"\x16\x03\x01\x02\x00\x01"
SCRAPE = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"
LARGE_PAGE = b"# one line of a large page........\n" * 1_000_000  # 35 MB


@pytest.fixture(autouse=True)
def _endless_patience(monkeypatch):
    monkeypatch.setattr(http_server, "REQUEST_TIMEOUT_SECONDS", 3_600)
    monkeypatch.setattr(http_server, "WRITE_TIMEOUT_SECONDS", 3_600)


@pytest.fixture
def agent_with(rig):
    def make(page=None, **server):
        agent = rig(estate_of(), listen="127.0.0.1:0", backfill="0d", server=server).agent
        published = agent.publisher.publish()
        if page:
            agent.publisher.current = replace(published, gzipped_metrics=gzip.compress(page, 1))
        return agent

    return make


@pytest.mark.parametrize("sent", [b"", HALF_A_HEADER, HALF_A_BODY], ids=["idle", "header", "body"])
def test_500_unfinished_requests_delay_neither_a_probe_nor_a_scrape(agent_with, sent):
    with serving(agent_with()) as url, connections(url, 500, sent):
        assert [status_of(url + path) for path in ("/healthz", "/metrics", "/")] == [200, 200, 200]


@pytest.mark.slow
@pytest.mark.parametrize("sent", [b"", HALF_A_TLS_GREETING, HALF_A_HEADER], ids=["idle", "greeting", "header"])
def test_nor_do_they_over_tls(agent_with, tmp_path, sent, caplog):
    tls = tls_settings(tmp_path)
    certificate = tls["tls_cert_file"]
    with serving(agent_with(**tls)) as url, connections(url, 500, sent, sent == HALF_A_HEADER and certificate):
        assert status_of(f"{url}/healthz", verify=certificate) == 200
        with pytest.raises(requests.ConnectionError):
            status_of(url.replace("https", "http"))
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.parametrize("sent", [b"", HALF_A_HEADER, HALF_A_BODY], ids=["idle", "header", "body"])
def test_a_request_that_is_never_finished_is_closed_even_if_it_keeps_dripping(agent_with, monkeypatch, sent):
    monkeypatch.setattr(http_server, "REQUEST_TIMEOUT_SECONDS", 0.3)

    def drip_until_closed():
        try:
            client.sendall(b"a" if sent else b"")
            return client.recv(1) == b""
        except ConnectionError:
            return True

    with serving(agent_with()) as url, connections(url, 1, sent) as [client]:
        client.settimeout(0.01)
        eventually(drip_until_closed)


def test_pages_that_are_slow_to_render_delay_neither_a_probe_nor_a_scrape_nor_a_stop(agent_with, monkeypatch):
    has_started, may_finish = threading.Event(), threading.Event()

    def render_slowly(*_, **__):
        has_started.set()
        may_finish.wait()
        return Response()

    monkeypatch.setattr(Pages, "respond", render_slowly)
    try:
        with serving(agent_with()) as url, connections(url, 50, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"):
            assert has_started.wait(30)
            assert [status_of(url + path) for path in ("/healthz", "/metrics")] == [200, 200]
    finally:
        may_finish.set()


@pytest.mark.slow
def test_clients_that_stop_reading_a_large_page_delay_nobody_and_few_are_kept(agent_with):
    def kept():
        port = int(url.rpartition(":")[2])
        return sum(it.laddr.port == port and bool(it.raddr) for it in psutil.Process().net_connections("tcp"))

    with serving(agent_with(LARGE_PAGE)) as url, connections(url, 60, SCRAPE):
        assert status_of(f"{url}/healthz") == 200
        eventually(lambda: kept() == 16)
        for encoding in ("identity", "gzip"):
            reply = requests.get(f"{url}/metrics", headers={"Accept-Encoding": encoding}, timeout=60)
            assert reply.content == LARGE_PAGE


def test_many_clients_that_keep_reading_all_get_the_whole_page(agent_with, monkeypatch):
    monkeypatch.setattr(http_server, "SLOW_READER_SECONDS", 3_600)
    page = LARGE_PAGE[:7_000_000]
    with (
        serving(agent_with(page)) as url,
        connections(url, 40, b"GET /metrics HTTP/1.0\r\n\r\n") as clients,
        ThreadPoolExecutor(len(clients)) as pool,
    ):
        # They read side by side, because the server gives them their turns in no fixed order.
        assert all(pool.map(lambda client: read_until_closed(client).endswith(page), clients))


def test_a_client_that_stops_reading_is_closed(agent_with, monkeypatch):
    monkeypatch.setattr(http_server, "WRITE_TIMEOUT_SECONDS", 0.1)
    with serving(agent_with(LARGE_PAGE)) as url, connections(url, 1, SCRAPE) as [client]:
        client.recv(1)
        own_address = client.getsockname()
        eventually(lambda: all(it.raddr != own_address for it in psutil.Process().net_connections("tcp")))
        assert len(read_until_closed(client)) < len(LARGE_PAGE)


def test_stopping_closes_every_connection(agent_with):
    with ThreadPoolExecutor(1) as pool:
        server = serving(agent_with())
        with connections(server.__enter__(), 100, HALF_A_HEADER) as clients:
            pool.submit(server.__exit__, None, None, None).result(30)
            assert {read_until_closed(client) for client in clients} == {b""}


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET / HTTP/1.1\r\nHost: localhost\r\nX-Long: " + b"a" * 70_000 + b"\r\n\r\n", b""),
        (b"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 70000\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nHost: localhost:\r\nConnection: close\r\n\r\n", b"400"),
        (b"nonsense\r\n\r\n", b"400"),
        (b"POST / HTTP/1.0\r\nContent-Length: 1\r\n\r\na", b"405"),
        (b"GET /healthz HTTP/1.0\r\n\r\n", b"200"),
        (b"GET /metrics HTTP/1.0\r\n\r\n", b"200"),
        (b"HEAD /metrics HTTP/1.0\r\n\r\n", b"200"),
    ],
    ids=["long header", "long body", "no port", "not HTTP", "POST", "old probe", "old scrape", "HEAD"],
)
def test_odd_requests_are_answered_or_refused_with_no_error_in_the_log(agent_with, caplog, sent, status):
    with serving(agent_with()) as url, connections(url, 1, sent) as [client]:
        assert read_until_closed(client)[9:12] == status
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_an_unexpected_error_is_logged_and_answered(agent_with, monkeypatch, caplog):
    monkeypatch.setattr("ptu_agent.runtime.app.App.__call__", lambda *_: 1 / 0)
    with serving(agent_with()) as url:
        reply = requests.get(url, timeout=30)
    assert (reply.status_code, "log" in reply.text) == (500, True)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can limit another process")
def test_more_connections_than_open_files_stop_neither_polls_nor_probes_nor_a_stop(tmp_path):
    deployment = Deployment("chat", capacity=100)
    with Simulator(estate_of(deployment)) as simulator:
        env = environment_for(simulator, tmp_path, backfill="0d", polling={"metrics": "1s"})
        with serving_agent("run", tmp_path, env) as (url, process):
            psutil.Process(process.pid).rlimit(psutil.RLIMIT_NOFILE, (256, 256))
            with connections(url, 600):
                calls = len(list(simulator.log))
                assert status_of(f"{url}/healthz") == 200
                eventually(lambda: len(list(simulator.log)) > calls)
                assert scrape(url).value("ptu_collector_success", collector="metrics") == 1
                process.terminate()
                assert process.wait(30) == 0
    assert "ERROR" not in (tmp_path / "agent.log").read_text()
