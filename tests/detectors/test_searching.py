import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.searching import any_holds, occurs

TEXTS = st.lists(st.sampled_from([b"hono", b"ky", b"'", b"@", b"/", b"x"]), min_size=1, max_size=4).map(b"".join)
PATTERNS = [rb"ab|ba", rb"a\|b|\(a", rb"[|(]a|b[]|]", rb"a(?:a|b)b|[ab]\(|(?<=b)\]", rb"(a)\1|(b)\2", rb"(?i)AB|BA"]


@pytest.mark.parametrize("written", PATTERNS)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(text=st.text("ab|(]", max_size=6))
def test_searching_by_alternatives_finds_what_the_whole_pattern_does(written, text):
    pattern = re.compile(written)

    assert occurs(pattern, text.encode()) == bool(pattern.search(text.encode()))


@settings(derandomize=True, deadline=None)
@given(sources=st.lists(TEXTS, max_size=4), markers=st.lists(TEXTS, min_size=1, max_size=4))
def test_markers_are_found_as_if_each_were_looked_for(sources, markers):
    assert any_holds(sources, markers) == any(marker in source for source in sources for marker in markers)
