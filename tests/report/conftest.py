"""Real SMTP and HTTPS servers on loopback, for reports to arrive at."""

import email.policy
import json
import ssl
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.tools import free_port


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context for 127.0.0.1, with a certificate that this process and its children trust."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=receiver")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "receiver.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(path))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


class Mailbox:
    password = "p%40ss w/SECRET"

    def __init__(self, security):
        self.mails, self.logins, self.refused = [], [], set()
        self.settings = {
            "host": "127.0.0.1",
            "port": free_port(),
            "sender": "PTU agent <agent@example.com>",
            "to": ["finops@example.com"],
        } | ({} if security == "starttls" else {"security": security})

    def sign_in(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login.decode(), given.password.decode()))
        return AuthResult(success=given.password.decode() == self.password, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802 - aiosmtpd's name
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802 - aiosmtpd's name
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def smtp(tls):
    """`smtp(security)` starts a mail server."""
    with ExitStack() as stack:

        def start(security="starttls"):
            box = Mailbox(security)
            options = {"starttls": {"tls_context": tls, "require_starttls": True}, "tls": {"ssl_context": tls}}
            address = "127.0.0.1", box.settings["port"]
            server = Controller(box, *address, authenticator=box.sign_in, **options.get(security, {}))
            server.start()
            stack.callback(server.stop)
            return box

        yield start


class Receiver(ThreadingHTTPServer):
    """Stands for Slack, Teams and a webhook at once. `status` holds the answer of any that does not answer 200."""

    def __init__(self, context):
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.origin = f"https://127.0.0.1:{self.server_port}"
        self.urls = {
            "slack": f"{self.origin}/services/T0001/B0002/SECRETslack",
            "teams": f"{self.origin}/powerautomate/automations/direct/workflows/0a1b/triggers/manual/paths/invoke"
            "?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=SECRET-teams_0",
            "webhook": f"{self.origin}/hook/a%2Fb?code=SECRET%2Bhook%3D&to=1&to=2",
        }
        self.posts = {name: [] for name in self.urls}
        self.status = {}

    def weeks(self):
        return [post.body["week"] for post in self.posts["webhook"] if post.status == 200]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        name = {"services": "slack", "powerautomate": "teams", "workflows": "teams"}.get(
            self.path.split("/")[1], "webhook"
        )
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status.get(name, 200)
        post = SimpleNamespace(url=self.server.origin + self.path, headers=self.headers, body=body, status=status)
        self.server.posts[name].append(post)
        self.answer(status, b"ok" if status == 200 else f"No such hook: {self.path}".encode())

    def do_GET(self):
        self.answer(200, b"ok")

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Location", "/sign-in")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(tls):
    with Receiver(tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
