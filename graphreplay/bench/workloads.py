"""What is measured. The built-in workloads are the files in `queries/`; users' are JSON Lines."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, TypeVar

T = TypeVar("T")
Params = dict[str, Any]
Targets = Mapping[str, Mapping[str, Any]]
"""For each engine, bounds on `us`, `ratio`, `bytes_per_edge` and `speedup`. A speed-up may be
`over` one baseline, and a target that `needs` a module is not judged without it."""

SOCIAL, PAYMENTS, FOLLOWERS = "social", "payments", "followers"
"""The names of the suites' graphs, which `--scale` sizes."""

_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*["]""", re.DOTALL)


def data_file(name: str) -> str:
    return (files(__package__) / "queries" / name).read_text(encoding="utf-8")


_DEFINITIONS = tomllib.loads(data_file("workloads.toml"))
GRAPHS: Mapping[str, Mapping[str, Any]] = _DEFINITIONS["graphs"]
SUITES: Mapping[str, Mapping[str, Any]] = _DEFINITIONS["suites"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    """One row of the results: a question about a graph, and the engines that are asked it."""

    name: str
    group: str = "queries"
    """The table that it is shown in."""
    graph: str = SOCIAL

    # The question
    call: Literal["query", "query-arrow", "many", "many-arrow", "run_all", "gfql"] = "query"
    """The method that is timed. `query-arrow` fetches an Arrow table in the place of rows, and
    `many-arrow` gets one in the place of a list of dicts. `gfql` is PyGraphistry's, which gets the
    chain if there is one, and otherwise the Cypher."""
    cypher: str = ""
    tasks: Sequence[str] = ()
    """The texts that the tasks of `run_all` take in turn."""
    dialects: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For some peers, other texts with the same answer."""
    arrays: Mapping[str, Any] = field(default_factory=dict)
    """The `method` of the array baseline or of igraph that answers it, and its arguments."""
    chain: Mapping[str, Any] = field(default_factory=dict)
    """A GFQL chain: each step's `hops`, a `score_below` for its start, and `gfql`'s `options`."""

    # Its parameters
    parameters: Literal["derived", "examples", "start-nodes", "node-pairs", "seeds"] = "derived"
    """Where they come from. Derived ones are modelled on the examples."""
    examples: Sequence[Params] = ({},)
    sets: int = 1
    batch: int = 0
    """If not 0, a parameter set is a list of this many dicts."""
    warm_up_sets: int = 0
    """If not 0, the last so many sets warm up, and then each set is timed once."""
    spare_sets: int = 0
    """Likewise, but these are further sets, which are not timed."""

    # Its answer
    columns: Sequence[str] = ()
    ordered: bool = False
    sorted_by: Sequence[str] = ()
    """If given, rows that tie on these columns may come in any order."""
    unordered_lists: Sequence[str] = ()

    # Who is asked
    engines: Sequence[str] = ("gpu", "cpu")
    baselines: Sequence[str] = ()
    """A speed-up is over the fastest of these."""
    reference: str | None = None
    """The engine whose answers are right. Without one, the majority's are."""
    slow: bool = False
    """Whether `--all` leaves it out."""
    slow_engines: Sequence[str] = ()
    """Those that `--all` leaves out, unless `--peer` names them."""

    # Its figure
    figure: Literal["warm", "first", "load"] = "warm"
    calls: int = 1024
    timeout: float | None = None
    """In place of the run's."""
    control: Params = field(default_factory=dict)
    """Each set is also timed with these values, and the figure is compared with that time."""
    per: int = 0
    """If not 0, the figure is the difference from the control, divided by this."""
    relative_to: str | None = None
    """Another workload, whose time is the control."""
    targets: Targets = field(default_factory=dict)

    @property
    def code(self) -> str:
        """The text without its comments, strings and backticks."""
        return _NOT_CODE.sub(" ", self.cypher).replace("`", "")


def built_in(quick: bool = False) -> list[Workload]:
    """Those that are in no suite."""
    workloads = []
    for name, record in _DEFINITIONS["workloads"].items():
        query = _DEFINITIONS["queries"].get(record.get("query"), {})
        fields = _DEFINITIONS["groups"][record["group"]] | query | record
        changes = fields.pop("quick", {})
        fields.pop("query", None)
        workloads.append(Workload(name=name, **fields | (changes if quick else {})))
    return workloads


def of_suites(names: Iterable[str]) -> list[Workload]:
    """The queries of these suites, in the order of `SUITES`. Their rows have a total order."""
    chosen = set(names)
    return [
        Workload(
            name=f"{suite}-{name}",
            group=suite,
            cypher=record["cypher"].strip(),
            dialects={k: [t.strip() for t in v] for k, v in record.get("dialects", {}).items()},
            ordered=True,
            **{key: record[key] for key in record.keys() - {"question", "cypher", "dialects"}},
            **_DEFINITIONS["groups"][suite],
        )
        for suite in SUITES
        if suite in chosen
        for name, record in tomllib.loads(data_file(f"{suite}.toml")).items()
    ]


def from_file(path: Path) -> list[Workload]:
    """The queries of a JSON Lines file. A fault in it is a ValueError that names the line."""
    workloads: dict[str, Workload] = {}
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    workload = _from_record(json.loads(line))
                    if workloads.setdefault(workload.name, workload) is not workload:
                        raise ValueError(f"an earlier one is called {workload.name!r} too")
            except ValueError as error:
                raise ValueError(f"line {number} is not a query: {error}") from None
    if not workloads:
        raise ValueError("the file holds no queries")
    return list(workloads.values())


def select(workloads: Sequence[Workload], names: Sequence[str]) -> list[Workload]:
    """Those with any of these names, or words in their names, and their controls; else all."""
    chosen: set[str | None] = set()
    for name in names:
        found = [w for w in workloads if name in (w.name, *re.split("[-_]", w.name))]
        if not found:
            close = get_close_matches(name, [workload.name for workload in workloads], n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise ValueError(f"no workload is called {name!r}.{hint}")
        chosen.update(name for w in found for name in (w.name, w.relative_to))
    return [workload for workload in workloads if not names or workload.name in chosen]


def _from_record(record: Any) -> Workload:
    cases = _field(record, "cases", list, [])
    examples = [_field(case, "params", dict, {}) for case in cases]
    # A case that expects no rows is there for its odd values, such as LIMIT 0.
    ordinary = [one for one, case in zip(examples, cases, strict=True) if case.get("rows") != []]
    sorted_by = _field(record, "sorted_by", list, [])
    unordered_lists = _field(record, "unordered_lists", list, [])
    return Workload(
        name=_field(record, "name", str),
        cypher=_field(record, "cypher", str),
        examples=ordinary or examples or [{}],
        sets=3,
        calls=150,
        columns=_field(record, "columns", list, None if sorted_by or unordered_lists else []),
        ordered=_field(record, "ordered", bool, False),
        sorted_by=sorted_by,
        unordered_lists=unordered_lists,
        baselines=["cpu"],
    )


def _field(record: Any, name: str, type_: type[T], default: T | None = None) -> T:
    if not isinstance(record, dict):
        raise ValueError(f"expected an object with the field {name!r}")
    value = record.get(name, default)
    if not isinstance(value, type_):
        raise ValueError(f"the field {name!r} must be a {type_.__name__}")
    return value
