"""Stands in for `HttpSecurity` while a configuration runs, and keeps the rules that it is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from detectors.engine.call import Call, SourceLocation
from detectors.engine.evaluator import Evaluator
from detectors.engine.reading import made_by
from detectors.engine.text import string
from detectors.engine.values import Function, Model, Value
from detectors.model import Guard
from detectors.servers.annotated.access import written
from detectors.servers.spring.security.expressions import DECISIONS, decision, from_expression, known_strings
from detectors.servers.spring.security.matchers import ANYTHING, EVERYTHING, Matcher, matchers_of

AUTHORIZE = {"authorizeHttpRequests", "authorizeRequests", "authorizeExchange"}
MATCHERS = {"requestMatchers", "antMatchers", "mvcMatchers", "pathMatchers", "matchers", "dispatcherTypeMatchers"}
SCOPES = {"securityMatcher", "securityMatchers", "antMatcher", "mvcMatcher", "requestMatcher", "requestMatchers"}
LOGIN_FEATURES = {"formLogin", "logout", "oauth2Login"}
LOGIN_PAGES = {"loginPage", "loginProcessingUrl", "failureUrl", "logoutUrl", "logoutSuccessUrl"}


@dataclass
class Rule:
    matchers: list[Matcher]
    guard: Guard
    certain: bool = True
    """False if it is set under a condition."""


class Chain(Model):
    def __init__(self, ev: Evaluator, expand: Callable[[str], str]) -> None:
        self.ev = ev
        self.expand = expand
        self.scope: list[Matcher] | None = None
        self.rules: list[Rule] = []
        self.ignored: list[Rule] = []
        """What `WebSecurity` lets past every chain."""
        self.visited: set[SourceLocation] = set()
        """Where a `permitAll()` was run."""
        self._receivers: list[Model] = []
        """What the running blocks configure. In Kotlin, a bare call goes to the innermost."""

    def invoke(self, method: str, call: Call) -> Value:
        block = call.argument(-1)
        if method in AUTHORIZE:
            return self._configure(Rules(self), call)
        if method in SCOPES and (block is None or isinstance(block, Function)):
            return self._configure(Paths(self, self.narrow), call)
        if method == "ignoring":
            return Paths(self, self._ignore)
        if method in SCOPES or method == "regexMatcher":
            self.narrow(call)
        elif method in ("", "invoke", "apply", "also", "let", "run") and isinstance(block, Function):
            self._configure(self, call)
        elif method in LOGIN_FEATURES or (block is None and method not in ("and", "build")):
            return self._configure(Feature(self), call)
        return self

    def on_bare_call(self, call: Call) -> Value | None:
        is_known = call.name in AUTHORIZE | SCOPES | LOGIN_FEATURES | {"authorize", "anyRequest"}
        return self._receivers[-1].invoke(call.name, call) if self._receivers and is_known else None

    def _configure(self, part: Model, call: Call) -> Value:
        """A part is either handed to a block, or returned to be chained until `and()`."""
        block = call.argument(-1)
        if block is None:
            return part
        if isinstance(block, Function):
            self._receivers.append(part)
            try:
                self.ev.call(block, [part], at=call)
            finally:
                self._receivers.pop()
        elif isinstance(part, Rules):
            self.rules.append(Rule([ANYTHING], Guard()))
        return self

    def matchers(self, call: Call) -> list[Matcher]:
        return [ANYTHING] if "regex" in call.name else matchers_of(call.arguments, self.expand)

    def narrow(self, call: Call) -> None:
        self.scope = [*(self.scope or ()), *self.matchers(call)]

    def _ignore(self, call: Call) -> None:
        self.ignored.append(Rule(self.matchers(call), written(Guard(access="public"), "ignoring()", call.place)))

    def note_visit(self, call: Call) -> None:
        if call.name == "permitAll":
            self.visited.add(call.place)

    def decide(self, matchers: list[Matcher], name: str, arguments: list[Value], call: Call) -> None:
        texts = [self.expand(one) for one in known_strings(arguments)]
        guard = _custom_access(arguments) if name == "access" else decision(name, texts)
        evidence = f"{name}({', '.join(texts)})"
        self.note_visit(call)
        self.rules.append(Rule(matchers, written(guard, evidence, call.place), certain=self.ev.journal is None))


def _custom_access(arguments: list[Value]) -> Guard:
    given = next(iter(arguments), None)
    if (made := made_by(given)) and made.name == "WebExpressionAuthorizationManager":
        given = made.argument(0)
    return from_expression(string(given) or "")


class Part(Model):
    def __init__(self, chain: Chain) -> None:
        self.chain = chain

    def invoke(self, method: str, call: Call) -> Value:
        return self.chain if method in ("and", "disable") else self


class Feature(Part):
    """Anything else that can be configured. The pages of a login may be opened to all, ahead of the rules."""

    def invoke(self, method: str, call: Call) -> Value:
        if method in LOGIN_PAGES:
            page = string(call.argument(0))
            self.chain.rules.insert(0, Rule([Matcher(page.partition("?")[0])] if page else [], Guard()))
        self.chain.note_visit(call)
        return super().invoke(method, call)


class Paths(Part):
    def __init__(self, chain: Chain, add: Callable[[Call], None]) -> None:
        super().__init__(chain)
        self._add = add

    def invoke(self, method: str, call: Call) -> Value:
        if method in MATCHERS or method == "regexMatchers":
            self._add(call)
        return super().invoke(method, call)


class Rules(Part):
    def invoke(self, method: str, call: Call) -> Value:
        if method in ("anyRequest", "anyExchange"):
            return Matched(self, [EVERYTHING])
        if method in MATCHERS or method == "regexMatchers":
            return Matched(self, self.chain.matchers(call))
        if method == "authorize" and call.held:
            *patterns, rule = call.arguments
            matchers, made = matchers_of(patterns, self.chain.expand), made_by(rule)
            if rule.name in DECISIONS:
                self.chain.decide(matchers, rule.name, made.arguments if made else [], call)
            else:
                self.chain.decide(matchers, "access", [rule], call)
        return super().invoke(method, call)


class Matched(Model):
    """Matchers that wait for their decision."""

    def __init__(self, rules: Rules, matchers: list[Matcher]) -> None:
        self._rules = rules
        self._matchers = matchers
        self._negated = False

    def invoke(self, method: str, call: Call) -> Value:
        if method == "not":
            self._negated = True
            return self
        self._rules.chain.decide(self._matchers, "not" if self._negated else method, call.arguments, call)
        return self._rules
