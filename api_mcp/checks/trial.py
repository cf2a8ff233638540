"""The base class of the checks' results: the requests that test one thing, and a method that judges them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault, finding_id
from api_mcp.knowledge.attempts import Attempt
from api_mcp.model.run import Evidence
from detectors.model import Endpoint


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


@dataclass
class Trial(ABC):
    """A check makes one only when the answers settle the question, so one without a fault shows that a fix worked."""

    check: ClassVar[str]
    spans_endpoints: ClassVar[bool] = False
    """As in `Fault`."""
    is_after_a_grant: ClassVar[bool] = False
    """It is about what the run's own invitation lets the caller do. For any other trial, that explains the access."""
    attempt: Attempt
    """The exchange that shows the fault, if there is one."""

    @property
    def endpoint(self) -> Endpoint:
        return self.attempt.endpoint

    @property
    def subject(self) -> str:
        return ""

    @property
    def finding_id(self) -> str:
        return finding_id(self.check, None if self.spans_endpoints else self.endpoint, self.subject)

    @property
    def shows_a_fix(self) -> bool:
        """False if the caller is still served. This run may only have missed the reasons for suspicion."""
        return True

    @property
    def had_no_effect(self) -> bool:
        """Whether the caller got none of what it asked for, even if it was answered with a 2xx."""
        return False

    @property
    def is_a_silent_refusal(self) -> bool:
        """Whether the caller was turned away by an answer that does not say so."""
        # The answer to a HEAD is empty for everyone.
        return self.had_no_effect and self.attempt.answer.served and self.attempt.request.method != "HEAD"

    @abstractmethod
    def judge(self, facts: Facts) -> Fault | None:
        """Sends nothing."""

    def fault(self, evidence: dict[str, Attempt | None], **details: Any) -> Fault:
        """`evidence` is by label, and starts with this trial's own attempt."""
        details.setdefault("roles", [self.attempt.identity.role])
        exchanges = [
            Evidence(label=label, exchange=attempt.answer.id)
            for label, attempt in evidence.items()
            if attempt is not None and attempt.answer.id is not None
        ]
        return Fault(
            check=self.check,
            endpoint=self.endpoint,
            subject=self.subject,
            spans_endpoints=self.spans_endpoints,
            evidence=exchanges,
            **details,
        )
