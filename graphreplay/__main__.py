"""`python -m graphreplay` is the `graphreplay` command, and also runs scripts."""

import sys

from graphreplay.cli import app
from graphreplay.integrations.pygraphistry.scripts import run_script

_words = sys.argv[1:]
_commands = [command.callback.__name__ for command in app.registered_commands if command.callback]
if not _words or _words[0] in ("--help", *_commands):
    app(prog_name="graphreplay")
else:
    run_script(_words)
