"""The `report` section, as people write it."""

from datetime import time

import pytest

from ptu_agent.config.loading import load_settings
from ptu_agent.errors import UserError

MAIL = "host: 127.0.0.1, sender: agent@example.com, to: finops@example.com"


@pytest.fixture
def load(tmp_path):
    def load(section):
        path = tmp_path / "config.yaml"
        path.write_text(f"report:\n  {section}\n")
        return load_settings(path).report

    return load


@pytest.mark.parametrize(
    ("written", "meant"),
    [("8:00", time(8)), ("08:00", time(8)), ("'8:30'", time(8, 30)), ("17:45", time(17, 45)), ("0:30", time(0, 30))],
)
def test_a_time_means_the_same_with_or_without_quotes(load, written, meant):
    assert load(f"time: {written}").time == meant


def test_the_zone_and_the_day_may_be_in_any_case(load):
    settings = load("{timezone: europe/berlin, day: FRI}")
    assert (settings.timezone.key, settings.day) == ("Europe/Berlin", "friday")


def test_the_environment_sets_secrets_beside_the_files_settings(load, monkeypatch):
    monkeypatch.setenv("PTU_AGENT_REPORT__EMAIL__PASSWORD", "0123")
    monkeypatch.setenv("PTU_AGENT_REPORT__EMAIL__TO", "a@example.com, B <b@example.com>")
    monkeypatch.setenv("PTU_AGENT_REPORT__SLACK__URL", "https://127.0.0.1/SECRET")
    settings = load(f"email: {{{MAIL}, username: agent}}")
    assert settings.email.password.get_secret_value() == "0123"
    assert settings.email.to == ("a@example.com", "B <b@example.com>")
    assert settings.slack.url.get_secret_value() == "https://127.0.0.1/SECRET"
    assert "SECRET" not in repr(settings)


@pytest.mark.parametrize(
    ("section", "remedy"),
    [
        ("timezone: Berlin", "such as Europe/Berlin"),
        ("timezone: ../../etc/passwd", "such as Europe/Berlin"),
        ("day: 1", "such as monday"),
        ("time: 25:00", "24-hour clock"),
        ("slak: https://127.0.0.1/SECRET", "Did you mean `slack`"),
        ("teams: {link: 'https://127.0.0.1/SECRET'}", "unknown key"),
        ("webhook: {url: SECRET, url_file: /a}", "one of `url` and `url_file`"),
        (f"email: {{{MAIL}, pasword: SECRET}}", "Did you mean `password`"),
        (f"email: {{{MAIL}, password: SECRET}}", "set `username`"),
        (f"email: {{{MAIL}, username: a, password: SECRET, security: none}}", "unencrypted"),
        ("email: {host: h, sender: a@example.com, to: finops}", "one mail address"),
        ('email: {host: h, sender: "a\\nBcc: b@example.com", to: a@example.com}', "one mail address"),
    ],
)
def test_a_bad_setting_gets_its_remedy_and_shows_no_secret(load, section, remedy):
    with pytest.raises(UserError, match=remedy) as failure:
        load(section)
    assert "SECRET" not in str(failure.value)
