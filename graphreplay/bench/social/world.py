"""Places, organisations and tags, which are the same size at every scale.

In each table the first rows are the most popular.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from graphreplay.bench.generators import Ids
from graphreplay.bench.social import draws, words
from graphreplay.bench.social.draws import Groups
from graphreplay.bench.social.network import Network, NodeTable

_PLACES = {"Continent": 6, "Country": 110, "City": 1_350}
_ORGANISATIONS = {"Company": 1_600, "University": 6_400}
_TRADES = ["Freight", "Foods", "Metals", "Software", "Textiles", "Energy"]
_SCHOOLS = ["University", "College", "Institute", "Polytechnic", "Academy"]
_TAGS = 16_000
_TAG_CLASSES = 70


@dataclass(frozen=True, slots=True, eq=False)
class Local:
    """Nodes that each lie in a country."""

    table: NodeTable
    by_country: Groups


@dataclass(frozen=True, slots=True, eq=False)
class World:
    countries: NodeTable
    cities: Local
    companies: Local
    universities: Local
    tags: NodeTable

    def popular_tags(self, rng: Generator, count: int) -> Ids:
        return draws.zipf(rng, len(self.tags), count, 0.85)


def add_world(network: Network, rng: Generator) -> World:
    names = words.names(rng, sum(_PLACES.values()))
    continents, countries, cities = _add_named(network, rng, names, _PLACES, "Place")
    continent_of = rng.permutation(draws.covering(rng, len(continents), len(countries)))
    country_of = draws.covering(rng, len(countries), len(cities))
    _add_parents(network, "IS_PART_OF", countries, continents, continent_of)
    _add_parents(network, "IS_PART_OF", cities, countries, country_of)
    towns = Local(cities, Groups.by(country_of, len(countries)))
    companies, universities = _add_organisations(network, rng, countries, towns)
    return World(countries, towns, companies, universities, _add_tags(network, rng))


def _add_organisations(
    network: Network, rng: Generator, countries: NodeTable, cities: Local
) -> tuple[Local, Local]:
    endings = pa.concat_arrays(
        pa.array(choices).take(rng.integers(0, len(choices), count))
        for choices, count in zip((_TRADES, _SCHOOLS), _ORGANISATIONS.values(), strict=True)
    )
    names = words.joined(words.names(rng, len(endings)), "_", endings)
    companies, universities = _add_named(network, rng, names, _ORGANISATIONS, "Organisation")
    seats = draws.covering(rng, len(countries), len(companies))
    campuses = draws.covering(rng, len(countries), len(universities))
    _add_parents(network, "IS_LOCATED_IN", companies, countries, seats)
    towns = cities.by_country.pick(rng, campuses, skew=2)
    _add_parents(network, "IS_LOCATED_IN", universities, cities.table, towns)
    return (
        Local(companies, Groups.by(seats, len(countries))),
        Local(universities, Groups.by(campuses, len(countries))),
    )


def _add_tags(network: Network, rng: Generator) -> NodeTable:
    names = words.joined(words.common_names(rng, 2_000, _TAGS), "_", words.names(rng, _TAGS))
    [tags] = _add_named(network, rng, names, {"Tag": _TAGS})
    [classes] = _add_named(network, rng, words.names(rng, _TAG_CLASSES), {"TagClass": _TAG_CLASSES})
    _add_parents(network, "HAS_TYPE", tags, classes, len(classes) - 1 - draws.zipf(rng, 60, _TAGS))
    children = np.arange(1, len(classes))
    network.add_edges("IS_SUBCLASS_OF", (classes, children), (classes, rng.integers(0, children)))
    return tags


def _add_named(
    network: Network, rng: Generator, names: pa.Array, counts: dict[str, int], *shared: str
) -> list[NodeTable]:
    """A table for each label in `counts`. They have the `shared` labels too, so no id repeats."""
    ids, urls = draws.sparse_ids(rng, len(names)), words.joined("https://example.org/", names)
    tables, start = [], 0
    for label, count in counts.items():
        rows = slice(start, start := start + count)
        tables.append(
            network.add_nodes(label, *shared, id=ids[rows], name=names[rows], url=urls[rows])
        )
    return tables


def _add_parents(
    network: Network, type_: str, children: NodeTable, parents: NodeTable, rows: Ids
) -> None:
    network.add_edges(type_, (children, np.arange(len(children))), (parents, rows))
