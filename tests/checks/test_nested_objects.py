"""Handlers that check the project in the path, and not whether the inner object lies in it."""

import itertools

import pytest

from tests.checks.harness import FORBIDDEN, MISSING, Api, body, summary

NAME = body("name", name={"type": "string"})
NOTE = body("text", "label", text={"type": "string"}, label={"type": "integer"})


class Projects:
    """Everyone is in project 10. Only the administrator starts projects and adds sheets and labels."""

    def __init__(self, api, is_sound):
        self.is_sound, self.ids = is_sound, itertools.count(100)
        self.members = {10: {1, 2, 3}}
        self.rows = {"sheets": {20: self.row(20, 10)}, "labels": {30: self.row(30, 10)}, "notes": {}}
        api.route("GET /projects", lambda user, request: [{"id": n} for n in self.members if user in self.members[n]])
        api.route("POST /projects", self.start, body=NAME)
        api.route("GET /projects/{id}", self.guarded(lambda user, request, project: {"id": project}))
        for kind in ("sheets", "labels"):
            self.route(api, kind)
        api.route("GET /projects/{id}/sheets/{sheet_id}/notes", self.guarded(self.notes))
        api.route("POST /projects/{id}/sheets/{sheet_id}/notes", self.guarded(self.add_note), body=NOTE)
        api.route("GET /projects/{id}/sheets/{sheet_id}/notes/{note_id}", self.guarded(self.note))
        api.route("DELETE /projects/{id}/sheets/{sheet_id}/notes/{note_id}", self.guarded(self.remove_note))

    def route(self, api, kind):
        def listing(user, request, project):
            return [row for row in self.rows[kind].values() if row["project"] == project]

        def add(user, request, project):
            row = self.row(next(self.ids), project, request.json.get("name"))
            return (201, self.rows[kind].setdefault(row["id"], row)) if user == 1 else FORBIDDEN

        def read(user, request, project, key):
            return self.find(kind, project, key) or MISSING

        api.route(f"GET /projects/{{id}}/{kind}", self.guarded(listing))
        api.route(f"POST /projects/{{id}}/{kind}", self.guarded(add), body=NAME)
        api.route(f"GET /projects/{{id}}/{kind}/{{{kind[:-1]}_id}}", self.guarded(read))

    def guarded(self, action):
        def handle(user, request, project, *keys):
            return action(user, request, project, *keys) if user in self.members.get(project, ()) else FORBIDDEN

        return handle

    def row(self, key, project, name="Kept from before"):
        return {"id": key, "project": project, "name": f"{name} {key}"}

    def find(self, kind, project, key):
        row = self.rows[kind].get(key)
        return row if row and (row["project"] == project or not self.is_sound) else None

    def start(self, user, request):
        if user != 1:
            return FORBIDDEN
        self.members[key := next(self.ids)] = {1}
        return 201, {"id": key, "name": request.json.get("name")}

    def notes(self, user, request, project, sheet):
        found = [row for row in self.rows["notes"].values() if row["sheet"] == sheet]
        return found if self.find("sheets", project, sheet) else MISSING

    def note(self, user, request, project, sheet, key):
        is_there = self.find("sheets", project, sheet) and self.rows["notes"].get(key, {}).get("sheet") == sheet
        return self.rows["notes"][key] if is_there else MISSING

    def remove_note(self, user, request, project, sheet, key):
        return MISSING if self.note(user, request, project, sheet, key) is MISSING else self.rows["notes"].pop(key)

    def add_note(self, user, request, project, sheet):
        label = request.json.get("label")
        if not self.find("sheets", project, sheet) or not self.find(
            "labels", project, str(label).isdecimal() and label
        ):
            return MISSING
        row = {"id": next(self.ids), "sheet": sheet, "label": label, "text": request.json.get("text")}
        return 201, self.rows["notes"].setdefault(row["id"], row)


def access_findings(tmp_path, *, is_sound):
    api = Api(tmp_path, {1: "admin", 2: "approver", 3: "annotator"})
    Projects(api, is_sound)
    return [each for each in summary(api.audit(disposable=True)) if "object-access" in each]


@pytest.mark.parametrize(
    "endpoint", ["GET /projects/{id}/labels/{label_id}", "POST /projects/{id}/sheets/{sheet_id}/notes"]
)
def test_a_hidden_projects_object_is_tried_though_all_lesser_users_share_one_project(tmp_path, endpoint):
    assert f"confirmed object-access {endpoint}" in access_findings(tmp_path, is_sound=False)


def test_the_sound_twin_has_no_finding(tmp_path):
    assert access_findings(tmp_path, is_sound=True) == []
