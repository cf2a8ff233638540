from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query

from helpdesk.database import Db, get_or_404
from helpdesk.models import Account, NewTicket, Role, Status, Ticket, TicketChanges
from helpdesk.security import CurrentUser

router = APIRouter(prefix="/tickets")


def may_see(user: Account, ticket: Ticket) -> bool:
    return ticket.owner_id == user.id or user.role != Role.CUSTOMER


async def visible_ticket(ticket_id: int, user: CurrentUser, db: Db) -> Ticket:
    ticket = get_or_404(db.tickets, ticket_id)
    if not may_see(user, ticket):
        raise HTTPException(403, "This is not your ticket")
    return ticket


VisibleTicket = Annotated[Ticket, Depends(visible_ticket)]


@router.get("")
async def list_tickets(
    user: CurrentUser, db: Db, status: Status | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> list[Ticket]:
    """Customers see their own tickets, and staff see all."""
    visible = [ticket for ticket in db.tickets.values() if may_see(user, ticket)]
    return [ticket for ticket in visible if status in (None, ticket.status)][:limit]


@router.post("", status_code=201)
async def open_ticket(new: NewTicket, user: CurrentUser, db: Db) -> Ticket:
    ticket = Ticket(id=next(db.new_ids), owner_id=user.id, **new.model_dump())
    db.tickets[ticket.id] = ticket
    return ticket


@router.get("/{ticket_id}")
async def read_ticket(ticket: VisibleTicket) -> Ticket:
    return ticket


@router.patch("/{ticket_id}")
async def update_ticket(ticket: VisibleTicket, changes: TicketChanges, db: Db) -> Ticket:
    db.tickets[ticket.id] = ticket.model_copy(update=changes.model_dump(exclude_none=True))
    return db.tickets[ticket.id]


@router.delete("/{ticket_id}", status_code=204)
async def delete_ticket(ticket: VisibleTicket, db: Db) -> None:
    del db.tickets[ticket.id]
    db.comments = {comment.id: comment for comment in db.comments.values() if comment.ticket_id != ticket.id}
