"""The program of the child process in `backtracking.py`. It imports nothing of the package."""

import os
import pickle
import signal
import sys


def main(parent: int) -> None:
    def end_if_orphaned(*_: object) -> None:
        if os.getppid() != parent:
            sys.exit()

    # A parent that is killed cannot end a match, but `re` does run signal handlers.
    signal.signal(signal.SIGVTALRM, end_if_orphaned)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2, 0.2)
    sys.setrecursionlimit(10_000)  # for compiling nested groups
    os.write(sys.stdout.fileno(), b"+")  # it is ready
    while True:  # until the parent closes the pipe, which raises
        pattern, method, texts = pickle.load(sys.stdin.buffer)
        match = getattr(pattern, method)
        sys.stdout.buffer.write(bytes(match(text) is not None for text in texts))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]))
