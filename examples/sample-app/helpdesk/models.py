from datetime import date
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

Priority = Literal["low", "normal", "high"]
Status = Literal["open", "pending", "closed"]


class Role(StrEnum):
    CUSTOMER = "customer"
    AGENT = "agent"
    ADMIN = "admin"


class Credentials(BaseModel):
    email: str
    password: str


class Token(BaseModel):
    access_token: str
    token_type: str = "bearer"


class User(BaseModel):
    id: int
    email: str
    name: str
    role: Role


class Account(User):
    password_hash: str


class NewTicket(BaseModel):
    subject: str = Field(min_length=3, max_length=120)
    description: str = Field(max_length=2000)
    priority: Priority = "normal"


class TicketChanges(BaseModel):
    subject: str | None = Field(default=None, min_length=3, max_length=120)
    priority: Priority | None = None
    status: Status | None = None


class Ticket(NewTicket):
    id: int
    owner_id: int
    status: Status = "open"


class NewComment(BaseModel):
    text: str = Field(min_length=1, max_length=1000)


class Comment(NewComment):
    id: int
    ticket_id: int
    author_id: int


class ArticleDraft(BaseModel):
    title: str = Field(min_length=3, max_length=120)
    content: str
    tags: list[str] = Field(default=[], max_length=5)


class Article(ArticleDraft):
    id: int


class Invoice(BaseModel):
    id: int
    owner_id: int
    amount_cents: int
    due: date
    billing_address: str


class Shift(BaseModel):
    user_id: int
    email: str
    phone: str


class Revenue(BaseModel):
    invoices: int
    total_cents: int
