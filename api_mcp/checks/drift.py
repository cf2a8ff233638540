"""A client calls a method and path that the server does not have."""

from dataclasses import dataclass

from msgspec.structs import replace

from api_mcp.cases.choices import UNUSED_NUMBER
from api_mcp.checks.client_calls import StrayCall
from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.messages import Request
from api_mcp.paths import parameter_names
from detectors.model import Endpoint

CHECK = "client-server-drift"


@dataclass
class ClientCall(Trial):
    """`attempt` is a GET for a call that reads, and otherwise an OPTIONS, since the call itself would write."""

    check = CHECK
    call: Endpoint
    options: Attempt | None
    control: Attempt | None
    """The same method as `attempt`, on a route that exists."""

    @property
    def endpoint(self) -> Endpoint:
        return self.call

    def judge(self, facts: Facts) -> Fault | None:
        answer = self.attempt.answer
        is_unknown = answer.unknown_route or answer.status == 404
        if self.attempt.request.method == "GET":
            # A route that the scan missed may say "no such object" in the words of "no such route".
            exists = is_unknown and self.options is not None and self.options.answer.status == 405
            is_missing = (answer.unknown_route or answer.status == 405) and not exists
            is_proven = True
        else:
            is_missing = self.call.method not in answer.headers.get("allow", "").upper()
            # OPTIONS tells routes apart only on a server that answers it differently for one that exists.
            is_proven = is_unknown and self.control is not None and self.control.answer.status != answer.status
        if not is_missing:
            return None
        likeness = ", as it does for a made-up path" if answer.unknown_route else ""
        return self.fault(
            {"the server's answer": self.attempt, "control: a route that exists": self.control},
            confirmed=is_proven,
            roles=[],
            title="A client calls a route that the server does not have",
            expected=f"The server has a route for {self.call.key}, because a client calls it.",
            observed=f"No route in the source fits, and the server answered {answer.request.method} "
            f"with {answer.status}{likeness}.",
        )


async def probe(facts: Facts, stray: StrayCall) -> list[Trial]:
    place = replace(stray.call, path=stray.prefix + stray.call.path)
    values = dict.fromkeys(parameter_names(place.path), 1)
    control = next(iter(facts.reads), None)
    if place.method in ("GET", "ANY"):
        attempt = await _send(facts, Request(place, values))
        needs_options = values and attempt.answer.unknown_route
        options = await _send(facts, Request(place, values, method="OPTIONS")) if needs_options else None
    else:
        # What the client calls its function, such as `deleteNote`, says nothing about an OPTIONS.
        # The ID is of nothing, in case a route that the scan missed acts on any method.
        unused = dict.fromkeys(values, UNUSED_NUMBER)
        attempt = options = await _send(facts, Request(replace(place, handler=""), unused, method="OPTIONS"))
        if control:
            control = await _send(facts, Request(control.endpoint, control.request.path_values, method="OPTIONS"))
    is_answered = attempt.answer.unknown_route or (is_conclusive(attempt) and attempt.answer.meaning != "refused")
    return [ClientCall(attempt, stray.call, options, control)] if is_answered else []


async def _send(facts: Facts, request: Request) -> Attempt:
    caller = next(iter(facts.identities), facts.anonymous)
    return await facts.send(request, caller, "does the server have the route that a client calls?", valid=False)
