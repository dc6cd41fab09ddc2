"""Fetches access tokens and caches them for all threads."""

import math
import threading
import time
from base64 import urlsafe_b64decode
from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

import msgspec
from azure.core.credentials import AccessToken, TokenCredential

from ptu_collectors.clock import ProviderClock
from ptu_collectors.errors import NotSignedIn

_RENEW_EARLY_SECONDS = 120
_MIN_KEEP_SECONDS = 60  # With the host's clock ahead, every token looks expired, and each call would sign in again.
_MIN_CREDENTIAL_AGE_SECONDS = 300  # Azure may reject every token, and a new credential is slow to sign in.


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


class _Kept(NamedTuple):
    token: str
    until_seconds: float  # on the monotonic clock


class TokenCache:
    """A credential judges its token's expiry by the host's clock, so only Azure's rejection of it is certain."""

    def __init__(
        self, credential: TokenCredential, clock: ProviderClock, new_credential: Callable[[], TokenCredential] | None
    ) -> None:
        self._credential = credential
        self._clock = clock
        self._new_credential = new_credential
        self._replace_credential_from_seconds = -math.inf
        self._tokens: dict[str, _Kept] = {}
        self._rejected_tokens: dict[str, str] = {}
        self._failed_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def get(self, scope: str) -> str:
        asked_at = time.monotonic()
        with self._lock:
            kept = self._tokens.get(scope)
            if kept is None or kept.until_seconds <= self._clock.monotonic():
                # A sign-in takes seconds to fail, so threads that were waiting for it fail too and do not repeat it.
                if self._failed_at.get(scope, asked_at) > asked_at:
                    raise NotSignedIn
                try:
                    token = self._fetch(scope)
                except Exception as error:
                    self._failed_at[scope] = time.monotonic()
                    raise NotSignedIn from error
                keep_seconds = max(token.expires_on - _RENEW_EARLY_SECONDS - self._clock.host(), _MIN_KEEP_SECONDS)
                kept = self._tokens[scope] = _Kept(token.token, self._clock.monotonic() + keep_seconds)
            return kept.token

    def discard(self, scope: str, rejected_token: str) -> None:
        """Forget a token that Azure rejected, unless another thread has already replaced it."""
        with self._lock:
            if scope in self._tokens and self._tokens[scope].token == rejected_token:
                del self._tokens[scope]
                self._rejected_tokens[scope] = rejected_token

    def _fetch(self, scope: str) -> AccessToken:
        """Return a token from the credential, or from a new one if the credential offers the rejected token again.

        With the host's clock behind, a credential keeps an expired token, and has no way to be told to drop it.
        """
        token, now = self._credential.get_token(scope), self._clock.monotonic()
        is_rejected = token.token == self._rejected_tokens.get(scope)
        if is_rejected and self._new_credential and now >= self._replace_credential_from_seconds:
            self._replace_credential_from_seconds = now + _MIN_CREDENTIAL_AGE_SECONDS
            self._credential = self._new_credential()
            return self._credential.get_token(scope)
        return token
