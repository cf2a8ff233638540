from fastapi import APIRouter, Depends

from helpdesk.database import Db, get_or_404
from helpdesk.models import Invoice
from helpdesk.security import CurrentUser, current_user

router = APIRouter(prefix="/invoices", dependencies=[Depends(current_user)])


@router.get("")
async def list_invoices(user: CurrentUser, db: Db) -> list[Invoice]:
    """The signed-in user's own invoices."""
    return [invoice for invoice in db.invoices.values() if invoice.owner_id == user.id]


@router.get("/{invoice_id}")
async def read_invoice(invoice_id: int, db: Db) -> Invoice:
    # Planted fault (object-access): nothing checks whose invoice it is.
    return get_or_404(db.invoices, invoice_id)
