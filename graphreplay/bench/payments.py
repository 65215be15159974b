"""A seeded payments graph: accounts, and two years of payments between them in time order."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from graphreplay.bench.generators import codes, ranked, weighted
from graphreplay.bench.network import Ids, Network
from graphreplay.bench.workloads import PAYMENTS

_ACCOUNTS, _PAYMENTS = 300_000, 4_000_000
_START, _END = np.array(["2024-01-01", "2026-01-01"], "datetime64[us]").astype(np.int64)

# Each list of strings is in order of frequency.
_COUNTRIES = ["US", "GB", "DE", "FR", "IN", "BR", "JP", "CA", "ES", "IT", "NL", "MX", "AU", "PL"]
_SEGMENTS = ["personal", "sole trader", "company", "charity"]
_CHANNELS = ["card", "transfer", "direct debit", "wallet", "cheque"]
_CATEGORIES = ["groceries", "dining", "transport", "retail", "utilities", "rent", "travel", "tax"]

_REGULARS = 3
"""How many payees an account keeps returning to. They get half of its payments."""
_FLAGGED_SHARE = 0.005


def generate(scale: float = 1, seed: int = 1) -> Network:
    """Scale 1 has 300,000 accounts and 4 million payments. No account pays itself."""
    network, rng = Network(PAYMENTS), np.random.default_rng(seed)
    count, paid = round(_ACCOUNTS * scale), round(_PAYMENTS * scale)
    accounts = network.add_nodes(
        "Account",
        id=np.arange(count),
        holder=codes("Holder ", rng.permutation(count)),
        country=ranked(rng, _COUNTRIES, count),
        segment=ranked(rng, _SEGMENTS, count),
        device=codes("DEV-", rng.integers(0, count, count)),
        flagged=rng.random(count) < _FLAGGED_SHARE,
    )
    payers, payees = _ends(rng, count, paid)
    cents = np.ceil(rng.lognormal(np.log(4_000), 1.4, paid)).astype(np.int64)
    network.add_edges(
        "PAID",
        (accounts, payers),
        (accounts, payees),
        id=np.arange(paid),
        reference=codes("REF-", rng.permutation(paid)),
        amount=_money(cents),
        booked=pa.array(np.sort(rng.integers(_START, _END, paid)), pa.timestamp("us")),
        channel=ranked(rng, _CHANNELS, paid),
        category=ranked(rng, _CATEGORIES, paid),
    )
    return network


def _ends(rng: Generator, count: int, paid: int) -> tuple[Ids, Ids]:
    """Degrees are log-normal, and far more skewed for being paid than for paying."""
    payers = weighted(rng, rng.lognormal(0, 1, count), paid)
    popularity = rng.lognormal(0, 2, count)
    regulars = weighted(rng, popularity, count * _REGULARS)
    regular = regulars[payers * _REGULARS + rng.integers(0, _REGULARS, paid)]
    payees = np.where(rng.random(paid) < 0.5, regular, weighted(rng, popularity, paid))
    return payers, (payees + (payees == payers)) % count


def _money(cents: Ids) -> pa.Array:
    # Arrow casts an int64 only to 19 digits or more. The view moves the point.
    whole = pa.array(cents).cast(pa.decimal128(19, 0))
    return whole.view(pa.decimal128(14, 2))
