"""Decides who may read the figures: whoever has the token or, where there is none, whoever uses an allowed name."""

import hmac
import logging
import secrets
import tempfile
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from time import monotonic
from urllib.parse import urlsplit

from ptu_agent.config.settings import Settings
from ptu_agent.config.values import read_secret
from ptu_agent.errors import UserError
from ptu_collectors.addresses import is_loopback

ANY_HOST = "*"
_PRIVATE_SUFFIXES = (".localhost", ".internal", ".local", ".svc")  # nobody can register these in the public DNS
_TOKEN_FILE = "server-token"
# Kubernetes gives a changed Secret to the agent and to Prometheus at different times, up to a few minutes apart.
_OLD_TOKEN_SECONDS = 600

logger = logging.getLogger(__name__)


class Token:
    """The server's token. It is read again for each request, so that it can be changed without a restart."""

    def __init__(self, read: Callable[[], str | None]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._current = read()
        self._last_current_seconds = {self._current: monotonic()}

    def accepts(self, offered: str) -> bool:
        """Return whether this is the token, or was the token a short while ago."""
        with self._lock:
            with suppress(UserError):  # a file that is missing or empty while it is replaced changes nothing
                self._current = self._read()
            now_seconds = monotonic()
            self._last_current_seconds = {
                token: seconds
                for token, seconds in (self._last_current_seconds | {self._current: now_seconds}).items()
                if now_seconds - seconds < _OLD_TOKEN_SECONDS
            }
            tokens = filter(None, self._last_current_seconds)
            return any(hmac.compare_digest(offered.encode(), token.encode()) for token in tokens)


def required_token(settings: Settings) -> Token | None:
    """Return the token that requests must carry, or None. Where one is needed and none is given, make one."""
    server, path = settings.server, settings.server.token_file
    if not server.has_token:
        if server.anonymous or is_loopback(settings.listen.host):
            return None
        path = settings.data_dir / _TOKEN_FILE
        is_new = _ensure_token_file(path)
        logger.log(
            logging.WARNING if is_new else logging.INFO,
            "The pages and /metrics need the token in %s. To serve without one, set server.anonymous to true.",
            path,
        )
    return Token(lambda: read_secret("server.token", server.token, path))


def _ensure_token_file(path: Path) -> bool:
    """Write a new token, which only this user can read, unless the file holds one. Return whether it is new."""
    try:
        if path.exists() and path.read_bytes().strip():
            return False
        # It is moved into place whole, so that a full disk cannot leave a short token behind.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            draft.write_text(secrets.token_hex(32) + "\n")
            draft.replace(path)
    except OSError as error:
        raise UserError(
            f"Cannot keep the server's token in {path}: {error.strerror}. "
            "Let this user read and write it, or give a token as server.token or server.token_file."
        ) from None
    return True


def is_allowed_host(host: str, allowed_names: Collection[str]) -> bool:
    """Return whether the Host header is an IP address, a private name or a name that the user allows.

    This prevents DNS rebinding, in which a web page points its own name at the server and reads the figures.
    """
    if ANY_HOST in allowed_names:
        return True
    try:
        name = (urlsplit(f"//{host}").hostname or "").removesuffix(".")
        if name not in allowed_names and "." in name and not name.endswith(_PRIVATE_SUFFIXES):
            ip_address(name)
    except ValueError:
        return False
    return True
