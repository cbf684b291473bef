"""Checks offline that conversation files are valid in the given format."""

import argparse
import sys
from pathlib import Path

from .document import Problem, load
from .formats import FORMATS, problems


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m validate", description=__doc__)
    parser.add_argument("format", choices=FORMATS)
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path)
    args = parser.parse_args(argv)
    failed = 0
    for path in args.files:
        try:
            document = load(path)
        except (OSError, ValueError) as error:
            found = [Problem("unreadable", str(error))]
        else:
            found = problems(args.format, document)
        for problem in found:
            print(f"{path}: {problem.check}: {problem.detail}")
        failed += bool(found)
    print(f"{len(args.files) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
