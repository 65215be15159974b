"""Whether an answer is one that the recorded query could have given."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from graphreplay.querylog.answers import AnswerTable
from graphreplay.querylog.digests import Digest, Fingerprinted, sampled, short
from graphreplay.querylog.inference import CHOICE, TIES
from graphreplay.querylog.probing import TieProbe
from graphreplay.querylog.rules import Order


class Grade(IntEnum):
    MATCHED = 0
    PARTIAL = 1
    """What could be checked is right, and the rest differs as the query allows."""
    SKIPPED = 2
    MISMATCHED = 3


class Verdict(NamedTuple):
    grade: Grade
    reason: str = ""


MATCHED = Verdict(Grade.MATCHED)


def mismatch(reason: str) -> Verdict:
    return Verdict(Grade.MISMATCHED, reason)


_OTHER_ROWS, _OTHER_ORDER = "the rows differ", "the rows are in another order"


def check(recorded: Digest, rows: AnswerTable, probe: TieProbe | None) -> Verdict:
    verdict = _check(recorded, rows, probe)
    if verdict.grade is not Grade.PARTIAL or not recorded.firm:
        return verdict
    firm = _check(recorded.firm, rows, probe)
    is_excused = firm.grade is Grade.MISMATCHED and (not probe or probe.had_choice())
    return verdict if is_excused else firm


def _check(recorded: Digest, rows: AnswerTable, probe: TieProbe | None) -> Verdict:
    rule = recorded.rule
    if recorded.count != len(rows) and not rule.any_rows:
        return mismatch(f"the number of rows is {len(rows):,}, and was {recorded.count:,}")
    if not (recorded.count and len(rows)):
        return MATCHED if recorded.count == len(rows) else Verdict(Grade.PARTIAL, rule.caveat)
    if tuple(rows.columns) != recorded.columns:
        return mismatch(f"the columns are {list(rows.columns)}, and were {list(recorded.columns)}")
    printed = Fingerprinted(rows, rule)
    differ = {
        name
        for name, checksum in printed.digest().sums.items()
        if not (name in recorded.sums and checksum.agrees(recorded.sums[name], printed.floats))
    }
    if not differ or (rule.caveat and "all" not in differ):
        return MATCHED
    if rule.any_rows or differ == {"all"}:
        return Verdict(Grade.PARTIAL, rule.caveat)
    if "keys" in differ or ("rows" in differ and not rule.cut):
        return mismatch(_OTHER_ROWS if "rows" in differ else _OTHER_ORDER)
    if not rule.cut and rule.order is not Order.HIDDEN:
        return mismatch(_OTHER_ORDER)
    if probe and not _is_explained(recorded, rows, differ, probe):
        return mismatch(_OTHER_ROWS if "rows" in differ else _OTHER_ORDER)
    return Verdict(Grade.PARTIAL, CHOICE if "rows" in differ else TIES)


def _is_explained(recorded: Digest, rows: AnswerTable, differ: set[str], probe: TieProbe) -> bool:
    """Whether ties, which only a wider answer can show, may account for the difference."""
    places, width = sampled(len(rows)), len(rows.columns)
    has_choice = has_ties = False
    sets, firsts, counts = np.unique(rows.sets, return_index=True, return_counts=True)
    for number, first, count in zip(sets.tolist(), firsts, counts, strict=True):
        wider = probe.widen(number)
        if wider is None or len(wider.rows) < wider.skip + count:
            return True
        printed = Fingerprinted(wider.rows, recorded.rule, width)
        ties = printed.ties(range(width, len(wider.rows.columns)))
        shown = slice(wider.skip, wider.skip + count)
        endless = None if wider.is_whole else ties[-1]
        mixed = _mixed_runs(ties, printed)
        outside = np.concatenate([ties[: shown.start], ties[shown.stop :]])
        has_choice |= endless in ties[shown] or bool(
            np.isin(ties[shown], np.intersect1d(mixed, outside)).any()
        )
        has_ties |= bool(np.isin(ties[shown], mixed).any())
        hashes = short(printed.settled)
        for place, sample in zip(places - first, recorded.samples, strict=False):
            if 0 <= place < count:
                run = ties[shown][place]
                if run != endless and sample not in hashes[ties == run]:
                    return False
    return has_choice or (has_ties and "rows" not in differ)


def _mixed_runs(ties: Any, printed: Fingerprinted) -> Any:
    """The runs of tied rows that are not all alike."""
    exact, inexact = printed.settled
    unlike = (exact[1:] != exact[:-1]) | (inexact[1:] != inexact[:-1])
    return np.unique(ties[1:][unlike & (ties[1:] == ties[:-1])])
