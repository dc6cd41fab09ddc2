"""An assumption about Azure, and the rule by which evidence decides it."""

from collections.abc import Iterable
from typing import NamedTuple

from ptu_domain.findings import Assumption, Outcome

Evidence = tuple[bool | None, str]  # for the claim, against it, or neither; and what was seen


class Claim(NamedTuple):
    key: str
    text: str
    needs: str  # why nothing can be told, when nothing was observed
    if_true: str
    if_false: str

    def judged(self, observations: Iterable[Evidence]) -> Assumption:
        """One observation against it is enough to refute it, and it never holds without one in its favour."""
        found = sorted(observations, key=lambda each: (False, True, None).index(each[0]))
        verdicts, evidence = {verdict for verdict, _ in found}, tuple(text for _, text in found)
        if False in verdicts:
            return Assumption(self.key, self.text, Outcome.FAILS, evidence, self.if_false)
        if True in verdicts:
            return Assumption(self.key, self.text, Outcome.HOLDS, evidence, self.if_true)
        return Assumption(
            self.key, self.text, Outcome.CANNOT_TELL, (self.needs, *evidence), f"Should it not hold: {self.if_false}"
        )
