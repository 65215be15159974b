"""Under a deadline, a match gives the answer that Python's `re` gives."""

import itertools
import re
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from support.regex_versions import needs_backreferences

from graphreplay.common.deadline import remaining, within
from graphreplay.functions import automata, timed_regex

pytestmark = pytest.mark.filterwarnings("ignore:Possible nested set")

# The two libraries disagree on the class or the case of these.
ODD = (
    "\x1c\x85\xb2\xbd\xb5\xdf\u0130\u0131\u017f\u01c5\u0301\u03c2\u1e9e\u200d\u212a"
    "\U00010400\U00011f04"
)
TEXTS = ["", *ODD, *"aAiIkKsS_1 \n", "a\n", "\na", "a b", "a\u0301", "ss", "a]", "a{e<=1}"]
WORDS = ["".join(letters) for size in range(6) for letters in itertools.product("ab", repeat=size)]


def assert_same(source, texts):
    pattern = re.compile(source)
    for method, text in itertools.product(("search", "match", "fullmatch"), texts):
        found = within(600, timed_regex.matches, pattern, method, text)
        assert found == bool(getattr(pattern, method)(text)), (source, method, text)


@pytest.mark.filterwarnings("error:A regular expression runs")
@pytest.mark.parametrize("flags", ["", "(?i)", "(?ai)", "(?ms)"])
def test_classes_case_and_anchors(flags):
    classes = r". \w \W \d \s \S [^\W\d] [a-z] [^k-s] [^i] [^\s\S] [[:alpha:]] a{e<=1} (?a:\b)"
    anchors = r"\b \B a\b ^a a$ \Aa a\Z (?!) (?-i:k) (?i:s)"
    for source in [*classes.split(), *anchors.split(), *"iks", *ODD]:
        assert_same(flags + source, TEXTS)


@needs_backreferences
@pytest.mark.filterwarnings("error:A regular expression runs")
@pytest.mark.parametrize(
    "source",
    [r"(?:a+){2}+", r"(?<=(.){2})\1", r"(?i)(a)\1", r"(a*)*\1b", r"(.*)*a\1$", r"(?P<g2>a)(b)\2"],
)
def test_repeats_and_backreferences(source):
    assert_same(source, [*WORDS, "aA"])


PATTERNS = st.recursive(
    st.sampled_from([*"ab.^$", "", "[^a]", r"\b", r"\1", "(a|ab)", "(.?)"]),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(["*", "+?", "?", "{2}", "{1,2}"])),
        st.builds("({}{})".format, st.sampled_from(["?=", "?!", "?<=", "?<!", "?>"]), inner),
    ),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore:A regular expression runs")
@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(PATTERNS, PATTERNS)
def test_random_patterns(first, second):
    try:
        re.compile(source := f"({first}){second}")
    except re.error:
        assume(False)
    assert_same(source, WORDS)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"(?i)(s)\1", "s\u017f"),
        (r"[ab](((?(1)[^a]|a)|(?<!$))){0,2}a", "abaa"),
        (r"(?:((a|ab)|[ab])){1,2}+\2", "bbab"),
        (r"(?:^()|a)*\1$", "a"),
        (r"(((a{1000}){1000}){1000}){1000}\b", "a"),
        (r"\w{90000}", "\U00010400"),
    ],
)
def test_a_pattern_with_no_translation_warns_and_gives_the_same_answer(source, text):
    with pytest.warns(UserWarning, match="timeout= cannot stop it"):
        assert_same(source, [text])


def test_a_match_is_retried_if_other_threads_used_up_its_processor_time(monkeypatch):
    timeouts = []

    def match(text, timeout):
        timeouts.append(timeout)
        if len(timeouts) < 3:
            raise TimeoutError
        return True

    monkeypatch.setattr(timed_regex, "_translated", lambda *_: SimpleNamespace(match=match))
    assert within(600, timed_regex.matches, re.compile("a"), "match", "a")
    assert 600 >= timeouts[0] >= timeouts[1] >= timeouts[2]


def test_translating_is_off_the_clock(monkeypatch):
    left, accepted = [], automata.accepted
    monkeypatch.setattr(automata, "accepted", lambda *a: left.append(remaining()) or accepted(*a))
    assert within(600, timed_regex.matches, re.compile(r"(?=caf)\w+"), "match", "caf\xe9")
    assert left == [None]


def test_a_vast_timeout_does_not_overflow():
    assert within(1e300, timed_regex.matches, re.compile(r"(a+)+\1b"), "match", "a" * 60 + "b")
