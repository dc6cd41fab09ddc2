"""Who may read the figures: the token, the token that the agent makes, and the Host check."""

import logging
import stat

import pytest
from pydantic import ValidationError

from ptu_agent.config.loading import load_settings
from ptu_agent.config.settings import Settings
from ptu_agent.errors import UserError
from ptu_agent.runtime.demo import demo_settings
from ptu_agent.runtime.server import serving
from tests.support.agent import estate_of
from tests.support.server import status_of

EVERY_ADDRESS = "0.0.0.0:0"


@pytest.fixture
def agent_with(rig):
    running = rig(estate_of(), backfill="0d")

    def restart(listen=EVERY_ADDRESS, **server):
        running.start(listen=listen, server=server)
        running.agent.publisher.publish()
        return running.agent

    return restart


@pytest.fixture
def made_token(tmp_path):
    return tmp_path / "data" / "server-token"


def test_off_loopback_a_private_token_is_made_and_kept_and_never_logged(agent_with, made_token, caplog):
    caplog.set_level(logging.DEBUG, "ptu_agent")
    with serving(agent_with()) as url:
        assert [status_of(url + path) for path in ("/healthz", "/metrics", "/", "/reports")] == [200, 401, 401, 401]
    token = made_token.read_text().strip()
    assert len(token) >= 32
    assert stat.S_IMODE(made_token.stat().st_mode) == 0o600
    with serving(agent_with()) as url:
        assert status_of(f"{url}/metrics", token=token, host="ptu.example.com") == 200
        assert status_of(url, auth=("anyone", token)) == 200
        assert status_of(f"{url}/metrics", token=token[:-1]) == 401
    assert caplog.text.count(str(made_token)) == 2
    assert token not in caplog.text


def test_an_emptied_token_is_made_anew_and_does_not_open_the_server(agent_with, made_token):
    made_token.write_text("\n")
    with serving(agent_with()) as url:
        assert status_of(f"{url}/metrics") == 401
        assert status_of(f"{url}/metrics", token=made_token.read_text().strip()) == 200


def test_a_token_that_cannot_be_kept_stops_the_start(agent_with, made_token):
    made_token.mkdir()
    with pytest.raises(UserError, match=r"server-token.*server\.token"), serving(agent_with()):
        pass


@pytest.mark.parametrize("given", [{"listen": "127.0.0.1:0"}, {"anonymous": True}, {"token": "mine"}])
def test_no_token_is_made_where_none_is_needed(agent_with, made_token, given):
    with serving(agent_with(**given)) as url:
        assert status_of(f"{url}/metrics", token=given.get("token")) == 200
    assert not made_token.exists()


def test_an_anonymous_server_answers_to_addresses_service_names_and_allowed_hosts_only(agent_with):
    expected = {
        "10.1.2.3:10788": 200,
        "[fd00::1]:10788": 200,
        "agent:10788": 200,
        "ptu_agent:10788": 200,
        "ptu-agent.finops.svc:10788": 200,
        "ptu-agent.finops.svc.cluster.local.:10788": 200,
        "PTU.example.com": 200,
        "other.example.com": 403,
        "ptu.example.com.example.org": 403,
        "example.com.": 403,
        "a_b.example.com": 403,
    }
    with serving(agent_with(anonymous=True, allowed_hosts=["ptu.example.com"])) as url:
        assert {host: status_of(f"{url}/metrics", host=host) for host in expected} == expected
        assert status_of(f"{url}/healthz", host="other.example.com") == 200


def test_anonymous_beside_a_token_is_refused():
    with pytest.raises(ValidationError, match="anonymous"):
        Settings.model_validate({"server": {"anonymous": True, "token": "mine"}})


@pytest.mark.parametrize(("server", "status"), [({}, 200), ({"token": "mine"}, 401)])
def test_the_demo_is_open_under_any_name_unless_it_is_given_a_token(agent_with, server, status):
    demo = demo_settings(Settings.model_validate({"listen": EVERY_ADDRESS, "server": server}))
    with serving(agent_with(**dict(demo.server))) as url:
        assert status_of(f"{url}/metrics", host="demo.example.com") == status


def test_a_changed_token_file_is_followed_and_the_old_token_lasts_ten_minutes(agent_with, tmp_path, monkeypatch):
    def accepted(at_seconds):
        monkeypatch.setattr("ptu_agent.runtime.access.monotonic", lambda: at_seconds)
        return [token for token in ("", "one", "two", "three") if status_of(f"{url}/metrics", token=token) == 200]

    file = tmp_path / "token"
    file.write_text("one\n")
    with serving(agent_with(token_file=file)) as url:
        assert accepted(0) == ["one"]
        file.write_text("two\n")
        assert accepted(60) == ["one", "two"]
        file.write_text("three\n")
        assert accepted(599) == ["one", "two", "three"]
        assert accepted(601) == ["two", "three"]
        file.write_text("")
        assert accepted(9_000) == ["three"]
        file.unlink()
        assert accepted(18_000) == ["three"]


def test_a_token_in_a_variable_overrides_the_config_files_token_file(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("server: {token_file: /etc/ptu-agent/token/token}")
    monkeypatch.setenv("PTU_AGENT_SERVER__TOKEN", "mine")
    server = load_settings(tmp_path / "config.yaml").server
    assert (server.token.get_secret_value(), server.token_file) == ("mine", None)
