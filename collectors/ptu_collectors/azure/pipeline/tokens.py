"""Fetches access tokens and caches them for all threads."""

import threading
import time
from base64 import urlsafe_b64decode
from uuid import UUID

import msgspec
from azure.core.credentials import AccessToken, TokenCredential

from ptu_collectors.errors import NotSignedIn

_RENEW_EARLY_SECONDS = 120


class _Claims(msgspec.Struct):
    oid: UUID | None = None
    tid: UUID | None = None


def object_id_in(token: str) -> str | None:
    """Return the object ID of the identity that the token was issued to, or None if it cannot be read."""
    return str(object_id) if (object_id := _claims(token).oid) else None


def tenant_id_in(token: str) -> str | None:
    return str(tenant_id) if (tenant_id := _claims(token).tid) else None


def _claims(token: str) -> _Claims:
    """Microsoft Entra ID issues JWTs but does not promise that format.

    The signature is not verified, because the token is the agent's own and its claims grant nothing here.
    """
    try:
        _, claims, _ = token.split(".")
        return msgspec.json.decode(urlsafe_b64decode(claims + "=="), type=_Claims)
    except ValueError:
        return _Claims()


class TokenCache:
    def __init__(self, credential: TokenCredential) -> None:
        self._credential = credential
        self._tokens: dict[str, AccessToken] = {}
        self._failed_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def get(self, scope: str) -> str:
        asked_at = time.monotonic()
        with self._lock:
            token = self._tokens.get(scope)
            if token is None or token.expires_on - _RENEW_EARLY_SECONDS < time.time():
                # A sign-in takes seconds to fail, so threads that were waiting for it fail too and do not repeat it.
                if self._failed_at.get(scope, asked_at) > asked_at:
                    raise NotSignedIn
                try:
                    token = self._tokens[scope] = self._credential.get_token(scope)
                except Exception as error:
                    self._failed_at[scope] = time.monotonic()
                    raise NotSignedIn from error
            return token.token

    def discard(self, scope: str, rejected_token: str) -> None:
        """Forget a token that Azure rejected, unless another thread has already replaced it."""
        with self._lock:
            if scope in self._tokens and self._tokens[scope].token == rejected_token:
                del self._tokens[scope]
