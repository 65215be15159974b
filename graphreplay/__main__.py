"""`python -m graphreplay` is the `graphreplay` command, and also runs scripts."""

import sys

from graphreplay.cli import app

_words = sys.argv[1:]
_commands = [one.name or one.callback.__name__ for one in app.registered_commands if one.callback]
if not _words or _words[0] in ("--help", *_commands):
    app(prog_name="graphreplay")
else:
    from graphreplay.integrations.pygraphistry.scripts import run_script

    run_script(_words)
