"""Opens a session: checks that the hosts may be contacted, finds the API, and signs everybody in."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from api_mcp.errors import AuditError, InputError, LoginError
from api_mcp.model.run import LoginReport
from api_mcp.model.settings import Role, Settings
from api_mcp.redaction import Redactor
from api_mcp.runner.gate import Gate
from api_mcp.runner.gate.tricks import header_trick
from api_mcp.runner.login import KeptLogins
from api_mcp.runner.login.credentials import Login
from api_mcp.runner.login.logins import identity_names
from api_mcp.runner.published import PublishedSpec
from api_mcp.runner.sender import Sender
from api_mcp.runner.session import Session
from api_mcp.runner.target import Locator
from api_mcp.runner.transport import Transport
from api_mcp.trust import origin_of, require_trusted
from detectors.model import Inventory

SOLE_ROLE = "user"
"""The name of the caller in a run that has a `bearerToken` or `headers` in place of roles."""


@asynccontextmanager
async def connect(
    inventory: Inventory,
    settings: Settings,
    *,
    project: Path,
    host_named: bool = False,
    named_urls: Iterable[str] = (),
    kept: KeptLogins | None = None,
) -> AsyncIterator[Session]:
    """A failed login does not raise: it is in `session.logins`."""
    origin = origin_of(settings.base_url)
    named = [*named_urls, *([settings.base_url] if host_named else [])]
    other_urls = [url for url in (settings.spec, settings.login.url if settings.login else "") if "://" in url]
    for url in (settings.base_url, *other_urls):
        require_trusted(url, project, named)
    if trick := header_trick(settings.gateway_headers, allow_host=True):
        raise InputError(trick, "Take it out of gatewayHeaders.")

    kept_logins = (kept or KeptLogins()).of(str(project.resolve()), origin)
    roles = _roles(settings) or [login.role for login in kept_logins.values()]
    redactor = Redactor(endpoint.path for endpoint in inventory.endpoints)
    redactor.add_settings(msgspec.structs.replace(settings, roles=roles))
    transport = Transport(settings.timeout_ms / 1000, project / settings.ca_bundle if settings.ca_bundle else None)
    sender = Sender(origin, set(map(origin_of, other_urls)), settings, Gate(inventory, settings), transport, redactor)
    session = Session(sender, inventory, settings)
    try:
        await _prepare(session, roles, kept_logins, project)
        yield session
    except AuditError as error:
        raise type(error)(redactor.scrub(error.cause), redactor.scrub(error.remedy)) from None
    finally:
        await transport.close()


def _roles(settings: Settings) -> list[Role]:
    if settings.roles or not (settings.bearer_token or settings.headers):
        return settings.roles
    return [Role(role=SOLE_ROLE, token=settings.bearer_token, headers=settings.headers)]


async def _prepare(session: Session, roles: list[Role], kept: dict[tuple[str, str], Login], project: Path) -> None:
    locator = Locator(session)
    await locator.locate(session.anonymous)
    names_file = os.path.isfile(project / session.settings.spec)  # noqa: PTH113 (Path.is_file raises on long names)
    spec = PublishedSpec(session, "" if names_file else session.settings.spec)
    await spec.fetch(session.anonymous)
    if spec.is_found and not locator.is_sure:
        await locator.locate(session.anonymous)

    session.accounts.aim(session.base_url, session.inventory)
    await _log_in(session, roles, kept)

    for identity in {identity.role: identity for identity in session.identities}.values():
        await spec.fetch(identity)
    if session.identities:
        await locator.learn_signed_in(session.identities[0])
    locator.conclude()
    spec.conclude()


async def _log_in(session: Session, roles: list[Role], kept: dict[tuple[str, str], Login]) -> None:
    for role, name in zip(roles, identity_names(roles), strict=True):
        key = (role.role, role.username or role.email or name)
        try:
            login = await session.accounts.log_in(role, name, kept.get(key))
        except LoginError as error:
            kept.pop(key, None)
            is_in, detail = False, f"{name} is not logged in. {error}"
        else:
            kept[key] = login
            session.identities.append(login.identity)
            is_in, detail = True, str(login)
        session.logins.append(
            LoginReport(identity=name, role=role.role, ok=is_in, detail=session.redactor.scrub(detail))
        )
