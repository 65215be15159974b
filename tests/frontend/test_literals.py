"""The scan for literals agrees with the lexer."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lark import UnexpectedCharacters

from graphreplay.frontend.cypher.literals import literals_of
from graphreplay.frontend.cypher.parser import load_parser

PIECES = [*"0019..e'\"`\\/*$[],-+ \nax_é٣", "//", "/*", "*/", "0x", "1.5", "'a'", "[1,2]"]


@settings(max_examples=3000, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_it_finds_the_literals_that_the_lexer_does(text):
    try:
        tokens = list(load_parser().lex(text))
    except UnexpectedCharacters:
        return
    if literals := literals_of(text):
        places = set(literals.places())
        lists = {(start, end) for start, end in places if text[start] == "["}
        assert places - lists == {
            (token.start_pos, token.end_pos)
            for token in tokens
            if token.type in ("INTEGER", "FLOAT", "STRING")
            and not token.startswith("0x")
            and not any(start < token.start_pos < end for start, end in lists)
        }


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("MATCH (n1)-[*1..3]->(`2`) /* 4 */ RETURN $5, -6.5e1 // 7", [1, 3, 65.0]),
        (r"""RETURN 'a\'1', "\u0041", x[0]""", ["a'1", "A", 0]),
        ("RETURN [1, -2], ['a', 'b,'], [1, 2.5]", [[1, -2], ["a", "b,"], 1, 2.5]),
    ],
)
def test_values(text, values):
    assert literals_of(text).values == values


@pytest.mark.parametrize("wrong", ["007", "1x", str(2**63), "1e999", r"'\ud800'", "'a", "/* a"])
def test_what_may_be_wrong_is_left_to_the_parser(wrong):
    assert literals_of(f"RETURN 1, {wrong}") is None
