"""A forked child goes on, whatever another thread of its parent was doing."""

import subprocess
import sys

SCRIPT = """
import os, signal, threading
from graphreplay.common.caching import cached_property

inside, forked = threading.Event(), threading.Event()

class Answer:
    def __init__(self, wait):
        self.wait = wait

    @cached_property
    def rows(self):
        return self.wait() and [1]

threading.Thread(target=lambda: Answer(lambda: inside.set() or forked.wait()).rows).start()
inside.wait()
if not (child := os.fork()):
    signal.alarm(20)
    os._exit(Answer(lambda: True).rows != [1])
forked.set()
print(os.waitpid(child, 0)[1])
"""


def test_a_property_that_another_thread_was_computing_holds_no_lock():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout == "0\n"
