"""A GET that changes data kept in memory has an effect; one that only builds its answer has none."""

import pytest

from tests.detectors.harness import endpoint, scan_files

STORE_JS = "module.exports = { db: { notes: load().concat([]), byId: {} }, sessions: new Map(), hits: {} };"
EXPRESS = """
const app = require('express')();
const { db, sessions, hits } = require('./store');
let drafts = [];
const inbox = new (class { rows = []; markRead() { for (const row of this.rows) row.read = true; } })();
function applyInterest() { db.notes.forEach((note) => { note.balance *= 1.01; }); }
function applyFilters(rows) { rows.pop(); }
app.get('/x/:id', (req, res) => { %s; res.json({}); });
"""
FLASK = """
from flask import Flask, abort, request
app = Flask(__name__)
DB = {"notes": [], "users": {}}

def find(table, key):
    return next((row for row in DB[table] if row["id"] == key), None)

@app.route("/x/<id>", methods=["GET", "DELETE"])
def handle(id):
    %s
    return {}
"""


@pytest.mark.parametrize(
    ("code", "effects"),
    [
        ("db.notes = db.notes.filter((note) => note.kept)", ["db.notes="]),
        ("drafts = drafts.filter((draft) => draft.kept)", ["drafts="]),
        ("db.notes.splice(0, 1)", ["db.notes.splice"]),
        ("delete db.byId[req.params.id]", ["db.byId.delete"]),
        ("inbox.markRead()", ["row.read="]),
        ("applyInterest()", ["note.balance="]),
        ("applyFilters([...db.notes])", []),
        ("sessions.clear()", ["sessions.clear"]),
        ("const note = db.notes.find(isIt); note.read = true", ["note.read="]),
        ("db.notes.filter(isMine).forEach((note) => { note.read = true; })", ["note.read="]),
        ("Object.assign(db.byId[req.params.id], req.query)", ["db.byId[].update"]),
        ("const found = db.notes.filter(isMine); found.push(1)", []),
        ("let rows = db.notes; rows = rows.filter(isMine)", []),
        ("const shown = { ...db.byId[1] }; shown.secret = null; delete shown.hash", []),
        ("const note = db.notes.find(isIt); note.viewCount++; hits[req.ip] = 1", []),
        ("const user = Users.findById(1); user.password = null; res.locals.user = user", []),
    ],
)
def test_javascript(tmp_path, code, effects):
    inventory = scan_files(tmp_path, {"app.js": EXPRESS % code, "store.js": STORE_JS})

    assert endpoint(inventory, "GET /x/{id}").effects == effects


@pytest.mark.parametrize(
    ("code", "effects"),
    [
        ('del DB["users"][id]', ["DB.users.delete"]),
        ('note = find("notes", id) or abort(404); note["days"] += 14', ["note.days="]),
        ('for note in [each for each in DB["notes"] if each]: note["read"] = True', ["note.read="]),
        ('shown = dict(DB["users"][id]); shown.pop("password")', []),
        ('for note in [{**each} for each in DB["notes"]]: note["url"] = id', []),
        ('if request.method == "DELETE": DB["users"].pop(id)', []),
    ],
)
def test_python(tmp_path, code, effects):
    assert endpoint(scan_files(tmp_path, {"app.py": FLASK % code}), "GET /x/{id}").effects == effects


GO = """package main
import "net/http"
type Fine struct { Pence int; Secret string }
type Store struct { Fines []*Fine; ByID map[int]*Fine }
type Server struct { db *Store }
func (s *Server) handle(w http.ResponseWriter, r *http.Request) { %s }
func (s *Server) Routes(mux *http.ServeMux) { mux.HandleFunc("GET /x", s.handle) }
"""
JAVA = """import org.springframework.web.bind.annotation.*;
@RestController class Fines {
    private final List<Fine> fines = new ArrayList<>();
    private final Map<Long, Fine> byId = new HashMap<>();
    @GetMapping("/x") void handle() { %s }
}
"""
CSHARP = """var app = WebApplication.Create(args);
var fines = new List<Fine>();
app.MapGet("/x", () => { %s });
"""
TYPED_APPS = {"main.go": GO, "Fines.java": JAVA, "Program.cs": CSHARP}


@pytest.mark.parametrize(
    ("file", "code", "effects"),
    [
        ("main.go", "for _, fine := range s.db.Fines { fine.Pence = 0 }", ["fine.Pence="]),
        ("main.go", "fine, ok := s.db.ByID[1]; fine.Pence--", ["fine.Pence="]),
        ("main.go", 'shown := *s.db.ByID[1]; shown.Secret = ""', []),
        ("main.go", 'var total Fine; total.Pence = 1; w.Header().Set("Vary", "*")', []),
        ("Fines.java", "for (Fine fine : fines) fine.setPence(0);", ["fine.setPence"]),
        ("Fines.java", "this.byId.clear();", ["byId.clear"]),
        ("Fines.java", 'var shown = new HashMap<>(); shown.put("fines", fines); new Fine().setPence(1);', []),
        ("Program.cs", "fines.Clear();", ["fines.Clear"]),
        ("Program.cs", "foreach (var fine in fines) fine.Paid = true;", ["fine.Paid="]),
        ("Program.cs", "var shown = new List<Fine>(); shown.Add(fines[0]);", []),
    ],
)
def test_typed_languages(tmp_path, file, code, effects):
    assert endpoint(scan_files(tmp_path, {file: TYPED_APPS[file] % code}), "GET /x").effects == effects


@pytest.mark.parametrize(
    ("code", "storing"),
    [
        ("db.notes.push({ id: db.nextId++ })", "adds"),
        ("db.byId[req.body.id] = req.body", "adds"),
        ("const note = new Note(req.body); note.slug = 'a'; note.save()", "adds"),
        ("let user = Users.findOne(); user = new User(); user.hash = 'a'; user.save()", "adds"),
        ("const note = db.notes.find((one) => one.id); note.replyCount++; insert('replies')", "adds"),
        ("noteService.create(req.body)", "unknown"),
        ("const errors = []; errors.push('a'); place(req.body)", "unknown"),
        ("const note = db.notes.find((one) => one.id); note.balance -= 1; drafts.push({})", "alters"),
        ("const slot = Slot.findByPk(1) || fail(); slot.taken = true; slot.save()", "alters"),
        ("prisma.product.update({}); prisma.order.create({})", "alters"),
        ("db.term = req.body.term", "alters"),
        ("db.byId[req.body.id] += 1", "alters"),
        ("pool.query('UPDATE slots SET taken = 1'); insert('bookings')", "alters"),
        ("pool.query('UPDATE notes SET views = views + 1'); insert('replies')", "adds"),
    ],
)
def test_what_a_post_does_to_the_data(tmp_path, code, storing):
    files = {"app.js": EXPRESS.replace("app.get", "app.post") % code, "store.js": STORE_JS}
    assert endpoint(scan_files(tmp_path, files), "POST /x/{id}").storing == storing


GO_LIBRARY = """package main
import "net/http"
type Book struct { ID, Copies int; Secret string }
type Store struct { books map[int]*Book; loans []int; credit map[int]int; nextID int }
type Lender interface { Lend(id int) }
type Server struct { store *Store; lender Lender }
func (b *Book) take() { b.Copies-- }
func restock(b *Book) { b.Copies += 1 }
func (s *Store) book(id int) (*Book, bool) { b, ok := s.books[id]; return b, ok }
func (s *Store) Lend(id int) { s.books[id].Copies--; s.loans = append(s.loans, id) }
func (s *Store) Charge(id int) { s.credit[id] -= 1 }
func (s *Store) Shelve(b *Book) { s.nextID++; b.ID = s.nextID; s.books[b.ID] = b }
func (s *Store) Queue(id int) { s.loans = append(s.loans, id) }
func (s *Server) lend(id int) { s.store.Lend(id) }
func (s *Server) handle(w http.ResponseWriter, r *http.Request) { %s }
func (s *Server) Routes(mux *http.ServeMux) { mux.HandleFunc("POST /x", s.handle) }
"""


@pytest.mark.parametrize(
    ("code", "alters"),
    [
        ("s.store.Lend(1)", True),
        ("s.lend(1)", True),
        ("s.lender.Lend(1)", True),
        ("s.store.Charge(1)", True),
        ("b := s.store.books[1]; b.take()", True),
        ("b, ok := s.store.book(1); restock(b)", True),
        ("b, ok := s.store.book(1); b.Copies--", True),
        ("b, err := repo.GetBook(1); b.Copies--", True),
        ("var b Book; db.First(&b, 1); b.take()", True),
        ('db.Model(&Book{}).Update("copies", 0)', True),
        ('db.Exec("UPDATE books SET copies = copies - 1")', True),
        ("s.store.Shelve(&Book{})", False),
        ("s.store.Queue(1)", False),
        ("b := &Book{}; restock(b); b.take()", False),
        ('b, err := repo.GetBook(1); b.Secret = ""', False),
    ],
)
def test_a_go_post_may_alter_through_a_helper(tmp_path, code, alters):
    found = endpoint(scan_files(tmp_path, {"main.go": GO_LIBRARY % code}), "POST /x")

    assert (found.storing == "alters") == alters


@pytest.mark.parametrize(("function", "effects"), [("inbox", ["db.commit"]), ("outbox", [])])
def test_a_get_has_the_writes_of_the_function_that_it_calls(tmp_path, function, effects):
    crud = "def inbox(db):\n    db.commit()\n\ndef outbox(db):\n    return db.query()\n"
    main = f"import crud, fastapi\napp = fastapi.FastAPI()\n@app.get('/x')\ndef x(db): return crud.{function}(db)"

    assert endpoint(scan_files(tmp_path, {"crud.py": crud, "main.py": main}), "GET /x").effects == effects


@pytest.mark.parametrize(
    ("call", "effects"),
    [
        ("lib.Summary.create()", []),
        ("lib.Note.createFor()", ["Note.createFor"]),
        ("lib.caller(req)", []),
        ("lib.sendMail()", ["lib.sendMail"]),
    ],
)
def test_a_factory_or_a_helpers_sign_out_is_no_effect(tmp_path, call, effects):
    library = """
    export class Summary { static create() { return new Summary(); } }
    export class Note { static createFor() { return db.insert(); } }
    export function caller(req) { if (req.stale) req.logout(); }
    export function sendMail() {}
    """
    app = f"import * as lib from './lib';\nrequire('express')().get('/x', (req, res) => res.json({call}));"

    assert endpoint(scan_files(tmp_path, {"lib.js": library, "app.js": app}), "GET /x").effects == effects


@pytest.mark.parametrize(
    ("call", "effects", "storing"),
    [("voucher.redeem()", ["voucher.redeem"], "alters"), ("limiter.consume(1)", [], "unknown")],
)
def test_a_model_may_change_itself(tmp_path, call, effects, storing):
    found = scan_files(tmp_path, {"app.js": f"require('express')().post('/x', () => {call});"})

    assert [(one.effects, one.storing) for one in found.endpoints] == [(effects, storing)]
