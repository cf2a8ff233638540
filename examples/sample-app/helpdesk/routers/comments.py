from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException

from helpdesk.database import Db, get_or_404
from helpdesk.models import Comment, NewComment
from helpdesk.routers.tickets import VisibleTicket
from helpdesk.security import CurrentUser

router = APIRouter(prefix="/comments")


async def comment_on_ticket(comment_id: int, ticket: VisibleTicket, db: Db) -> Comment:
    comment = get_or_404(db.comments, comment_id)
    if comment.ticket_id != ticket.id:
        raise HTTPException(404, "No such record")
    return comment


TicketComment = Annotated[Comment, Depends(comment_on_ticket)]


@router.get("")
async def list_comments(ticket: VisibleTicket, db: Db) -> list[Comment]:
    return [comment for comment in db.comments.values() if comment.ticket_id == ticket.id]


@router.post("", status_code=201)
async def add_comment(new: NewComment, ticket: VisibleTicket, user: CurrentUser, db: Db) -> Comment:
    comment = Comment(id=next(db.new_ids), ticket_id=ticket.id, author_id=user.id, text=new.text)
    db.comments[comment.id] = comment
    return comment


@router.get("/{comment_id}")
async def read_comment(comment: TicketComment) -> Comment:
    return comment


@router.delete("/{comment_id}", status_code=204)
async def delete_comment(comment: TicketComment, user: CurrentUser, db: Db) -> None:
    if comment.author_id != user.id:
        raise HTTPException(403, "Only its author may delete a comment")
    del db.comments[comment.id]
