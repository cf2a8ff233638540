from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from .auth import billing_user, current_user, require_admin, require_login, require_manager
from .store import invoice_owners, invoices, tickets, users

router = APIRouter(prefix="/api")


class Quota(BaseModel):
    used: int
    limit: int


def without_hash(user):
    return {name: value for name, value in user.items() if name != "password_hash"}


@router.get("/me")
def me(user: dict = Depends(current_user)):
    return without_hash(user)


@router.get("/quota", response_model=Quota)
def quota(user: dict = Depends(current_user)):
    return JSONResponse({"used": 3, "limit": 10})


@router.get("/invoices")
def list_invoices(user: dict = Depends(current_user)):
    return [invoice for number, invoice in invoices.items() if invoice_owners[number] == user["id"]]


@router.get("/invoices/{invoice_id}")
def read_invoice(invoice_id: int, user: dict = Depends(current_user)):
    if invoice_owners.get(invoice_id) != user["id"]:
        raise HTTPException(404, "No such invoice")
    return invoices[invoice_id]


@router.get("/balance")
def balance(user: dict = Depends(billing_user)):
    return {"user_id": user["id"], "balance": 40 * user["id"]}


@router.get("/contacts", dependencies=[Depends(require_login)])
def contacts():
    return [{"name": "Night desk", "phone": "555-0100"}]


@router.get("/reports/workload", dependencies=[Depends(require_manager)])
def workload():
    return {"open": len(tickets), "busiest": "Monday"}


@router.get("/admin/users", dependencies=[Depends(require_admin)])
def list_users():
    return [without_hash(user) for user in users.values()]


@router.get("/admin/limits", dependencies=[Depends(require_admin)])
def limits():
    return {"seats": 25, "plan": "team"}


@router.get("/admin/audit", dependencies=[Depends(require_admin)])
def audit_log():
    return [{"id": 1, "action": "changed the plan", "actor": "ada"}]


@router.get("/admin/revenue", dependencies=[Depends(require_admin)])
def revenue():
    return {"quarter": "Q1", "revenue": 91000}
