from fastapi import APIRouter, Depends

from helpdesk.database import Db
from helpdesk.models import Shift
from helpdesk.security import require_login_or_wallboard

router = APIRouter()


@router.get("/on-call", dependencies=[Depends(require_login_or_wallboard)])
async def list_shifts(db: Db) -> list[Shift]:
    """Who to ring in an emergency."""
    return db.shifts
