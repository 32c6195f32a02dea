"""Runs one command and writes down what it used: meter.py RESULT_FILE PROGRAM [ARGUMENT...]

Linux counts the memory that a process had before `exec` towards its peak, so a command started
by a large process looks large. This one stays small: it imports next to nothing, and forks.
"""

import ctypes
import os
import signal
import sys
import time

NOT_STARTED = 127
_PR_SET_PDEATHSIG = 1


def main(result_file: str, *argv: str) -> None:
    started = time.monotonic()
    if not (child := os.fork()):
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvp(argv[0], argv)
        except OSError as error:
            print(f"cannot run {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(NOT_STARTED)
    _, status, used = os.wait4(child, 0)
    wall_seconds = time.monotonic() - started
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(result_file, "w", encoding="ascii") as file:
        code = os.waitstatus_to_exitcode(status)
        print(code, used.ru_utime + used.ru_stime, wall_seconds, peak_bytes, file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
