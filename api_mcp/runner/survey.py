"""The parts of one run, put together. Exploring and the checks send through it."""

from pathlib import Path

from api_mcp.cases.plan import testable
from api_mcp.knowledge.attempts import Attempts
from api_mcp.knowledge.chains import Chain, ChainKey, chain_key, distinct
from api_mcp.knowledge.messages import LOGIN, Answer, Identity, Request
from api_mcp.knowledge.pool import Pool
from api_mcp.knowledge.routes import Routes
from api_mcp.model.run import Result
from api_mcp.paths import shape
from api_mcp.runner.binding.binder import Binder
from api_mcp.runner.disposable import DisposableSteps
from api_mcp.runner.owned.journal import Journal
from api_mcp.runner.owned.maker import IsDenied, Maker
from api_mcp.runner.owned.tracker import Tracker
from api_mcp.runner.seeker import Seeker
from api_mcp.runner.session import Session
from detectors.model import Endpoint


class Survey:
    def __init__(self, session: Session, project: Path, is_denied: IsDenied) -> None:
        self.session = session
        self.project = project
        self.inventory = session.inventory
        self.settings = session.settings
        self.endpoints = testable(session.inventory)
        """Those in scope, and those that supply their IDs."""
        self.unchanged: set[str] = set()
        """The keys of the endpoints and client calls that `changed` leaves out."""
        self.identities = session.identities
        """The signed-in callers, the most capable first."""
        self.anonymous = session.anonymous
        self.is_denied = is_denied
        self.attempts = Attempts()
        self.results: list[Result] = []
        self.guesses: set[tuple[str, ChainKey]] = set()
        """By endpoint, the path values that were made up, and so may name nothing."""

        self.routes = Routes(self.endpoints, self.inventory.definitions)
        self.pool = Pool(self.routes, session.base_url)
        self.journal = Journal(project, session.base_url, session.marker)
        self.tracker = Tracker(session, self.attempts, self.routes, self.pool, self.journal)
        self.disposable = DisposableSteps(self.tracker)
        self.binder = Binder(session, self.routes, self.pool)
        self.seeker = Seeker(self.binder, self.tracker)
        self.maker = Maker(self.binder, self.tracker, self.seeker, is_denied)

        self.send, self.scheduler = self.tracker.send, self.tracker.scheduler
        self.created, self.made_by, self.target_of = session.owned.created, self.tracker.made_by, self.tracker.target_of
        self.own_request, self.throwaway_user = self.maker.own_request, self.maker.throwaway_user

        for identity in self.identities:
            self.pool.meet(identity)
        signed_in = {identity.name for identity in self.identities}
        logins = [each for each in session.answers if each.purpose == LOGIN and each.identity.name in signed_in]
        self._logins = {
            (each.request.method, shape(each.request.endpoint.path)): each for each in logins if each.served
        }
        for answer in logins:
            if answer.meaning == "redirected":
                self.pool.follow_links(answer)

    def seen(self, endpoint: Endpoint, identity: Identity) -> list[Chain]:
        """Path values for `endpoint`, one set for each object that the identity saw in its own listings."""
        slots = self.routes.slots(endpoint)
        listed = self.pool.listed(slots[-1].collection, identity) if slots else ()
        requests = (self.routes.request_for(entity, endpoint) for entity in listed)
        return list(distinct(request.path_values for request in requests if request))

    def is_guess(self, request: Request) -> bool:
        return (request.endpoint.key, chain_key(request.path_values)) in self.guesses

    def login_at(self, endpoint: Endpoint) -> Answer | None:
        """The answer with which the endpoint signed a user in, if it did."""
        return self._logins.get((endpoint.method, shape(endpoint.path)))
