"""Reads the existing objects near an endpoint before and after its first write, and undoes what harm it can."""

import re
from dataclasses import dataclass, replace
from typing import Any

from api_mcp.knowledge.attempts import Attempts
from api_mcp.knowledge.documents import Row, identifiers
from api_mcp.knowledge.markers import has_marker
from api_mcp.knowledge.messages import Answer, Identity, Request
from api_mcp.knowledge.objects import objects_of, record_of, rows_of, values_in_path
from api_mcp.knowledge.pages import has_more
from api_mcp.knowledge.resources import collection_above, is_item_route, resource_of
from api_mcp.knowledge.routes import Routes, collection_of
from api_mcp.openapi.flatten import writable_fields
from api_mcp.paths import as_text, parameter_names, shape
from api_mcp.runner.gate.references import leaves
from api_mcp.runner.session import Session
from api_mcp.words import squashed

PURPOSE = "is the existing data as it was?"

_MAX_READS = 3
_SMALLEST_PAGE = 5
_OBJECTS_NAMED = 5
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*|1\d{9}(\d{3})?(\.\d+)?")


@dataclass(frozen=True)
class Snapshot:
    answer: Answer
    rows: dict[str, Row]
    """The objects in it that are not the run's, by key."""

    @property
    def resource(self) -> str:
        return resource_of(self.answer.request.endpoint.path)


class Watch:
    def __init__(self, session: Session, attempts: Attempts, routes: Routes) -> None:
        self._session = session
        self._gate = session.gate
        self._attempts = attempts
        self._routes = routes
        self._cleared: set[tuple[object, ...]] = set()
        self._snapshots: dict[tuple[object, ...], list[Snapshot]] = {}

    def is_due(self, request: Request, writer: Identity) -> bool:
        """Not if a write like this one was seen to be harmless."""
        is_cleared = self._session.settings.disposable or self._write_key(request, writer) in self._cleared
        return not (is_cleared or self._gate.refusal(request, writer))

    async def before(self, request: Request, writer: Identity) -> list[Snapshot]:
        if not self.is_due(request, writer):
            return []
        write_key = self._write_key(request, writer)
        if write_key not in self._snapshots:
            answers = [await self._session.send(*read, PURPOSE) for read in self._reads_near(request, writer)]
            self._snapshots[write_key] = [self._snapshot(answer) for answer in answers if answer.served]
        return self._snapshots[write_key]

    async def after(self, write: Answer, before: list[Snapshot]) -> bool:
        """False if the write has harmed an existing object."""
        write_key = self._write_key(write.request, write.identity)
        self._snapshots.pop(write_key, None)
        if write.served:
            self._cleared.add(write_key)
        harms = [harm for snapshot in before if snapshot.rows for harm in await self._harms(write, snapshot)]
        if harms:
            more = f"; and {len(harms) - _OBJECTS_NAMED} more" if len(harms) > _OBJECTS_NAMED else ""
            self.report(write, f"changed existing data: {'; '.join(harms[:_OBJECTS_NAMED])}{more}")
        return not harms

    def report(self, write: Answer, clause: str) -> None:
        request = write.request
        self._gate.halt(request)
        self._gate.owned.damaged.add(resource_of(request.endpoint.path))
        self._gate.damage.append(
            f"{request.method} {request.endpoint.path} {clause}. It was sent nothing more. Check that data, and what "
            f"carries {self._session.marker}. Then put the endpoint in exclude, or run with `disposable`."
        )

    def _write_key(self, request: Request, writer: Identity) -> tuple[object, ...]:
        """A write that names an existing object may be harmless for one user or object and not for the next."""
        existing = frozenset(self._existing_in(request))
        return request.method, request.endpoint.path, *((writer, existing) if existing else ())

    def _existing_in(self, request: Request) -> list[tuple[str, str]]:
        """The objects that its body and query name and that the run has seen, each as its resource and key."""
        named = [(each.resource, each.value) for each in self._gate.ownership.references(request) if not each.own]
        return [each for each in named if self._session.objects.of(*each)]

    def _reads_near(self, request: Request, writer: Identity) -> list[tuple[Request, Identity]]:
        """The listing that it writes to, and the reads that showed what it names or is seen to alter."""
        session, path = self._session, request.endpoint.path
        values = values_in_path(request)
        named = self._existing_in(request)
        if values and not session.owned.owns_target(request):
            named.append((resource_of(collection_above(path)), values[-1]))
        reads = []
        places = (collection_of(request.endpoint), collection_above(path), shape(path).rpartition("/")[0])
        for listing in filter(None, (self._routes.at("GET", each) for each in places)):
            read = Request(listing, dict(zip(parameter_names(listing.path), values, strict=False)))
            is_all_own = read.path_values and session.owned.owns_target(read)
            working = self._attempts.working(listing, writer) or self._attempts.working(listing)
            if not is_all_own and not self._gate.forbids(listing):
                reads.append(
                    (replace(read, query=working.request.query), working.identity) if working else (read, writer)
                )
                break
        altered = self._gate.altered_by(request.endpoint) - {resource_of(each.endpoint.path) for each, _ in reads}
        for resource in sorted(altered):
            named += [(resource, key) for key in session.objects.keys(resource)[:1]]
        for resource, value in named:
            shown = [each for each in session.objects.of(resource, value) if each.answer.request.method == "GET"]
            for best in sorted(
                shown, key=lambda each: (each.is_listed != (resource in altered), each.viewer is not writer)
            )[:1]:
                reads += [(best.answer.request, best.viewer)] * ((best.answer.request, best.viewer) not in reads)
        return reads[:_MAX_READS]

    def _snapshot(self, answer: Answer) -> Snapshot:
        owned, resource = self._session.owned, resource_of(answer.request.endpoint.path)
        rows = _by_key(answer).items()
        return Snapshot(
            answer, {key: row for key, row in rows if not (has_marker(owned.marker, row) or owned.named(key, resource))}
        )

    async def _harms(self, write: Answer, before: Snapshot) -> list[str]:
        again = await self._session.send(before.answer.request, before.answer.identity, PURPOSE)
        if again.meaning not in ("served", "missing") or again.cut or before.answer.cut:
            return []
        now = _by_key(again) if again.served else {}
        if again.served and rows_of(before.answer) is None:
            now = dict.fromkeys(before.rows, record_of(again))  # settings may get an ID when they are first saved
        harms = []
        for key, row in before.rows.items():
            if key in now and (fields := self._overwritten(write, before.resource, key, row, now[key])):
                is_back = await self._put_back(write, before, key, fields)
                state = "which the run put back" if is_back else "which could not be put back"
                harms.append(f"it overwrote {', '.join(fields)} of {before.resource} {key}".strip() + f", {state}")
        missing = [key for key in before.rows if key not in now]
        if missing and await self._are_gone(before, again, missing):
            harms += [f"{before.resource} {key} is gone" for key in missing]
        return harms

    def _overwritten(self, write: Answer, resource: str, key: str, old: Row, new: Row) -> list[str]:
        """The fields that now hold what the run sent. A counter, a time or someone else's edit does not."""
        path, target = write.request.endpoint.path, values_in_path(write.request)[-1:]
        acts_on_target = bool(target) and self._gate.kind(write.request.endpoint) == "change"
        subject = resource_of(collection_above(path) if acts_on_target else path)
        changed = [name for name, value in old.items() if name in new and new[name] != value]
        changed = [name for name in changed if not _TIMESTAMP.fullmatch(as_text(new[name]))]
        answered = list(_by_key(write)) if write.request.method == "POST" and rows_of(write) is None else []
        sent = {(squashed(name), value) for name, value in leaves(write.request.body)}
        if resource == subject and key in answered and not acts_on_target:
            return changed

        def holds_sent(name: str) -> bool:
            value = as_text(new[name])
            if resource == subject:
                return (squashed(name), value) in sent or has_marker(self._session.marker, {name: new[name]})
            is_adopted = squashed(name) in (subject, f"{subject}id") and value in (
                target if acts_on_target else answered
            )
            return is_adopted or (isinstance(new[name], str) and (squashed(name), value) in sent)

        return list(filter(holds_sent, changed))

    async def _are_gone(self, before: Snapshot, again: Answer, missing: list[str]) -> bool:
        """A new object may only have pushed them onto the next page."""
        if not again.served:
            return True
        if read := self._at_item("GET", before, missing[0]):
            return (await self._session.send(read, before.answer.identity, PURPOSE)).meaning == "missing"
        count, earlier = len(objects_of(again)), len(objects_of(before.answer))
        more = has_more(again, count)
        return count < earlier or more is False or (more is None and count < _SMALLEST_PAGE)

    async def _put_back(self, write: Answer, before: Snapshot, key: str, fields: list[str]) -> bool:
        """By the object's own update, or else by the write that changed it."""
        row = before.rows[key]
        old = {name: row[name] for name in fields}
        repairs = []
        if patch := self._at_item("PATCH", before, key):
            repairs.append(replace(patch, body=old))
        if put := self._at_item("PUT", before, key):
            schema = put.endpoint.body.schema if put.endpoint.body else {}
            declared = writable_fields(schema, self._session.inventory.definitions)
            repairs.append(replace(put, body={name: row[name] for name in row if name in declared or not declared}))
        sent = write.request.body
        if isinstance(sent, dict) and key in _by_key(write) and all(_was_set(name, sent, write) for name in fields):
            repairs.append(replace(write.request, body={name: row.get(name, value) for name, value in sent.items()}))
        for repair in repairs:
            with self._gate.undoing(repair, is_repair=True):
                await self._session.send(repair, write.identity, "put back what the run overwrote")
            again = await self._session.send(before.answer.request, before.answer.identity, PURPOSE)
            if old.items() <= _by_key(again).get(key, {}).items():
                return True
        return False

    def _at_item(self, method: str, snapshot: Snapshot, key: str) -> Request | None:
        read = snapshot.answer.request
        is_item = rows_of(snapshot.answer) is None and is_item_route(read.endpoint.path)
        endpoint = self._routes.at(method, shape(read.endpoint.path) + ("" if is_item else "/{}"))
        values = values_in_path(read) if is_item else (*values_in_path(read), key)
        return Request(endpoint, dict(zip(parameter_names(endpoint.path), values, strict=True))) if endpoint else None


def _by_key(answer: Answer) -> dict[str, Row]:
    """A listing's rows that have no key are left out. An object that stands alone needs none."""
    resource, rows = resource_of(answer.request.endpoint.path), objects_of(answer)
    keyed = {next(iter(identifiers(row, resource).values()), ""): row for row in rows}
    return keyed if rows_of(answer) is None else {key: row for key, row in keyed.items() if key}


def _was_set(name: str, sent: dict[str, Any], write: Answer) -> bool:
    """Whether the write set the field to what it sent. Repeating one that adds to it would add again."""
    return name in sent and any(each.get(name) == sent[name] for each in objects_of(write))
