"""A first look: an analyst's questions, asked again and again of a generated payments graph."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from itertools import product
from statistics import median
from string import ascii_uppercase
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from rich.console import Console

from graphreplay import Edges, Graph, Nodes
from graphreplay.bench import hardware
from graphreplay.common.text import duration

_INITIALS = tuple(f"{letter}." for letter in ascii_uppercase)
_LAST_NAMES = ("Berg", "Costa", "Diaz", "Ito", "Khan", "Moreau", "Novak", "Okafor", "Park", "Weiss")
_COUNTRIES = ("BR", "DE", "FR", "GB", "IN", "JP", "NG", "US")
_YEAR = 2025
_RING_AMOUNT = 9_000
"""Planted rings move sums between this and 10,000, as if to stay under a reporting limit."""
_SHOWN = 2


@dataclass(frozen=True, slots=True, eq=False)
class Payments:
    accounts: pa.Table
    payments: pa.Table
    rings: NDArray[np.int64]
    """A row of three accounts for each planted ring, in the order in which they pay."""

    def load(self, device: str) -> Graph:
        accounts = Nodes(self.accounts, labels=["Account"], key="id")
        payments = Edges(self.payments, type="PAID", source="payer", target="payee")
        return Graph([accounts], [payments], device=device)


@dataclass(frozen=True, slots=True)
class Question:
    title: str
    lines: tuple[str, ...]
    row_format: str
    params: list[dict[str, Any]]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def generate(
    accounts: int = 50_000, payments: int = 300_000, rings: int = 200, seed: int = 7
) -> Payments:
    """Mostly small payments, of which a few accounts receive many, and rings of large ones."""
    rng = np.random.default_rng(seed)
    names = pa.array(map(" ".join, product(_INITIALS, _LAST_NAMES)))
    risk = rng.beta(1, 5, accounts).round(2)
    nodes = {
        "id": np.arange(accounts),
        "name": names.take(rng.integers(0, len(names), accounts)),
        "country": pa.array(_COUNTRIES).take(rng.integers(0, len(_COUNTRIES), accounts)),
        "risk": risk,
        "flagged": risk >= 0.7,
    }

    members = rng.choice(accounts, (rings, 3), replace=False)
    ordinary = payments - members.size
    payers = rng.integers(0, accounts, ordinary)
    payees = rng.permutation(accounts)[(accounts * rng.random(ordinary) ** 2).astype(int)]
    payees = np.where(payees == payers, (payees + 1) % accounts, payees)
    amounts = rng.lognormal(4.5, 1.2, ordinary), rng.uniform(_RING_AMOUNT, 10_000, members.size)
    seconds = rng.integers(0, 365 * 86_400, payments).astype("timedelta64[s]")
    edges = {
        "payer": np.concatenate([payers, members.ravel()]),
        "payee": np.concatenate([payees, np.roll(members, -1, axis=1).ravel()]),
        "amount": np.concatenate(amounts).round(2),
        "at": np.datetime64(datetime(_YEAR, 1, 1), "s") + seconds,
    }
    return Payments(pa.table(nodes), pa.table(edges), members)


def questions(data: Payments) -> list[Question]:
    """Each is asked about one member of every ring."""
    suspects = list(enumerate(data.rings[:, 0].tolist()))
    return [
        Question(
            "Whom did this account pay the most?",
            (
                "MATCH (:Account {id: $id})-[p:PAID]->(b) WHERE p.at >= $since",
                "RETURN b.name, b.country, sum(p.amount) AS paid ORDER BY paid DESC LIMIT 2",
            ),
            "{} ({}) {:,.0f}",
            [{"id": key, "since": datetime(_YEAR, 1 + n % 3, 1)} for n, key in suspects],
        ),
        Question(
            "Do its large payments come back in a ring?",
            (
                "MATCH (a:Account {id: $id})-[p:PAID]->(b)-[q:PAID]->(c)-[r:PAID]->(a)",
                "WHERE p.amount >= $min AND q.amount >= $min AND r.amount >= $min",
                "RETURN a.name, b.name, c.name",
            ),
            "{0} -> {1} -> {2} -> {0}",
            [{"id": key, "min": _RING_AMOUNT - 1_000 * (n % 5)} for n, key in suspects],
        ),
        Question(
            "How far could its money have spread?",
            (
                "MATCH (:Account {id: $id})-[:PAID*1..$hops]->(b)",
                "WITH DISTINCT b RETURN count(*), max(b.risk)",
            ),
            "{:,} accounts, highest risk {}",
            [{"id": key, "hops": 2 + n % 3} for n, key in suspects],
        ),
        Question(
            "Which flagged account is nearest?",
            (
                "MATCH p = shortestPath((:Account {id: $id})-[:PAID*..4]->(b {flagged: true}))",
                "RETURN b.name, b.country, length(p) AS hops ORDER BY hops, b.name LIMIT 1",
            ),
            "{} ({}) at distance {}",
            [{"id": key} for _, key in suspects],
        ),
    ]


def run_demo(device: str, console: Console) -> None:
    data = generate()
    graph = data.load(device)
    sizes = f"{len(data.accounts):,} accounts and {len(data.payments):,} payments"
    console.print(f"{sizes} on [bold]{graph.device}[/] ({hardware.describe(graph.device)})")
    console.print("Cold: compiled, or read from disk. Warm: median replay with new parameters.")
    for question in questions(data):
        _ask(graph, question, console)


def _ask(graph: Graph, question: Question, console: Console) -> None:
    text, answers, times = question.text, [], []
    for params in question.params:
        started = perf_counter()
        answers.append(graph.query(text, params).rows())
        times.append(perf_counter() - started)

    cold, *warm = times
    speed = f"cold {duration(cold, 3)}, [green]warm {duration(median(warm), 3)}[/]"
    console.print(f"\n[bold]{question.title}[/]  {speed}")
    for line in question.lines:
        console.print(f"  {line}", style="cyan", markup=False)
    for params, rows in zip(question.params[:_SHOWN], answers, strict=False):
        given = " ".join(f"{name}={_brief(value)}" for name, value in params.items())
        found = ", ".join(question.row_format.format(*row) for row in rows) or "none"
        console.print(f"  {given}: {found}", markup=False)


def _brief(value: object) -> object:
    return value.date() if isinstance(value, datetime) else value
