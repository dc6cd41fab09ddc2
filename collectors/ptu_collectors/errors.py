"""All that a collector raises. A message is one line, and holds neither a secret nor the body of a reply."""

from collections.abc import Iterator
from contextlib import contextmanager


class CollectError(Exception):
    """Something could not be read from Azure."""

    code = ""  # Azure's name for the error, where it gave one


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
    """Azure is not asked again before `retry_at_seconds`, since the Unix epoch."""

    def __init__(self, message: str, retry_at_seconds: float) -> None:
        super().__init__(message)
        self.retry_at_seconds = retry_at_seconds


class NotFound(CollectError):  # noqa: N818
    pass


class TooLargeError(CollectError):
    """The reply passes a size limit; a smaller question may succeed."""


class RejectedError(CollectError):
    """Azure finds fault with the question. `detail` is its own wording, to be matched and never shown."""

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
        reason = str(error)
        if isinstance(error, Denied) and scope:
            error.role, error.scope = role, scope
            reason += f"; grant the {role} role on {scope}"
        error.args = (" ".join(f"Could not {action}: {reason}.".split()),)
        raise
    except Exception as error:
        # The SDKs raise almost anything on a reply of the wrong shape, and their messages quote it.
        raise CollectError(
            f"Could not {action}: the reply is not in the expected form ({type(error).__name__}); "
            "if this lasts, check the endpoints and any proxy."
        ) from error
