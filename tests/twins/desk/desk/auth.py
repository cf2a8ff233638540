import jwt
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel

from .store import users

KEY = "a key that is long enough for HS256"
router = APIRouter(prefix="/api/auth")


class Login(BaseModel):
    email: str
    password: str


@router.post("/login")
def login(body: Login, response: Response):
    for user in users.values():
        if (body.email, body.password) == (user["email"], f"{user['name']}-Pass-1357"):
            token = jwt.encode({"sub": str(user["id"]), "role": user["role"]}, KEY)
            response.set_cookie("session", token, httponly=True)
            return {"access_token": token}
    raise HTTPException(401, "Wrong e-mail or password")


def read_token(request: Request):
    return request.headers.get("authorization", "").removeprefix("Bearer ") or request.cookies.get("session", "")


def current_user(request: Request):
    try:
        claims = jwt.decode(read_token(request), KEY, algorithms=["HS256"])
    except jwt.InvalidTokenError:
        raise HTTPException(401, "Sign in first") from None
    return users[int(claims["sub"])]


def billing_user(request: Request):
    try:
        payload = jwt.decode(read_token(request), KEY, algorithms=["HS256"])
    except jwt.InvalidTokenError:
        raise HTTPException(401, "Sign in first") from None
    return users[int(payload["sub"])]


def optional_user(request: Request):
    return current_user(request) if read_token(request) else None


def require_login(request: Request):
    if not read_token(request):
        raise HTTPException(401, "A login is required")
    return current_user(request)


def require_admin(user: dict = Depends(current_user)):
    if user["role"] != "admin":
        raise HTTPException(403, "Admins only")


def require_manager(user: dict = Depends(current_user)):
    if user["role"] not in ("manager", "admin"):
        raise HTTPException(403, "Managers only")
