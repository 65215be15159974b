"""`python -m graphreplay` is the `graphreplay` command."""

from graphreplay.cli import app

app(prog_name="graphreplay")
