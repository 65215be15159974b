"""What scripts/check-package runs in an environment with only the required dependencies."""

import sys
from importlib.util import find_spec
from pathlib import Path

import graphreplay as gr

assert Path(gr.__file__).is_relative_to(sys.prefix), f"{gr.__file__} is not the installed copy"
assert not find_spec("pandas"), "pandas is not meant to be required"
for name in gr.__all__:
    getattr(gr, name)

accounts = {"id": [1, 2, 3, 4], "name": ["Ada", "Bo", "Cy", "Di"]}
payments = {"src": [1, 2, 3, 1], "dst": [2, 3, 4, 3]}
g = gr.Graph.from_frames(accounts, payments, device="cpu")
query = "MATCH (a {id: $id})-[*1..2]->(b) RETURN DISTINCT toUpper(b.name) AS name ORDER BY name"
assert g.query(query, {"id": 1}, strict=True).rows() == [("BO",), ("CY",), ("DI",)]
assert g.query(query, {"id": 3}).to_arrow().to_pydict() == {"name": ["DI"]}
