"""Bearer tokens that the simulator accepts, and a credential that hands them to the Azure SDKs."""

import json
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from azure.core.credentials import AccessToken

TOKEN_LIFETIME_SECONDS = 3600
_PREFIX = "simulated-token."


def issue_token(now_seconds: float, tenant_id: str | None = None) -> str:
    """Return an opaque token or, with `tenant_id`, one that names the tenant as a JWT does."""
    claims = f"{urlsafe_b64encode(json.dumps({'tid': tenant_id}).encode()).decode().rstrip('=')}." if tenant_id else ""
    return f"{_PREFIX}{claims}{int(now_seconds) + TOKEN_LIFETIME_SECONDS}"


def token_expiry_seconds(token: str) -> int | None:
    """Return when a token expires, or None if the simulator did not issue it."""
    digits = token.rpartition(".")[2]
    return int(digits) if token.startswith(_PREFIX) and digits.isdecimal() else None


class FakeCredential:
    """A token credential that needs no network. Give it the simulator's clock."""

    def __init__(self, clock: Callable[[], float] = time.time, tenant_id: str | None = None) -> None:
        self._clock = clock
        self._tenant_id = tenant_id
        self.scopes: set[str] = set()

    def get_token(self, *scopes: str, **_options: object) -> "AccessToken":
        from azure.core.credentials import AccessToken

        self.scopes.update(scopes)
        now = self._clock()
        # The SDKs check expiry against the wall clock, and cannot see a simulated clock jump. So with a simulated clock
        # the token is marked as expired already, which makes them ask for a new one each time.
        refresh_at = now + TOKEN_LIFETIME_SECONDS if self._clock is time.time else min(now, time.time())
        return AccessToken(issue_token(now, self._tenant_id), int(refresh_at))
