"""The knowledge base: anyone may read it, and staff write it."""

from fastapi import APIRouter, Depends

from helpdesk.database import Db, get_or_404
from helpdesk.models import Article, ArticleDraft, Role
from helpdesk.security import require_role

router = APIRouter(prefix="/articles")
staff_only = Depends(require_role(Role.AGENT, Role.ADMIN))


@router.get("")
async def search_articles(db: Db, search: str = "") -> list[Article]:
    return [article for article in db.articles.values() if search.lower() in article.title.lower()]


@router.get("/{article_id}")
async def read_article(article_id: int, db: Db) -> Article:
    return get_or_404(db.articles, article_id)


@router.get("/{article_id}/related")
async def list_related_articles(article_id: int, db: Db) -> list[Article]:
    # Planted fault (server-error): an unknown ID raises KeyError.
    tags = set(db.articles[article_id].tags)
    return [other for other in db.articles.values() if other.id != article_id and tags.intersection(other.tags)]


@router.post("", status_code=201, dependencies=[staff_only])
async def create_article(draft: ArticleDraft, db: Db) -> Article:
    article = Article(id=next(db.new_ids), **draft.model_dump())
    db.articles[article.id] = article
    return article


@router.put("/{article_id}", dependencies=[staff_only])
async def replace_article(article_id: int, draft: ArticleDraft, db: Db) -> Article:
    get_or_404(db.articles, article_id)
    db.articles[article_id] = Article(id=article_id, **draft.model_dump())
    return db.articles[article_id]


@router.delete("/{article_id}", status_code=204, dependencies=[staff_only])
async def delete_article(article_id: int, db: Db) -> None:
    get_or_404(db.articles, article_id)
    del db.articles[article_id]
