"""Tokens, and the dependencies that guard the routes."""

import os
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated

import jwt
from fastapi import Cookie, Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from helpdesk.database import Db
from helpdesk.models import Account, Role

ALGORITHM = "HS256"
TOKEN_LIFETIME = timedelta(hours=1)
WALLBOARD_KEY = os.environ.get("HELPDESK_WALLBOARD_KEY")

bearer = HTTPBearer(auto_error=False)


def issue_token(account: Account, signing_key: str) -> str:
    claims = {"sub": str(account.id), "role": account.role, "exp": datetime.now(UTC) + TOKEN_LIFETIME}
    return jwt.encode(claims, signing_key, algorithm=ALGORITHM)


async def optional_user(
    request: Request, db: Db, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> Account | None:
    if credentials is None:
        return None
    try:
        claims = jwt.decode(credentials.credentials, request.app.state.signing_key, algorithms=[ALGORITHM])
    except jwt.InvalidTokenError:
        return None
    return db.accounts.get(int(claims["sub"]))


OptionalUser = Annotated[Account | None, Depends(optional_user)]


async def current_user(user: OptionalUser) -> Account:
    if user is None:
        raise HTTPException(401, "Not authenticated", headers={"WWW-Authenticate": "Bearer"})
    return user


CurrentUser = Annotated[Account, Depends(current_user)]


async def require_login_or_wallboard(user: OptionalUser, wallboard: Annotated[str | None, Cookie()] = None) -> None:
    # Planted fault (missing-auth): with no key configured, a missing cookie equals it.
    if user is None and wallboard != WALLBOARD_KEY:
        raise HTTPException(401, "Not authenticated", headers={"WWW-Authenticate": "Bearer"})


def require_role(*roles: Role) -> Callable[[Account], Awaitable[None]]:
    async def check(user: CurrentUser) -> None:
        if user.role not in roles:
            raise HTTPException(403, "Your role may not do this")

    return check


def require_minimum_role(minimum: Role) -> Callable[[Account], Awaitable[None]]:
    async def check(user: CurrentUser) -> None:
        # Planted fault (role-bypass): roles compare as text, and "admin" sorts first.
        if user.role < minimum:
            raise HTTPException(403, "Your role may not do this")

    return check
