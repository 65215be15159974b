"""Which values no two rows of a plan can share."""

from __future__ import annotations

from graphreplay.common.types import Entity
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import Expr, Property, Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import Selector, VarLength
from graphreplay.plan.procedures import Rows


def has_at_most_one_row(plan: Plan) -> bool:
    return is_unique(plan, ())


def is_unique(plan: Plan, values: tuple[Expr | None, ...]) -> bool:
    """Whether no two rows of `plan` can agree on all of `values`."""
    known = {node_for_key(value) for value in values}
    while True:
        match plan:
            case ops.Start():
                return True
            case ops.Aggregate() | ops.Distinct():
                return known >= set(plan.keys)
            case ops.Project():
                pairs = zip(plan.values, plan.results, strict=True)
                known |= {node_for_key(value) for value, result in pairs if result in known}
            case ops.Filter() | ops.Sort() | ops.Limit():
                pass
            case ops.RunProcedure() | ops.ProcedureResult():
                pass
            case ops.AlgorithmResult() if plan.algorithm.rows is not Rows.ANY:
                pass
            case ops.Match() if _has_one_match(plan):
                pass
            case ops.NodeKeySeek() if len(plan.tables) <= 1:
                pass
            case ops.NodeKeySeek() | physical.Scan() if plan.node in known:
                pass
            case physical.VarLengthExpand() | physical.PathSearch() if (
                _selects_one(plan) and reads(plan.target) <= known
            ):
                pass
            case _:
                return False
        plan = plan.input


def _has_one_match(match: ops.Match) -> bool:
    found: set[Var] = set()
    for _ in match.by_key:  # one key may be a property of another node
        open_ = tree.binds(match) - found
        found |= {node for node, key in match.by_key if not reads(key) & open_}
    return found == set(match.nodes) and all(
        link.var_length and _selects_one(link.var_length) for link in match.links
    )


def _selects_one(search: VarLength | physical.VarLengthExpand | physical.PathSearch) -> bool:
    is_single = search.selector in (Selector.ENDS, Selector.SHORTEST)
    return is_single and not getattr(search, "wanted", None)


def node_for_key(value: Expr | None) -> Expr | None:
    """The node that `value` stands for if it is the key within one table, or else `value`."""
    match value:
        case Property(is_key=True, entity=Var(type=Entity(tables=[_])) as node):
            return node
    return value
