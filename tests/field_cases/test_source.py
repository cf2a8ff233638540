"""Source code that has tripped similar tools."""

from tests.support.cli import run_cli
from tests.support.projects import write_files


def scanned(project, files):
    endpoints = run_cli("scan", write_files(project, files), "--json").json["endpoints"]
    return sorted(f"{one['method']} {one['path']}" for one in endpoints)


def test_paths_built_from_constants(tmp_path):
    source = """
const router = require('express').Router();
const ROOT = '/v3';
router.get(`${ROOT}/lockers`, h);
router.post(ROOT + '/lockers', h);
router.all(ROOT + '/echo', h);
module.exports = router;
"""
    assert scanned(tmp_path, {"lockers.js": source}) == ["ANY /v3/echo", "GET /v3/lockers", "POST /v3/lockers"]


def test_a_spring_annotation_over_several_lines(tmp_path):
    source = """
@RestController
@RequestMapping("/depots")
public class DepotController {
    @GetMapping(
        produces = "application/json",
        value = "/{code}/stock"
    )
    public Stock stock(@PathVariable String code) { return null; }

    @PostMapping
    public Depot create(@RequestBody Depot depot) { return depot; }
}
"""
    assert scanned(tmp_path, {"DepotController.java": source}) == ["GET /depots/{code}/stock", "POST /depots"]
