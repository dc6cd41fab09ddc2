"""Sign-in: the managed identity endpoint of App Service, and the check of the tokens that it issues."""

import time

from ptu_simulator.api.protocol import AzureError, Json, Request
from ptu_simulator.credential import TOKEN_LIFETIME_SECONDS, issue_token, token_expiry_seconds

IDENTITY_HEADER = "simulated-identity-header"


def token(request: Request) -> Json:
    if request.headers.get("x-identity-header") != IDENTITY_HEADER:
        raise AzureError(401, "Unauthorized", "The X-IDENTITY-HEADER header is missing or wrong.")
    return {
        "access_token": issue_token(request.now_seconds),
        "expires_on": str(int(time.time()) + TOKEN_LIFETIME_SECONDS),  # the client reads this on the wall clock
        "resource": request.required("resource"),
        "token_type": "Bearer",
    }


def require_token(request: Request) -> None:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme != "Bearer":
        raise AzureError(401, "AuthenticationFailed", "The Authorization header is missing.")
    expiry = token_expiry_seconds(bearer)
    if expiry is None:
        raise AzureError(401, "InvalidAuthenticationToken", "The access token is invalid.")
    if expiry <= request.now_seconds:
        raise AzureError(401, "ExpiredAuthenticationToken", "The access token has expired.")
