"""Usage: peak.py FILE COMMAND... Runs the command and writes its peak resident bytes to the file.

A child's peak starts at its parent's size, so the benchmark, which holds the corpus, cannot read it directly.
"""

import os
import signal
import sys

if __name__ == "__main__":
    child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    _, status, usage = os.wait4(child, 0)
    with open(sys.argv[1], "w") as file:
        file.write(str(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)))
    sys.exit(os.waitstatus_to_exitcode(status))
