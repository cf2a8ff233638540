"""What a Node.js handler changes is told by what its code does, whatever the code is called."""

import pytest

from tests.detectors.behavior.reading import writes, writes_of
from tests.detectors.harness import endpoint, scan_files

STORE = """
module.exports = {
  db: { laskut: [{ id: 1 }], byId: {}, asetukset: { alv: 24 }, nextId: 1, auditLog: [], kayttajat: [] },
  avaimet: new Map(), cache: new Map(), hits: {},
};"""
HELPERS = """
const { db } = require('./store');
const kolme = (rows) => rows.splice(0, 1);
const kaksi = (rows) => kolme(rows);
exports.yksi = (rows) => kaksi(rows);
exports.removeSecret = ({ secret, ...rest }) => rest;
exports.deleteHash = (row) => { const copy = { ...row }; delete copy.hash; return copy; };
exports.hae = (id) => db.laskut.find((one) => one.id === id);
exports.siivoa = (really = false) => { if (really) db.laskut = []; };
exports.pyori = (n) => (n ? exports.kierra(n - 1) : db.laskut.pop());
exports.kierra = (n) => exports.pyori(n);
exports.Varasto = class {
  constructor(tables) { this.tables = tables; this.seen = []; }
  muista(x) { this.seen.push(x); }
  tyhjenna() { this.tables.laskut.length = 0; }
};
exports.tee = (tables) => ({ lista() { return tables.laskut; }, poista() { tables.laskut.shift(); } });
exports.toimet = { tyhjaa: () => db.laskut.pop() };
exports.vayla = new (require('events'))();
exports.vayla.on('katsottu', kolme).on('avattu', () => db.kayttajat.pop());
exports.jono = { get seuraava() { return db.laskut.shift(); } };
exports.kayta = (store) => store.tyhjenna();
"""
EXPRESS = """
const app = require('express')();
const { db, avaimet, cache, hits } = require('./store');
const apu = require('./helpers');
const { Pool } = require('pg'), knex = require('knex')({}), mongoose = require('mongoose'), fs = require('fs');
const { PrismaClient } = require('@prisma/client'), sqlite = require('better-sqlite3')('x.db');
const pool = new Pool(), prisma = new PrismaClient(), Lasku = mongoose.model('Lasku', {});
const wipe = sqlite.prepare('DELETE FROM laskut'), QUERIES = { tyhjaa: 'TRUNCATE laskut' };
const posti = require('nodemailer').createTransport(), varasto = new apu.Varasto(db);
const aja = (sql) => pool.query(sql);
let luonnokset = [], yhteys, laskuri = 0;
const inbox = new (class { rows = []; lue() { for (const row of this.rows) row.read = true; } })();
app.use((req, res, next) => { req.user = db.kayttajat.find(isIt); next(); });
app.%s('/x/:id', async (req, res) => { %s; res.json({}); });
"""


def scanned(folder, method, code):
    files = {"app.js": EXPRESS % (method.lower(), code), "store.js": STORE, "helpers.js": HELPERS}
    return endpoint(scan_files(folder, files), f"{method} /x/{{id}}")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("db.laskut = []", "deletes:laskut"),
        ("luonnokset = luonnokset.filter((one) => one.kept)", "deletes:luonnokset"),
        ("luonnokset = [...luonnokset, {}]", "adds:luonnokset"),
        ("delete db.byId[req.params.id]", "deletes:byId"),
        ("avaimet.clear()", "deletes:avaimet"),
        ("for (let one = db.laskut.shift(); !one; ) {}", "deletes:laskut"),
        ("for (let one; one; one = db.laskut.shift()) {}", "deletes:laskut"),
        ("inbox.lue()", "updates:rows"),
        ("apu.yksi(db.laskut)", "deletes:laskut"),
        ("apu.hae(1).maksettu = true", "updates:laskut"),
        ("apu.siivoa(true)", "deletes:laskut"),
        ("apu.pyori(3)", "deletes:laskut"),
        ("varasto.tyhjenna()", "deletes:laskut"),
        ("new apu.Varasto(db).tyhjenna()", "deletes:laskut"),
        ("apu.kayta(varasto)", "deletes:laskut"),
        ("apu.tee(db).poista()", "deletes:laskut"),
        ("db.laskut.filter(isMine).forEach((one) => { one.luettu = true; })", "updates:laskut"),
        ("for (const [, one] of Object.entries(db.byId)) one.luettu = true", "updates:byId"),
        ("const [first] = [...db.laskut]; first.aanet++", "updates:laskut"),
        ("Object.assign(db.asetukset, req.query)", "updates:asetukset"),
        ("req.user.aktiivinen = false", "updates:kayttajat@caller"),
        ("req.app.locals.rivit.pop()", "deletes:rivit"),
        ("db.auditLog = []", "deletes:auditLog"),
        ("if (req.query.poista) db.laskut.pop()", "deletes:laskut?poista"),
        ("if (req.params.id) db.laskut.pop()", "deletes:laskut"),
        ("await aja('DELETE FROM laskut WHERE vanha')", "deletes:laskut"),
        ("await aja(QUERIES.tyhjaa)", "deletes:laskut"),
        ("await pool.query(`WITH x AS (UPDATE ${table} SET a = 1) SELECT 1`)", "updates"),
        ("await aja(`${QUERIES.tyhjaa} CASCADE`)", "deletes:laskut"),
        ("const tee = (verb) => aja(`${verb} ${table}`); tee('delete from')", "deletes"),
        ("setImmediate(aja, QUERIES.tyhjaa)", "deletes:laskut"),
        ("Object.values(apu.toimet).forEach((one) => one())", "deletes:laskut"),
        ("for (const one of [apu.hae, apu.pyori]) one()", "deletes:laskut"),
        ("apu.vayla.emit('katsottu', db.laskut)", "deletes:laskut"),
        ("res.json(apu.jono.seuraava)", "deletes:laskut"),
        ("wipe.run()", "deletes:laskut"),
        ("await knex('laskut').where({ id: 1 }).update({ tila: 1 })", "updates:laskut"),
        ("await prisma.$transaction((tx) => tx.lasku.deleteMany())", "deletes:lasku"),
        ("const one = await Lasku.findById(1); one.tila = 2; await one.save()", "updates:Lasku"),
        ("Lasku.findById(1).then((one) => one.deleteOne())", "deletes:Lasku"),
        ("await posti.sendMail({})", "external"),
        ("await fetch(url, { method: 'POST' })", "external"),
        ("fs.unlinkSync(path)", "deletes:a file"),
        ("fs.writeFileSync('data.json', '[]')", "unknown:a file"),
    ],
)
def test_a_get_that_writes(tmp_path, code, expected):
    assert writes(scanned(tmp_path, "GET", code)) == expected


@pytest.mark.parametrize(
    "code",
    [
        "res.json(db.laskut.map((one) => apu.removeSecret(one)))",
        "db.laskut.map(apu.deleteHash).forEach((one) => { one.url = 1; })",
        "apu.yksi([...db.laskut])",
        "apu.siivoa()",
        "apu.tee(db).lista()",
        "new apu.Varasto(db).muista(1)",
        "const found = db.laskut.filter(isMine); found.push(1)",
        "let rows = db.laskut; rows = rows.slice(); rows.pop()",
        "const all = JSON.parse(JSON.stringify(db.laskut)); all[0].hinta = 0",
        "apu.hae(1).viewCount++; hits[req.ip] = (hits[req.ip] || 0) + 1; laskuri += 1",
        "req.user.lastSeen = new Date(); db.auditLog.push({}); console.log('Delete from cart')",
        "cache.set(req.url, 1); if (!avaimet.has(req.url)) avaimet.set(req.url, 1)",
        "if (!yhteys) { yhteys = new Pool(); await yhteys.query('SELECT 1'); }",
        "const one = await Lasku.findById(1).lean(); one.salasana = null; res.locals.one = one",
        "await pool.query('UPDATE laskut SET views = views + 1 WHERE id = $1')",
        "await prisma.lasku.update({ where: { id: 1 }, data: { views: { increment: 1 } } })",
        "require('crypto').createHash('md5').update(req.url); res.set('Vary', '*'); req.session.kieli",
        "if (req.method === 'DELETE') db.laskut.pop()",
    ],
)
def test_a_get_that_only_reads(tmp_path, code):
    found = scanned(tmp_path, "GET", code)

    assert (writes(found), found.behavior.read) == ("", "whole")


@pytest.mark.parametrize(
    "code", ["require('jokin').tee(1).loppuun()", "await pool.query(req.query.sql)", "req.palvelu.nollaa()"]
)
def test_a_call_of_unknown_effect_leaves_the_handler_partly_read(tmp_path, code):
    found = scanned(tmp_path, "GET", code)

    assert (writes(found), found.behavior.read) == ("", "part")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("db.laskut.push({ id: db.nextId++, ...req.body })", "adds:laskut"),
        ("const one = { ...req.body, id: db.nextId++ }; db.byId[one.id] = one", "adds:byId"),
        ("avaimet.set(require('crypto').randomUUID(), req.body)", "adds:avaimet"),
        ("db.byId[req.body.id] = req.body", "upserts:byId"),
        ("db.laskut[db.laskut.findIndex(isToday)] = {}", "upserts:laskut"),
        ("if (db.byId[req.body.id]) return; db.byId[req.body.id] = req.body", "adds:byId"),
        ("avaimet.set(req.user.id, req.body)", "updates:avaimet@caller"),
        ("apu.hae(1).rivit.push({})", "adds:rivit"),
        ("apu.hae(1).tykkaajat.push(req.user.id)", "updates:laskut"),
        ("const one = apu.hae(1); one.replyCount++; db.laskut.push({})", "adds:laskut"),
        ("apu.hae(1).saldo -= 1; luonnokset.push({})", "adds:luonnokset updates:laskut"),
        ("db.auditLog.push(req.body)", "adds:auditLog"),
        ("let one = await Lasku.findOne(); one = new Lasku(req.body); one.a = 1; one.save()", "adds:Lasku"),
        ("await Lasku.updateOne({}, req.body, { upsert: true })", "upserts:Lasku"),
        ("await prisma.lasku.upsert({})", "upserts:lasku"),
        ("await pool.query('INSERT INTO laskut (a) VALUES ($1)')", "adds:laskut"),
        ("await pool.query('insert into laskut values (1) on conflict (a) do update set b = 1')", "upserts:laskut"),
        ("if (!req.body.nimi) return; db.laskut.push({})", "adds:laskut"),
        ("const { uusi } = req.body; if (uusi) req.user.avain = 1", "updates:kayttajat@caller?uusi"),
        ("apu.siivoa(req.body.kaikki); db.laskut.push({})", "adds:laskut deletes:laskut?kaikki"),
    ],
)
def test_what_a_post_does(tmp_path, code, expected):
    assert writes(scanned(tmp_path, "POST", code)) == expected


@pytest.mark.parametrize(
    ("code", "subject"),
    [
        ("db.laskut.forEach((one) => { one.tila = 1; })", "many"),
        ("for (const one of db.laskut) one.tila = 1", "many"),
        ("pool.query('UPDATE laskut SET tila = 1')", "many"),
        ("prisma.lasku.deleteMany()", "many"),
        ("for (const one of db.laskut) if (one.id === req.params.id) one.tila = 1", "existing"),
        ("db.laskut.filter(isIt).forEach((one) => { one.tila = 1; })", "existing"),
        ("pool.query('UPDATE laskut SET tila = 1 WHERE id = $1')", "existing"),
        ("prisma.lasku.deleteMany({ where: { id: 1 } })", "existing"),
    ],
)
def test_a_write_to_every_row(tmp_path, code, subject):
    assert [one.subject for one in scanned(tmp_path, "POST", code).behavior.writes] == [subject]


@pytest.mark.parametrize(
    ("code", "other", "expected"),
    [
        ("tila = mittaa()", "", ""),
        ("tila = mittaa()", "tila.push(req.body)", "updates:tila"),
        ("tila = mittaa(req.query.yksikko)", "", "updates:tila"),
        ("tila = require('crypto').randomUUID()", "", "updates:tila"),
    ],
)
def test_a_variable_that_is_only_ever_computed_anew_is_a_cache(tmp_path, code, other, expected):
    app = f"""const app = require('express')(), mittaa = () => require('os').loadavg();
    let tila = [];
    app.get('/x', (req, res) => {{ {code}; res.json(tila); }}).post('/x', (req, res) => {{ {other} }});"""

    assert writes_of(tmp_path, {"app.js": app}, "GET /x") == expected


def test_one_function_is_kept_apart_by_method(tmp_path):
    route = """import { rivit } from '../../data';
    const actions = { GET: () => rivit, DELETE: () => rivit.pop() };
    export default function handler(req, res) {
      const { method } = req;
      switch (method) {
        case 'GET': case 'DELETE': return res.json(actions[method]());
        case 'POST': rivit.push(req.body); break;
        default: res.status(405).end();
      }
    }"""
    files = {"package.json": '{"dependencies": {"next": "14"}}', "pages/api/rivit.js": route}
    inventory = scan_files(tmp_path, files | {"data.js": "export const rivit = [];"})

    assert {one.method: writes(one) for one in inventory.endpoints} == {
        "GET": "",
        "POST": "adds:rivit",
        "DELETE": "deletes:rivit",
    }


def test_middleware_belongs_to_a_handler_unless_many_paths_share_it(tmp_path):
    app = """const app = require('express')(), rivit = [], kaynnit = [];
    const wrap = (fn) => (req, res, next) => fn(req, res, next).catch(next);
    const vastaa = (req, res) => res.json(rivit);
    app.use((req, res, next) => { kaynnit.push(req.url); next(); });
    for (const path of ['/a', '/b', '/c']) app.get(path, vastaa);
    app.get('/d', wrap(async (req, res, next) => { rivit.pop(); next(); }), vastaa);
    """
    inventory = scan_files(tmp_path, {"app.js": app})

    assert [writes(one) for one in inventory.endpoints] == ["", "", "", "deletes:rivit"]
    assert endpoint(inventory, "GET /d").code[0].first == 6


NEST = {
    "kassa.controller.ts": """import { Controller, Get, Post, Body, Inject } from '@nestjs/common';
    import { CommandBus } from '@nestjs/cqrs';
    import { Kassa, Portti, Sulje } from './kassa';
    @Controller() export class KassaController {
      constructor(private kassa: Kassa, @Inject('p') private portti: Portti, private bus: CommandBus) {}
      @Get('a') a() { return this.kassa.paata(); }
      @Get('b') b() { return this.portti.kuittaa(); }
      @Get('c') c() { return this.bus.execute(new Sulje()); }
      @Get('d') d() { return this.kassa.remove(); }
      @Post('e') e(@Body() body) { return this.kassa.lisaa(body); }
    }""",
    "kassa.ts": """import { Repository } from 'typeorm';
export interface Portti { kuittaa(): void }
export class Sulje {}
export class SuljeHandler {
  constructor(private kuitit: Repository<Kuitti>) {}
  async execute(command: Sulje) {
    await this.kuitit.softDelete(1);
  }
}
export class Kassa implements Portti {
  constructor(private kuitit: Repository<Kuitti>) {}
  async paata() {
    const kuitti = await this.kuitit.findOneBy({});
    await this.kuitit.save({ ...kuitti, auki: false });
  }
  kuittaa() {
    return this.kuitit.update(1, { ok: true });
  }
  remove() { return this.kuitit.find(); }
  lisaa(body) { return this.kuitit.save(this.kuitit.create(body)); }
}""",
}


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("GET /a", "updates:kuitit"),
        ("GET /b", "updates:kuitit"),
        ("GET /c", "deletes:kuitit"),
        ("GET /d", ""),
        ("POST /e", "adds:kuitit"),
    ],
)
def test_injected_services(tmp_path, key, expected):
    assert writes_of(tmp_path, NEST, key) == expected


@pytest.mark.parametrize(
    ("earlier", "methods"),
    [("res.status(401).end()", ["POST"]), ("yhteydet.get(req.headers.avain).jatka(req, res)", ["GET", "POST"])],
)
def test_a_method_is_not_refused_if_it_may_have_been_answered_before(tmp_path, earlier, methods):
    app = f"""const app = require('express')(), yhteydet = new Map();
    app.all('/x', (req, res) => {{
      if (req.headers.avain) return {earlier};
      if (req.method !== 'POST') return res.status(405).end();
      res.json({{}});
    }});"""

    assert sorted(one.method for one in scan_files(tmp_path, {"app.js": app}).endpoints) == methods


def test_a_method_that_is_only_held_to_a_stricter_rule_is_not_listed(tmp_path):
    app = """const app = require('express')();
    function tarkista(req) { if (req.method === 'POST' && !req.omistaja) throw new Error('ei'); }
    app.all('/x', (req, res) => { tarkista(req); res.json({}); });"""

    assert [one.method for one in scan_files(tmp_path, {"app.js": app}).endpoints] == ["ANY"]


@pytest.mark.parametrize(
    "lookup",
    [
        "getRepository('rivi').findOne({})",
        "const rivit = getRepository('rivi'); rivit.findOne({})",
        "getRepository(Tosite).findOne({})",
        "Rivi.findOne({})",
    ],
)
def test_a_lookup_in_the_database_does_not_run_a_services_method_of_that_name(tmp_path, lookup):
    app = f"""const app = require('express')(), {{ getRepository }} = require('typeorm');
    const Rivi = require('mongoose').model('Rivi');
    class Tosite {{}}
    app.get('/x', async (req, res) => {{ {lookup}; res.json({{}}); }});"""
    saves = "require('typeorm').getRepository('rivi').save({})"
    service = f"export class Palvelu {{\n  constructor(rivit) {{}}\n  findOne() {{ return {saves}; }}\n}}"

    assert writes_of(tmp_path, {"app.js": app, "palvelu.js": service}, "GET /x") == ""


@pytest.mark.parametrize(
    "holder",
    [
        "require('pg-promise')({ extend(db) { db.liput = new Liput(db); } })(process.env.URL)",
        "require('awilix').createContainer().register({ liput: Liput }).cradle",
    ],
)
def test_a_repositorys_own_finder_is_read_though_a_library_holds_it(tmp_path, holder):
    app = f"""const app = require('express')(), Liput = require('./liput'), db = {holder};
    app.get('/x', async (req, res) => res.json(await db.liput.findByCode(req.query.koodi)));"""
    repository = """module.exports = class Liput {
  constructor(pool) { this.pool = pool; }
  findByCode(koodi) { return this.pool.query('UPDATE liput SET kaytetty = true WHERE koodi = $1', [koodi]); }
};"""

    assert writes_of(tmp_path, {"app.js": app, "liput.js": repository}, "GET /x") == "updates:liput"


@pytest.mark.parametrize(
    "lookup",
    [
        "db.liput.findOne(1)",
        "liput.findOne(1)",
        "const omat = db.liput; omat.findOne(1)",
        "haeLiput().findOne(1)",
        "etsi(db.liput)",
        "require('typeorm').getCustomRepository(Liput).findOne(1)",
    ],
)
def test_a_services_own_method_is_read_though_it_is_named_as_an_orms_lookup(tmp_path, lookup):
    app = f"""const app = require('express')(), Liput = require('./liput');
    const db = require('pg-promise')({{ extend(db) {{ db.liput = new Liput(db); }} }})(process.env.URL);
    const liput = db.liput, haeLiput = () => db.liput, etsi = (mista) => mista.findOne(1);
    app.get('/x', async (req, res) => {{ {lookup}; res.json({{}}); }});"""
    service = """module.exports = class Liput {
  constructor(pool) { this.pool = pool; }
  findOne(id) { return this.pool.query('UPDATE liput SET kaytetty = true WHERE id = $1', [id]); }
};"""

    assert writes_of(tmp_path, {"app.js": app, "liput.js": service}, "GET /x") == "updates:liput"
