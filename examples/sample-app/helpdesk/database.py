"""The data, kept in memory. Every start begins from the same rows."""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request

from helpdesk.models import Account, Article, Comment, Invoice, Role, Shift, Ticket

Row = TypeVar("Row", Account, Ticket, Comment, Article, Invoice)


@dataclass
class Database:
    accounts: dict[int, Account]
    tickets: dict[int, Ticket]
    comments: dict[int, Comment]
    articles: dict[int, Article]
    invoices: dict[int, Invoice]
    shifts: list[Shift]
    new_ids: Iterator[int] = field(default_factory=lambda: itertools.count(1001), compare=False)


async def get_database(request: Request) -> Database:
    return request.app.state.database


Db = Annotated[Database, Depends(get_database)]


def get_or_404(table: dict[int, Row], row_id: int) -> Row:
    if row_id not in table:
        raise HTTPException(404, "No such record")
    return table[row_id]


def hash_password(password: str) -> str:
    # Quick rather than strong: these passwords are public.
    return hashlib.sha256(ascii(password).encode()).hexdigest()


def _table(*rows: Row) -> dict[int, Row]:
    return {row.id: row for row in rows}


def _account(account_id: int, name: str, role: Role, password: str) -> Account:
    email = f"{name}@example.test"
    return Account(id=account_id, email=email, name=name, role=role, password_hash=hash_password(password))


def seeded_database() -> Database:
    return Database(
        accounts=_table(
            _account(11, "admin", Role.ADMIN, "walnut-harbor-41"),
            _account(12, "agent", Role.AGENT, "copper-meadow-52"),
            _account(13, "customer1", Role.CUSTOMER, "violet-summit-63"),
            _account(14, "customer2", Role.CUSTOMER, "timber-lagoon-74"),
        ),
        tickets=_table(
            Ticket(id=101, owner_id=13, subject="Export is empty", description="The CSV has only a header."),
            Ticket(id=102, owner_id=13, subject="Charged twice", description="Two charges in May.", priority="high"),
            Ticket(id=103, owner_id=14, subject="Change of plan", description="We need more seats.", status="pending"),
        ),
        comments=_table(
            Comment(id=201, ticket_id=101, author_id=12, text="Which date range did you choose?"),
            Comment(id=202, ticket_id=101, author_id=13, text="The last 30 days."),
            Comment(id=203, ticket_id=102, author_id=13, text="Both are on the same card."),
            Comment(id=204, ticket_id=103, author_id=14, text="Ten would do."),
        ),
        articles=_table(
            Article(id=301, title="Exporting your data", content="Open Settings, then Export.", tags=["data"]),
            Article(id=302, title="Reading an invoice", content="Amounts include tax.", tags=["billing"]),
            Article(id=303, title="Changing your plan", content="Changes apply next month.", tags=["billing"]),
        ),
        invoices=_table(
            Invoice(id=401, owner_id=13, amount_cents=4900, due=date(2030, 5, 1), billing_address="1 First Street"),
            Invoice(id=402, owner_id=14, amount_cents=12900, due=date(2030, 6, 1), billing_address="2 Second Street"),
        ),
        shifts=[
            Shift(user_id=12, email="agent@example.test", phone="+1 202 555 0142"),
            Shift(user_id=11, email="admin@example.test", phone="+1 202 555 0177"),
        ],
    )
