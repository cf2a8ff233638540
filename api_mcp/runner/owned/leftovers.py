"""Deals with the objects that a killed run left: removes them if writes are on, and otherwise lists them."""

from api_mcp.model.run import Leftover
from api_mcp.paths import shape
from api_mcp.runner.ids.routes import Routes
from api_mcp.runner.messages import Request
from api_mcp.runner.owned.cleanup import PASSING, PURPOSE, send_removal, why_it_stays
from api_mcp.runner.owned.journal import Address, Entry, Journal
from api_mcp.runner.session import Session

_EARLIER = "An earlier run created it and ended before removing it."


async def settle_earlier_runs(session: Session, routes: Routes, journal: Journal) -> list[Leftover]:
    leftovers = []
    with journal.abandoned() as journals:
        for entries in journals:
            worth_another_try = []
            for entry in reversed(entries):
                reason, may_work_later = await _settle(entry, session, routes)
                if reason:
                    leftovers.append(Leftover(url=entry.url, reason=f"{_EARLIER} {reason}"))
                if may_work_later:
                    worth_another_try.append(entry)
            entries[:] = worth_another_try
    return leftovers


async def _settle(entry: Entry, session: Session, routes: Routes) -> tuple[str, bool]:
    """Why the object stays, if it does, and whether a later run might remove it."""
    read, removal = _request(entry.read, routes), _request(entry.removal, routes)
    if read is None:
        return "It cannot be read, so nothing shows that the ID is still that object's.", False
    callers = sorted(session.identities, key=lambda identity: identity.name != entry.creator) or [session.anonymous]
    readback = await session.send(read, callers[0], PURPOSE)
    if readback.meaning == "missing":
        return "", False
    # The data may have been reset since, and the ID given to something else.
    if not session.owned.adopt(readback, entry.marker):
        return "Nothing shows that the ID is still that object's.", readback.meaning in PASSING
    if removal is None:
        return why_it_stays(None), False
    if not session.settings.include_writes:
        return "A run with includeWrites removes it.", True
    for caller in callers:
        answer = await send_removal(session, removal, caller)
        if answer.meaning != "refused":
            break
    session.owned.release(readback)
    return ("", False) if answer.served else (why_it_stays(answer), answer.meaning in PASSING)


def _request(address: Address | None, routes: Routes) -> Request | None:
    endpoint = routes.at(address.method, shape(address.path)) if address else None
    if address is None or endpoint is None:
        return None
    names = [slot.name for slot in routes.slots(endpoint)]
    return Request(endpoint, dict(zip(names, address.values.values(), strict=False)))
