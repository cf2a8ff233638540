import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.searching import occurs

PATTERNS = [rb"ab|ba", rb"a\|b|\(a", rb"[|(]a|b[]|]", rb"a(?:a|b)b|[ab]\(|(?<=b)\]", rb"(a)\1|(b)\2", rb"(?i)AB|BA"]


@pytest.mark.parametrize("written", PATTERNS)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(text=st.text("ab|(]", max_size=6))
def test_searching_by_alternatives_finds_what_the_whole_pattern_does(written, text):
    pattern = re.compile(written)

    assert occurs(pattern, text.encode()) == bool(pattern.search(text.encode()))
