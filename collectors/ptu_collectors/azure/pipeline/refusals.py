"""What a failed exchange means, in the collectors' own errors."""

import re

import msgspec
import requests
from azure.core.rest import HttpResponse

from ptu_collectors.errors import CollectError, Denied, NotFound, NotSignedIn, RejectedError


class _Fault(msgspec.Struct):
    """Azure sends this either bare or wrapped in `error`."""

    code: str | None = None
    message: str | None = None
    error: "_Fault | None" = None


def safe_code(code: str | None) -> str:
    """An error code if it looks like one, so that nothing else from a reply reaches a message."""
    return code if code and re.fullmatch(r"[\w.]{1,64}", code, re.ASCII) else ""


def refusal(response: HttpResponse, *, denies_with_401: bool) -> CollectError:
    try:
        fault = msgspec.json.decode(response.read(), type=_Fault)
    except (ValueError, RecursionError):
        fault = _Fault()
    fault = fault.error or fault
    status, code = response.status_code, safe_code(fault.code)
    answer = f"HTTP {status} {code}".strip()
    error: CollectError
    if status == 403 or (status == 401 and (denies_with_401 or "authoriz" in code.lower())):
        error = Denied(f"access is denied ({answer})")
    elif status == 401:
        error = NotSignedIn(f"Azure refused the sign-in ({answer})")
    elif status == 404:
        error = NotFound(f"Azure does not know it ({answer}); check that it still exists")
    elif status in (400, 413, 501):
        error = RejectedError(f"Azure rejected the request ({answer}); report this if it lasts", fault.message or "")
    elif 300 <= status < 400:
        error = CollectError(f"a redirect was refused ({answer}); check the endpoints and any proxy")
    else:
        error = CollectError(f"Azure gave an error ({answer}); try again later")
    error.code, error.status = code, status
    return error


def network_fault(cause: BaseException, host: str) -> CollectError:
    if isinstance(cause, requests.Timeout):
        return CollectError(f"{host} did not answer in time; try again later")
    if isinstance(cause, requests.exceptions.SSLError):
        return CollectError(f"TLS to {host} failed; if a proxy signs its certificate, set REQUESTS_CA_BUNDLE")
    return CollectError(f"the connection to {host} failed; check the network, any proxy and REQUESTS_CA_BUNDLE")
