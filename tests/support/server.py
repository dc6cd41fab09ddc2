"""Helpers for the tests of the HTTP server."""

import socket
import ssl
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import requests

from tests.support.deploy import run
from tests.support.tools import tool


def on_loopback(url):
    return url.replace("0.0.0.0", "127.0.0.1")


def status_of(url, *, token=None, host=None, **options):
    headers = {"Authorization": token and f"Bearer {token}", "Host": host}
    return requests.get(on_loopback(url), headers=headers, **{"timeout": 30} | options).status_code


def tls_settings(folder):
    """The `server` keys for a new certificate that names 127.0.0.1."""
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run(tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, *subject)
    return {"tls_cert_file": cert, "tls_key_file": key}


@contextmanager
def connections(url, count, sent=b"", certificate=None):
    """Connections that have each sent these bytes and then do nothing. With a certificate, they speak TLS."""
    context = certificate and ssl.create_default_context(cafile=certificate)
    with ExitStack() as stack:
        clients = []
        for _ in range(count):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30))
            if context:
                client = stack.enter_context(context.wrap_socket(client, server_hostname="127.0.0.1"))
            client.sendall(sent)
            clients.append(client)
        yield clients


def read_until_closed(client):
    received = bytearray()
    try:
        while part := client.recv(2**20):
            received += part
    except ConnectionResetError:
        pass
    return bytes(received)
