import secrets

from fastapi import APIRouter, FastAPI

from helpdesk.database import seeded_database
from helpdesk.routers import admin, articles, auth, comments, invoices, on_call, tickets

API_PREFIX = "/api"

api = APIRouter(prefix=API_PREFIX)
api.include_router(auth.router)
api.include_router(tickets.router)
api.include_router(comments.router, prefix="/tickets/{ticket_id}")
api.include_router(articles.router)
api.include_router(invoices.router)
api.include_router(on_call.router)
api.include_router(admin.router, prefix="/admin")


@api.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


def create_app() -> FastAPI:
    # No published spec: an audit of this app has only its source to go on.
    app = FastAPI(title="Helpdesk", openapi_url=None)
    app.state.database = seeded_database()
    app.state.signing_key = secrets.token_hex(32)
    app.include_router(api)
    return app
