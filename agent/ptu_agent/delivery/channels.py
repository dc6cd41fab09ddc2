"""Mail, Slack, Teams and webhooks, through Apprise.

Its plugins are built from parts and not from Apprise URLs, so that users give the URL that the service gave them.
"""
# Apprise leaves its plugins unannotated.
# mypy: allow-untyped-calls

import json
import re
from abc import ABC, abstractmethod
from email.utils import parseaddr
from html import escape
from typing import Any
from urllib.parse import SplitResult, parse_qs, quote, urlsplit

from apprise import AppriseAttachment, NotifyFormat
from apprise.attachment.memory import AttachMemory
from apprise.exception import AppriseException
from apprise.plugins.base import NotifyBase
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail
from apprise.plugins.slack import NotifySlack
from apprise.plugins.workflows import NotifyWorkflows

from ptu_agent.config.report import EmailSettings, HookSettings, ReportSettings
from ptu_agent.config.values import read_secret
from ptu_agent.delivery.causes import CauseLog
from ptu_agent.delivery.message import Message
from ptu_agent.errors import UserError

# Apprise waits 4 s, and a receiver that is merely slow would get the report again on every retry.
# A redirect would turn the POST into a GET, whose success delivers nothing.
_CONNECTION = {"cto": 30, "rto": 30, "redirect": False}
_SMTP_MODES = {"starttls": "starttls", "tls": "ssl", "none": "insecure"}
_SLACK_PATH = re.compile(r"/services/(?P<token_a>\w+)/(?P<token_b>\w+)/(?P<token_c>\w+)/?")
_SLACK_SECTION_CHARACTERS = 3_000
_TEAMS_PATH = re.compile(
    r"(?P<direct>/powerautomate/automations/direct(?:/cu/(?P<route>[0-9]+))?)?"
    r"/workflows/(?P<workflow>[\w-]+)/triggers/manual/paths/invoke/?"
)


class Channel(ABC):
    """Secrets are read anew for each message, so a rotated one needs no restart."""

    name: str
    remedy: str

    def check(self) -> None:
        self._prepared()

    def send(self, message: Message) -> None:
        plugin = self._prepared()
        plugin.logger = log = CauseLog()
        try:
            if self._post(plugin, message):
                return
            cause = log.cause
        except Exception as error:  # noqa: BLE001 - its text may quote the URL
            cause = type(error).__name__
        raise UserError(f"The report for {message.week} was not delivered by {self.name}: {cause}. {self.remedy}")

    def _prepared(self) -> Any:
        try:
            return self._plugin()
        except (AppriseException, TypeError, ValueError):
            raise UserError(f"The settings for {self.name} cannot be used. {self.remedy}") from None

    @abstractmethod
    def _plugin(self) -> NotifyBase:
        """Raises ValueError for settings that cannot work."""

    @abstractmethod
    def _post(self, plugin: Any, message: Message) -> bool: ...


class Email(Channel):
    """One recipient, so that an address that is refused causes no second mail to the others."""

    remedy = "Check the host, port, security, sign-in and addresses under report.email."

    def __init__(self, settings: EmailSettings, recipient: str) -> None:
        self._settings = settings
        self._address = parseaddr(recipient)[1]
        self.name = f"email to {self._address.lower()}"

    def _plugin(self) -> NotifyBase:
        given = self._settings
        password = read_secret("report.email.password", given.password, given.password_file) or ""
        if not f"{given.username}{password}".isascii():
            raise UserError("Python's SMTP client signs in with ASCII only. Change report.email's user or password.")
        plugin = NotifyEmail(
            smtp_host=given.host,
            port=given.port,
            secure_mode=_SMTP_MODES[given.security],
            user=quote(given.username or ""),  # Apprise undoes percent-encoding in both
            password=quote(password),
            from_addr=given.sender,
            targets=[self._address],
            **_CONNECTION,
        )
        # Apprise drops an address that it cannot read, and may then write to the sender.
        if [address.lower() for _, address in plugin.targets] != [self._address.lower()]:
            raise ValueError
        return plugin

    def _post(self, plugin: Any, message: Message) -> bool:
        report = AttachMemory(message.texts["html"], name=f"ptu-report-{message.week}.html", mimetype="text/html")
        cover_note = message.cover_note
        return bool(
            plugin.send(
                cover_note.mail_html,
                cover_note.subject,
                attach=AppriseAttachment(report),
                body_format=NotifyFormat.HTML,
            )
        )


class _Hook(Channel):
    def __init__(self, settings: HookSettings) -> None:
        self._settings = settings

    def _url(self, *schemes: str) -> SplitResult:
        text = read_secret(f"report.{self.name}.url", self._settings.url, self._settings.url_file) or ""
        url = urlsplit(text)
        if url.scheme not in schemes or not url.hostname or url.port == 0 or len(text.split()) > 1:
            raise ValueError
        return url


class Slack(_Hook):
    name = "slack"
    remedy = "Check that report.slack.url is a live incoming webhook: https://hooks.slack.com/services/T…/B…/…"

    def _plugin(self) -> NotifyBase:
        url = self._url("https")
        if not (tokens := _SLACK_PATH.fullmatch(url.path)):
            raise ValueError
        # Blocks of plain text, in which Slack finds no mention, link or emphasis.
        plugin = NotifySlack(**tokens.groupdict(), use_blocks=True, include_footer=False, **_CONNECTION)
        plugin.webhook_url = f"https://{url.netloc}/services"  # GovSlack has a host of its own
        return plugin

    def _post(self, plugin: Any, message: Message) -> bool:
        lines = [escape(line, quote=False) for line in message.cover_note.lines]  # Apprise escapes only the title
        return bool(plugin.send("\n".join(lines)[:_SLACK_SECTION_CHARACTERS], message.cover_note.subject))


class _PlainCard(NotifyWorkflows):
    """Apprise's card reads its text as Markdown, and makes a mention of <at>. Teams does neither in a text run."""

    def gen_payload(self, body: str, title: str = "", *_: Any, **__: Any) -> Any:
        payload = super().gen_payload("", title)
        payload["attachments"][0]["content"]["body"][-1:] = [
            {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in body.splitlines()
        ]
        return payload


class Teams(_Hook):
    name = "teams"
    remedy = "Check that report.teams.url is the whole URL of a live Workflows webhook, with its `sig=` part."

    def _plugin(self) -> NotifyBase:
        url = self._url("https")
        path, query = _TEAMS_PATH.fullmatch(url.path), parse_qs(url.query)
        if not path or "sig" not in query:
            raise ValueError
        return _PlainCard(
            path["workflow"],
            query["sig"][0],
            host=url.netloc,
            power_automate=bool(path["direct"]),
            routing_id=path["route"],
            version=query.get("api-version", [None])[0],
            include_image=False,
            **_CONNECTION,
        )

    def _post(self, plugin: Any, message: Message) -> bool:
        return bool(plugin.send("\n".join(message.cover_note.lines), message.cover_note.subject))


class Webhook(_Hook):
    name = "webhook"
    remedy = "Check that report.webhook.url is an https:// or http:// URL that accepts a POST."

    def _plugin(self) -> NotifyBase:
        url = self._url("https", "http")
        return NotifyJSON(
            secure=url.scheme == "https",
            host=url.netloc.rpartition("@")[2],
            user=url.username,
            password=url.password,
            fullpath=f"{url.path}?{url.query}" if url.query else url.path,
            **_CONNECTION,
        )

    def _post(self, plugin: Any, message: Message) -> bool:
        plugin.payload_extras = {"week": message.week, "report": json.loads(message.texts["json"])}
        return bool(plugin.send("\n".join(message.cover_note.lines), message.cover_note.subject))


def open_channels(settings: ReportSettings) -> list[Channel]:
    """Fails on a secret that cannot be read or a setting that cannot work. Connects to nothing."""
    channels: list[Channel] = [Email(settings.email, to) for to in settings.email.to] if settings.email else []
    hooks = ((Slack, settings.slack), (Teams, settings.teams), (Webhook, settings.webhook))
    channels += [kind(given) for kind, given in hooks if given]
    for channel in channels:
        channel.check()
    return list({channel.name: channel for channel in channels}.values())
