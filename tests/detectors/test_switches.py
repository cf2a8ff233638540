"""Guards that a setting can turn off."""

import pytest

from detectors.routing.routers import A_CONDITION
from tests.detectors.harness import endpoint, scan_files

EXPRESS = """
const app = require('express')();
const config = require('config');
const OPEN = process.env.OPEN === '1';
const h = (req, res) => res.json([]);
const pass = (req, res, next) => next();
const login = (req, res, next) => (req.user ? next() : res.sendStatus(401));
"""
FLASK = """
import os
from functools import wraps
from flask import Flask, abort, current_app, g, request, session
app = Flask(__name__)
STRICT = os.getenv("STRICT", "1") == "1"

def login_required(view):
    @wraps(view)
    def wrapper(*args, **kwargs):
        if {opening}:
            return view(*args, **kwargs)
        if "user_id" not in session:
            abort(401)
        return view(*args, **kwargs)
    return wrapper

@app.get("/x")
@login_required
def x(): return []
"""


def guard_in(tmp_path, files):
    guard = endpoint(scan_files(tmp_path, files), "GET /x").guard
    return guard.access, guard.switch


@pytest.mark.parametrize(
    ("opening", "switch"),
    [
        ("if (process.env.NO_AUTH === 'true') return next();", "process.env.NO_AUTH"),
        ("if (!config.get('auth')) return next();", "config.get('auth')"),
        ("if (!config.auth.enabled || req.user) return next();", "config.auth.enabled"),
        ("if (OPEN) return next();", "OPEN"),
        ("if (!req.app.locals.settings.locked) return next();", "req.app.locals.settings.locked"),
        ("const { authDisabled } = config; if (authDisabled) return next();", "authDisabled"),
        ("const lax = !process.env.STRICT; if (lax) return next();", "process.env.STRICT"),
        ("const isOpen = () => Boolean(config.open); if (isOpen()) return next();", "config.open"),
        ("const lax = req.query.lax; if (lax) return next();", ""),
        ("const enabled = req.store.settings.locked; if (!enabled) return next();", "enabled"),
        ("const debug = req.headers['x-debug']; if (debug) return next();", ""),
        ("const debug = req.get('X-Debug'); if (debug) return next();", ""),
        ("if (req.routeOptions.allowAnonymous) return next();", ""),
        ("if (process.env.DEBUG) console.log(req.ip);", ""),
        ("if (!process.env.SECRET) throw new Error('no secret');", ""),
        ("if (req.headers['x-key'] === process.env.KEY) return next();", ""),
        ("if (req.user && req.user.disabled) return res.sendStatus(403);", ""),
        ("if (req.query.debug) return next();", ""),
    ],
)
def test_a_setting_that_lets_callers_past_a_middleware_is_named(tmp_path, opening, switch):
    code = f"function requireAuth(req, res, next) {{ {opening} login(req, res, next); }} app.get('/x', requireAuth, h);"

    assert guard_in(tmp_path, {"app.js": EXPRESS + code}) == ("signed-in", switch)


def test_a_setting_that_lifts_only_the_role_check_is_named(tmp_path):
    code = """
    function requireAdmin(req, res, next) {
      if (!req.user) return res.sendStatus(401);
      if (config.enforceRoles && req.user.role !== 'admin') return res.sendStatus(403);
      next();
    }
    app.get('/x', requireAdmin, h);
    """

    assert guard_in(tmp_path, {"app.js": EXPRESS + code}) == ("roles", "config.enforceRoles")


@pytest.mark.parametrize(
    ("code", "switch"),
    [
        ("if (config.secure) app.use(login); app.get('/x', h);", A_CONDITION),
        ("app.use(OPEN ? pass : login); app.get('/x', h);", A_CONDITION),
        ("app.get('/x', OPEN ? [] : [login], h);", A_CONDITION),
        ("app.get('/x', ...(OPEN ? [] : [login]), h);", A_CONDITION),
        ("const steps = []; if (!OPEN) steps.push(login); app.get('/x', steps, h);", A_CONDITION),
        ("function auth() { if (OPEN) return pass; return login; } app.get('/x', auth(), h);", A_CONDITION),
        ("app.get('/x', OPEN ? [login] : [login, pass], h);", ""),
        ("if (config.admin) { app.use(login); app.get('/x', h); }", ""),
        ("app.use(login); if (config.admin) app.get('/x', h);", ""),
    ],
)
def test_a_guard_that_may_not_be_added_is_in_doubt(tmp_path, code, switch):
    assert guard_in(tmp_path, {"app.js": EXPRESS + code}) == ("signed-in", switch)


@pytest.mark.parametrize(
    ("opening", "switch"),
    [
        ("not STRICT", "STRICT"),
        ("current_app.config['LOGIN_DISABLED']", "current_app.config['LOGIN_DISABLED']"),
        ("os.environ.get('AUTH', 'on') == 'off'", "os.environ.get('AUTH', 'on')"),
        ("request.headers.get('X-Mode') == 'internal'", ""),
    ],
)
def test_a_settings_default_does_not_make_a_guard_certain(tmp_path, opening, switch):
    assert guard_in(tmp_path, {"app.py": FLASK.format(opening=opening)}) == ("signed-in", switch)


def test_a_setting_in_what_a_guard_returns_is_named(tmp_path):
    code = """
    import { Controller, Get, UseGuards } from '@nestjs/common';
    class JwtGuard { canActivate(ctx) { return process.env.OPEN === '1' || !!ctx.switchToHttp().getRequest().user; } }
    @Controller('x') export class Notes { @UseGuards(JwtGuard) @Get() list() {} }
    """

    assert guard_in(tmp_path, {"notes.ts": code}) == ("signed-in", "process.env.OPEN")
