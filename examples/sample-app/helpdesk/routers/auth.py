import secrets

from fastapi import APIRouter, HTTPException, Request

from helpdesk.database import Db, hash_password
from helpdesk.models import Credentials, Token, User
from helpdesk.security import CurrentUser, issue_token

router = APIRouter(prefix="/auth")


@router.post("/login")
async def login(credentials: Credentials, request: Request, db: Db) -> Token:
    """Exchange an e-mail address and password for a bearer token."""
    password_hash = hash_password(credentials.password)
    for account in db.accounts.values():
        if account.email == credentials.email and secrets.compare_digest(account.password_hash, password_hash):
            return Token(access_token=issue_token(account, request.app.state.signing_key))
    raise HTTPException(401, "Wrong e-mail address or password")


@router.get("/me")
async def read_profile(user: CurrentUser) -> User:
    """The signed-in user."""
    return user
