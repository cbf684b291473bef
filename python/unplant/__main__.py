"""The `unplant` command. It runs in the extension module, so that the wheel holds the models once."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # Python's handler would wait for the program to return. If the parent ignores Ctrl-C, there is none.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # As Rust's start-up does, so that no file that the program opens becomes its stdin, stdout or stderr.
    for descriptor in range(3):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, os.O_RDWR)
    return _native.main(["unplant", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
