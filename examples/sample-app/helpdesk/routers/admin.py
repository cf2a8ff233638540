from fastapi import APIRouter, Depends

from helpdesk.database import Db, get_or_404
from helpdesk.models import Revenue, Role, User
from helpdesk.security import require_minimum_role, require_role

router = APIRouter()


@router.get("/users", dependencies=[Depends(require_role(Role.ADMIN))])
async def list_users(db: Db, role: Role | None = None) -> list[User]:
    return [account for account in db.accounts.values() if role in (None, account.role)]


@router.get("/users/{user_id}", dependencies=[Depends(require_role(Role.ADMIN))])
async def read_user(user_id: int, db: Db) -> User:
    return get_or_404(db.accounts, user_id)


@router.get("/revenue", dependencies=[Depends(require_minimum_role(Role.ADMIN))])
async def read_revenue(db: Db) -> Revenue:
    amounts = [invoice.amount_cents for invoice in db.invoices.values()]
    return Revenue(invoices=len(amounts), total_cents=sum(amounts))
