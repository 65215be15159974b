"""Deciding which answers to a query are right, and so which times count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphreplay.bench.social.answers import Answer, difference
from graphreplay.bench.social.queries import Params
from graphreplay.bench.suites.attempts import Attempt
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.report import Outcome, QueryFigures
from graphreplay.bench.verdicts import Verdict


def judge(
    query: SuiteQuery,
    sets: Sequence[Params],
    attempts: Mapping[str, Sequence[Attempt]],
    families: Mapping[str, str],
) -> QueryFigures:
    """`attempts` and `families` are both by the name of the contender."""
    # Each set has a vote of its own, because a slow engine answers only the first few.
    right: list[Answer] = []
    for number, params in enumerate(sets):
        votes = [
            (families[name], one.answers[number])
            for name, some in attempts.items()
            for one in some
            if number < len(one.answers)
        ]
        if votes:
            right.append(_most_given(query, params, votes))

    def checked(one: Attempt) -> Outcome:
        for params, given, expected in zip(sets, one.answers, right, strict=False):
            if found := difference(query, params, given, expected):
                detail = f"{found}, for {params}" if params else found
                return Outcome(Verdict.DIFFERENT, detail, one.outcome.text, one.outcome.settings)
        return one.outcome

    outcomes = {name: min(map(checked, some), key=_merit) for name, some in attempts.items()}
    return QueryFigures(
        name=query.name,
        suite=query.suite,
        params=list(sets),
        empty_answers=sum(answer.is_empty for answer in right),
        agreed=sorted({families[name] for name, outcome in outcomes.items() if outcome.timing}),
        outcomes=outcomes,
    )


def _most_given(query: SuiteQuery, params: Params, votes: Sequence[tuple[str, Answer]]) -> Answer:
    """The answer that the most families give, and in a tie the first."""

    def backers(answer: Answer) -> int:
        return len({who for who, other in votes if not difference(query, params, answer, other)})

    return max((answer for _, answer in votes), key=backers)


def _merit(outcome: Outcome) -> tuple[int, float]:
    """The quickest right answer, or else the failure that says the most."""
    return list(Verdict).index(outcome.verdict), outcome.timing.median_us if outcome.timing else 0
