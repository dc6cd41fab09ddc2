"""All that a collector raises. A message is one line, and holds neither a secret nor the body of a reply."""

from collections.abc import Iterator
from contextlib import contextmanager

UNREGISTERED_CODES = ("MissingSubscriptionRegistration", "SubscriptionNotRegistered")  # of a resource provider


class CollectError(Exception):
    """Something could not be read from a provider."""

    code = ""  # the provider's name for the error, where it gave one
    status = 0  # of the HTTP reply, where there was one

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason  # the message before `attempt` adds the action, so it names no resource


class NotSignedIn(CollectError):  # noqa: N818
    def __init__(self, reason: str = "Not signed in to Azure") -> None:
        super().__init__(
            f"{reason}. Run `az login`, use a managed or workload identity, "
            "or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."
        )


class Denied(CollectError):  # noqa: N818
    """The identity lacks `role` on `scope`."""

    def __init__(self, message: str, role: str = "", scope: str = "") -> None:
        super().__init__(message)
        self.role = role
        self.scope = scope


class Throttled(CollectError):  # noqa: N818
    """The provider is not asked again before `retry_at_seconds`, since the Unix epoch."""

    def __init__(self, message: str, retry_at_seconds: float) -> None:
        super().__init__(message)
        self.retry_at_seconds = retry_at_seconds


class NotFound(CollectError):  # noqa: N818
    pass


class TooLargeError(CollectError):
    """The reply passes a size limit; a smaller question may succeed."""


class RejectedError(CollectError):
    """The provider finds fault with the question. `detail` is its own wording, to be matched and never shown."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


@contextmanager
def attempt(action: str, *, scope: str = "", role: str = "Reader") -> Iterator[None]:
    """Turn whatever goes wrong inside into a CollectError that names the action, and the role that it takes."""
    try:
        yield
    except NotSignedIn:
        raise
    except CollectError as error:
        remedy = ""
        if isinstance(error, Denied) and scope:
            error.role, error.scope = role, scope
            remedy = f"; grant the {role} role on {scope}"
        _name_action(error, action, remedy)
        raise
    except Exception as error:
        # The SDKs raise almost anything on a reply of the wrong shape, and their messages quote it.
        unexpected = CollectError(
            f"the reply is not in the expected form ({type(error).__name__}); "
            "if this lasts, check the endpoints and any proxy"
        )
        _name_action(unexpected, action)
        raise unexpected from error


def _name_action(error: CollectError, action: str, remedy: str = "") -> None:
    error.args = (" ".join(f"Could not {action}: {error.reason}{remedy}.".split()),)
