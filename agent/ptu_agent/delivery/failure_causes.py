"""Works out why a delivery failed, and says so without quoting any secret."""

import logging
import re

_HTTP_STATUS = re.compile(r"Failed to send.*error=([0-9]{3})\.")
_CAUSES = {
    "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted, or is for another name",
    "STARTTLS extension not supported": "the server does not offer STARTTLS",
    "[SSL": "TLS could not be set up",
    "(535,": "the server refused the user name or password",
    "timed out": "it did not answer in time",
    "Connection refused": "the connection was refused",
    "Sending email to": "the server refused the sender, the recipient or the message",
}


class CauseLog(logging.Logger):
    """Replaces an Apprise plugin's logger, to find out why a delivery failed.

    A plugin returns only True or False, and logs the reason. Its log lines may quote the secret URL, so this class
    passes none of them on, and only sets `cause` to a fixed phrase.
    """

    def __init__(self) -> None:
        super().__init__("delivery", logging.DEBUG)
        self.cause = "the connection failed"

    def handle(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if status := _HTTP_STATUS.match(line):
            self.cause = f"it answered HTTP {status[1]}"
        elif line.startswith(("Socket Exception", "Sending email to")):
            self.cause = next((cause for marker, cause in _CAUSES.items() if marker in line), self.cause)
