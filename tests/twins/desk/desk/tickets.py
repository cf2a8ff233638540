from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from .auth import current_user
from .store import ids, notes, tickets

router = APIRouter(prefix="/api/tickets")


class TicketIn(BaseModel):
    model_config = ConfigDict(extra="ignore")

    subject: str = Field(min_length=1, max_length=80)
    priority: int = Field(default=2, ge=1, le=5)


def may_see(user, ticket):
    return user["role"] != "customer" or ticket["owner_id"] == user["id"]


def find_ticket(ticket_id):
    if ticket_id not in tickets:
        raise HTTPException(404, "No such ticket")
    return tickets[ticket_id]


def own_ticket(ticket_id, user):
    if not may_see(user, find_ticket(ticket_id)):
        raise HTTPException(403, "Not your ticket")
    return tickets[ticket_id]


@router.get("")
def list_tickets(page: int = Query(1, ge=1), per_page: int = Query(5, ge=1, le=50), user: dict = Depends(current_user)):
    visible = [ticket for ticket in tickets.values() if may_see(user, ticket)]
    start = (page - 1) * per_page
    return {"items": visible[start : start + per_page], "page": page, "pages": -(-len(visible) // per_page)}


@router.post("", status_code=201)
def create_ticket(body: TicketIn, user: dict = Depends(current_user)):
    ticket = {"owner_id": user["id"], **body.model_dump(), "id": next(ids)}
    tickets[ticket["id"]] = ticket
    return ticket


@router.get("/{ticket_id}")
def read_ticket(ticket_id: int, user: dict = Depends(current_user)):
    return own_ticket(ticket_id, user)


@router.put("/{ticket_id}")
def update_ticket(ticket_id: int, body: TicketIn, user: dict = Depends(current_user)):
    ticket = own_ticket(ticket_id, user)
    ticket.update(subject=body.subject, priority=body.priority)
    return ticket


@router.delete("/{ticket_id}", status_code=204)
def delete_ticket(ticket_id: int, user: dict = Depends(current_user)):
    del tickets[own_ticket(ticket_id, user)["id"]]


@router.get("/{ticket_id}/notes")
def list_notes(ticket_id: int, user: dict = Depends(current_user)):
    return notes.get(own_ticket(ticket_id, user)["id"], [])
