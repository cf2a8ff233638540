"""Each folder under fixtures/ is a tiny project, and its expected.txt is all that a scan must find."""

import pytest

from tests.detectors.harness import FIXTURES, lines, scan_fixture

NAMES = sorted(file.parent.relative_to(FIXTURES).as_posix() for file in FIXTURES.rglob("expected.txt"))


@pytest.mark.parametrize("name", NAMES)
def test_a_scan_finds_exactly_what_is_expected(name):
    expected = (FIXTURES / name / "expected.txt").read_text(encoding="utf-8").splitlines()

    assert lines(scan_fixture(name)) == sorted(line for line in expected if line and not line.startswith("#"))
