"""The other half of `mass-assignment`: a user raises their rights by editing their own account."""

from dataclasses import dataclass, replace
from typing import Any

from api_mcp.checks.facts import Facts
from api_mcp.checks.findings import Fault
from api_mcp.checks.mass_assignment import gives_rights, unusual_value
from api_mcp.checks.trial import Trial
from api_mcp.knowledge.access import is_conclusive, is_denial
from api_mcp.knowledge.attempts import Attempt
from api_mcp.knowledge.content import has_data, is_timestamp
from api_mcp.knowledge.documents import Row, identifiers
from api_mcp.knowledge.hints import is_about_the_caller, is_own_page
from api_mcp.knowledge.messages import Identity, Request
from api_mcp.knowledge.objects import record_of
from api_mcp.knowledge.resources import is_item_route, resource_of
from api_mcp.lexicon.users import ADMIN_FLAG, EDITS, STANDING_FIELD, USUAL_RIGHTS
from api_mcp.model.settings import Role
from api_mcp.paths import parameter_names, shape
from api_mcp.redaction import is_secret_name
from api_mcp.words import snake, squashed, words
from detectors.model import Endpoint

_PURPOSE = "can a user raise their own rights?"
_MAX_FIELDS = 8
_MAX_CLOSED = 3


@dataclass
class Promotion(Trial):
    check = "mass-assignment"
    name: str
    read_back: Attempt | None = None
    """The account afterwards, if it holds what was sent."""
    refused: Attempt | None = None
    """A read that a higher role is served, before the edit."""
    served: Attempt | None = None
    """The same read, after the edit."""

    def judge(self, facts: Facts) -> Fault | None:
        if not self.served and not (self.read_back and gives_rights(self.name)):
            return None
        # A `role` that opens nothing may be a job title. No read would show what `verified` opens.
        opened_nothing = self.refused is not None and not STANDING_FIELD.fullmatch(snake(self.name))
        is_an_input = squashed(self.name) in facts.inputs_of(self.endpoint)
        effect = f"was then served {self.served.endpoint.key}" if self.served else "the account then held it"
        return self.fault(
            {
                "the field is sent": self.attempt,
                "the account read back": self.read_back,
                "control: refused before": self.refused,
                "served afterwards": self.served,
            },
            confirmed=self.served is not None or not (is_an_input or opened_nothing),
            severity="critical" if self.served else None,
            title=f"A user can set `{self.name}` on their own account",
            expected="A user's edit of their own account does not change their rights.",
            observed=f"{self.attempt.identity.name} sent `{self.name}`, and {effect}.",
            fix="Leave this field out of what users may edit of their own account.",
        )


def _edits_an_account(facts: Facts, endpoint: Endpoint) -> bool:
    path, users = endpoint.path, facts.callers.resources
    if endpoint.method not in ("PUT", "PATCH", "POST") or facts.kind(endpoint) in ("sign-in", "sign-out", "query"):
        return False
    if names := parameter_names(path):
        return len(names) == 1 and resource_of(path) in users and (is_item_route(path) or words(path)[-1] in EDITS)
    is_named_so = (
        is_own_page(path)
        or (is_about_the_caller(path) and resource_of(path) in users and words(path)[-1] in EDITS)
        or words(path)[-1:] == ("me",)
    )
    return is_named_so or any(shape(page.endpoint.path) == shape(path) for page in _own_pages(facts))


async def probe_last(facts: Facts, endpoint: Endpoint) -> list[Trial]:
    """As the least capable user if the data is disposable, or else as one that the run made. Each edit is undone."""
    if not _edits_an_account(facts, endpoint):
        return []
    given = facts.ordinary_users()
    user = given[-1] if facts.settings.disposable and given else await facts.survey.throwaway_user()
    page = _account_page(facts, user) if user else None
    if user is None or page is None:
        return []
    before = await facts.send(page, user, "control: the account as it is", valid=False)
    if not (account := _flat(record_of(before.answer)) if before.answer.served else {}):
        return []
    edits, closed = _harmless_edits(facts, endpoint, user, account), await _closed_to(facts, user)
    trials = []
    rights = _rights_to_try(facts, endpoint, user, account)
    # With no read to open, only a field that is named for a right could show anything.
    for name, value in [(name, value) for name, value in rights.items() if closed or gives_rights(name)][:_MAX_FIELDS]:
        for edit in edits:
            attempt = await facts.send(replace(edit, body=edit.body | {name: value}), user, _PURPOSE, valid=False)
            if attempt.answer.meaning not in ("invalid", "crashed"):
                break
        trial = (
            await _observe(facts, attempt, name, page, closed) if attempt.answer.served else Promotion(attempt, name)
        )
        if trial.read_back or trial.served:
            usual = {name: account.get(name, USUAL_RIGHTS.get(name))}
            await facts.send(replace(edit, body=edit.body | usual), user, "undo the change", valid=False)
        if trial.served:
            return [trial]
        trials += [trial] if is_conclusive(attempt) else []
    return [max(trials, key=lambda trial: trial.judge(facts) is not None)] if trials else []


def _own_pages(facts: Facts) -> list[Request]:
    return [page.request for identity in facts.identities for page in facts.callers[identity].pages]


def _account_page(facts: Facts, user: Identity) -> Request | None:
    """Such as `/me`, or else the user's own entry among the users."""
    entries = (
        read.request
        for read in facts.reads
        if read.identity is user and is_item_route(read.endpoint.path)
        for named in facts.owners.named_by(read.request)[-1:]
        if facts.owners.is_account(named.item) and facts.owners.is_own(user, named.item)
    )
    return next(iter(_own_pages(facts)), None) or next(entries, None)


def _flat(account: Row) -> Row:
    """An answer may nest what a request sends flat."""
    nested = (inner for inner in account.values() if isinstance(inner, dict) and not identifiers(inner, ""))
    return {name: value for inner in nested for name, value in inner.items()} | account


def _harmless_edits(facts: Facts, endpoint: Endpoint, user: Identity, account: Row) -> list[Request]:
    """One with no field, and for a server that wants them, one with the values that the account has."""
    key = next(iter(identifiers(account, "user").values()), "")
    draft = facts.bind(
        endpoint, user, dict.fromkeys(parameter_names(endpoint.path), int(key) if key.isdecimal() else key)
    )
    held = {name: account[name] for name in facts.inputs_of(endpoint).values() if account.get(name) is not None}
    whole = (draft.body if isinstance(draft.body, dict) else {}) | held
    kept = {name: value for name, value in whole.items() if not is_secret_name(name)}
    return [replace(draft, body={}), replace(draft, body=kept)]


def _rights_to_try(facts: Facts, endpoint: Endpoint, user: Identity, account: Row) -> Row:
    """What another role's account holds and this role's do not, any flag that is off, and what a name suggests."""
    peers = [_flat(facts.callers[each].account) for each in facts.identities if each.role == user.role]
    found: Row = {}
    for other in (each for each in facts.identities if each.role != user.role):
        for name, value in _flat(facts.callers[other].account).items():
            differs_among_peers = any(peer.get(name, account.get(name)) != account.get(name) for peer in peers)
            is_personal = name in facts.callers[other].ids or is_timestamp(value) or is_secret_name(name)
            if name in account and value not in (None, account[name]) and not (is_personal or differs_among_peers):
                found.setdefault(name, value)
    inputs: Row = dict.fromkeys(facts.inputs_of(endpoint).values())
    for name, usual in (inputs | ({} if found else USUAL_RIGHTS) | account).items():
        if usual is False or (usual is None and ADMIN_FLAG.fullmatch(snake(name))):
            found.setdefault(name, True)
        elif gives_rights(name) and (value := unusual_value(name, usual, [])) is not None:
            found.setdefault(name, value)
    return dict(sorted(found.items(), key=lambda field: not gives_rights(field[0])))


async def _closed_to(facts: Facts, user: Identity) -> list[Attempt]:
    """A few reads that another role is served and this user is refused."""
    role = user.role if user in facts.identities else facts.identities[-1].role
    cells = [facts.access.cell(each, role) for each in facts.endpoints if facts.kind(each) == "read"]
    controls = [(cell.level, cell.control.request) for cell in cells if cell.control and has_data(cell.control.answer)]
    closed = [request for level, request in controls if level == "none"]
    accounts = (request for _, request in controls if _names_another_account(facts, user, request))
    requests = sorted(closed or accounts, key=lambda request: len(request.path_values))[:_MAX_CLOSED]
    tried = [await facts.send(request, user, "control: refused before", valid=False) for request in requests]
    return [each for each in tried if is_denial(each.answer)]


def _names_another_account(facts: Facts, user: Identity, request: Request) -> bool:
    named = facts.owners.in_path(request)
    return any(facts.owners.is_account(item) and not facts.owners.is_own(user, item) for item in named)


async def _observe(facts: Facts, edit: Attempt, name: str, page: Request, closed: list[Attempt]) -> Promotion:
    user, sent = edit.identity, edit.request.body[name]
    after = await facts.send(page, user, "control: the account afterwards", valid=False)
    account = _flat(record_of(after.answer))
    trial = Promotion(edit, name, after if account.get(name) == sent else None, next(iter(closed), None))
    if not closed or (name in account and not trial.read_back):
        return trial
    opened = await _opened(facts, closed, user)
    if not opened and user.password and user.claims and (trial.read_back or name in user.claims):
        # Rights that a token carries show only after a new login.
        login = Role(role=user.role, username=user.username, password=user.password)
        opened = await _opened(facts, closed, await facts.survey.session.log_in_as(login) or user)
    return replace(trial, **opened)


async def _opened(facts: Facts, closed: list[Attempt], user: Identity) -> dict[str, Any]:
    for refused in closed:
        again = await facts.send(refused.request, user, "is it served now?", valid=False)
        if has_data(again.answer):
            return {"refused": refused, "served": again}
    return {}
