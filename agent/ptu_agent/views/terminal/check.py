"""What `ptu-agent check` prints."""

import textwrap
from collections.abc import Sequence

from ptu_agent.views.text.layout import paragraphs, plain
from ptu_domain.findings import Assumption, Finding, Fix, Outcome, Review

_WIDTH = 110
_MOST_DETAILS = 8
_MOST_DETAILS_IN_FAVOUR = 3
_PLACEHOLDERS = {
    "OBJECT_ID": "the object id of the identity. For yourself: az ad signed-in-user show --query id",
    "SUBSCRIPTION_ID": "each subscription to watch",
}


def check_text(review: Review) -> str:
    return paragraphs(
        (
            _findings("What this identity can read", review.access),
            _findings("Models, tags and config", review.setup),
            _assumptions(review.assumptions),
            _fixes(review.fixes),
            ["Ready: start `ptu-agent run`." if review.is_ready else "Not ready: mend the lines marked failed."],
        )
    )


def _findings(title: str, findings: Sequence[Finding]) -> list[str]:
    lines = []
    for each in findings:
        lead = f"  {each.level:<8}{each.topic:<15}"
        lines += _wrapped(lead, each.summary) + _bullets(len(lead), each.details, _MOST_DETAILS)
    return [title, *lines] if lines else []


def _assumptions(assumptions: Sequence[Assumption]) -> list[str]:
    if all(each.outcome is Outcome.CANNOT_TELL for each in assumptions):
        return ["No assumption about Azure could be tested, for want of data."]
    lines = ["Assumptions about Azure, tested on your data"]
    for each in assumptions:
        lead = f"  {each.outcome:<15}"
        most = _MOST_DETAILS_IN_FAVOUR if each.outcome is Outcome.HOLDS else _MOST_DETAILS
        lines += _wrapped(lead, each.claim) + _bullets(len(lead), each.evidence, most)
        lines += _wrapped(" " * len(lead) + "> ", each.meaning)
    return lines


def _fixes(fixes: Sequence[Fix]) -> list[str]:
    """Commands are never wrapped or cut short, so that they can be pasted into a shell."""
    by_purpose: dict[str, list[str]] = {}
    for fix in fixes:
        by_purpose.setdefault(fix.purpose, []).extend(fix.commands)
    lines = [f"  {line}" for purpose, commands in by_purpose.items() for line in (f"# {purpose}", *commands)]
    notes = [f"  # Replace {name} with {what}" for name, what in _PLACEHOLDERS.items() if name in "".join(lines)]
    return ["To grant what is missing", *notes, *lines] if lines else []


def _bullets(indent: int, details: Sequence[str], most: int) -> list[str]:
    shown = details if len(details) <= most + 1 else [*details[:most], f"and {len(details) - most:,} more"]
    return [line for detail in shown for line in _wrapped(" " * indent + "- ", detail)]


def _wrapped(lead: str, text: str) -> list[str]:
    return textwrap.wrap(
        plain(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
