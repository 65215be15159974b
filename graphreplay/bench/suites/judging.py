"""Deciding which answers to a query are right, and so which times count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphreplay.bench.social.answers import difference
from graphreplay.bench.social.queries import Params
from graphreplay.bench.suites.attempts import Attempt
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.report import Outcome, QueryFigures, Verdict


def judge(
    query: SuiteQuery,
    sets: Sequence[Params],
    attempts: Mapping[str, Sequence[Attempt]],
    families: Mapping[str, str],
) -> QueryFigures:
    """The right answers are those that the most families give, and in a tie the first given.

    `attempts` and `families` are both by the name of the contender.
    """

    def disagreement(one: Attempt, other: Attempt) -> str | None:
        for params, given, expected in zip(sets, one.answers, other.answers, strict=False):
            if found := difference(query, params, given, expected):
                return f"{found}, for {params}" if params else found
        return None

    answered = [(families[name], a) for name, some in attempts.items() for a in some if a.answers]

    def backers(one: Attempt) -> list[str]:
        return sorted({family for family, other in answered if not disagreement(one, other)})

    right = max((one for _, one in answered), key=lambda one: len(backers(one)), default=None)

    def checked(one: Attempt) -> Outcome:
        if right and (found := disagreement(one, right)):
            return Outcome(Verdict.DIFFERENT, found, one.outcome.text, one.outcome.settings)
        return one.outcome

    return QueryFigures(
        name=query.name,
        suite=query.suite,
        params=list(sets),
        empty_answers=sum(answer.is_empty for answer in right.answers) if right else 0,
        agreed=backers(right) if right else [],
        outcomes={name: min(map(checked, some), key=_merit) for name, some in attempts.items()},
    )


def _merit(outcome: Outcome) -> tuple[int, float]:
    """The quickest right answer, or else the failure that says the most."""
    return list(Verdict).index(outcome.verdict), outcome.timing.median_us if outcome.timing else 0
