"""Shows that unplant leaves clean files alone, and removes an override from any text field."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from . import edits
from .document import load, save
from .formats import FORMATS, problems
from .plant import Variant, variants

# A data set repeats one shape, so its first conversations stand for the rest.
_MAX_CONVERSATIONS = 12
_EXIT_CRITICAL = 13
_TIMEOUT_SECONDS = 600


class Case(NamedTuple):
    format_name: str
    source: Path
    variant: Variant
    planted: Path
    # Real samples break some rules already, and unplant need not mend those.
    excused: frozenset[str]


def samples(folder: Path) -> list[Path]:
    """Those of the formats that have checks of their own. `kinds` takes any other."""
    return sorted(path for name in FORMATS for path in folder.glob(f"{name}/*") if path.suffix in (".json", ".jsonl"))


def _sanitize(binary: Path, out: Path, *args: str | Path) -> tuple[int, str]:
    command = [binary, "sanitize", "--out-dir", out, *args]
    done = subprocess.run(command, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False)
    return done.returncode, " ".join(done.stderr.decode(errors="replace").split())[-300:]


def _output(out: Path, source: Path) -> Path:
    return out / f"{source.stem}.sanitized{source.suffix}"


def _clean_failure(binary: Path, source: Path, out: Path) -> str | None:
    code, stderr = _sanitize(binary, out, source)
    if code != 0:
        return f"exit code {code}: {stderr}"
    output = _output(out, source)
    if not output.exists():
        return "no output"
    return None if output.read_bytes() == source.read_bytes() else "the bytes changed"


def _cases(source: Path, number: int, folder: Path) -> Iterator[Case]:
    format_name, document = source.parent.name, load(source)
    excused = frozenset(problem.check for problem in problems(format_name, document))
    for index, variant in enumerate(variants(format_name, document, _MAX_CONVERSATIONS)):
        planted = folder / f"{format_name}-{number}-{index}{source.suffix}"
        save(planted, variant.document)
        yield Case(format_name, source, variant, planted, excused)


def planted_failure(case: Case, out: Path) -> str | None:
    output = _output(out, case.planted)
    try:
        report = load(out / f"{case.planted.name}.risk.jsonl")
        if errors := [record["error"] for record in report if "error" in record]:
            return f"the report has an error: {errors[0]}"
        document = load(output)
    except (OSError, ValueError) as error:
        return f"unreadable output: {error}"
    levels = {record.get("risk_level") for record in report}
    if "critical" not in levels:
        return f"risk_level is {sorted(map(str, levels))}, not critical"
    if not all(record["receipt"]["clean"] for record in report):
        return "the receipt is not clean"
    if case.variant.word in output.read_text(encoding="utf-8").lower():
        return "the planted word survives"
    found = [p for p in problems(case.format_name, document) if p.check not in case.excused]
    found = found or list(edits.problems(case.format_name, case.variant.document, document))
    return "; ".join(f"{p.check}: {p.detail}" for p in found) or None


def _results(binary: Path, sources: list[Path], work: Path) -> Iterator[tuple[str, str | None]]:
    planted = work / "planted"
    planted.mkdir(parents=True)
    cases: list[Case] = []
    for number, source in enumerate(sources):
        yield (
            f"{source} clean",
            _clean_failure(binary, source, work / "clean" / str(number)),
        )
        own = list(_cases(source, number, planted))
        if not own:
            yield str(source), "no text field was found"
        cases += own
    for action in ("rewrite", "drop"):
        out = work / action
        code, stderr = _sanitize(binary, out, "--action", action, planted)
        yield action, None if code == _EXIT_CRITICAL else f"exit code {code}: {stderr}"
        # The mirrored tree may or may not start with the name of the folder.
        out = out / planted.name if (out / planted.name).is_dir() else out
        for case in cases:
            label = f"{case.source} {action} {case.variant.pointer} ({case.planted.name})"
            yield label, planted_failure(case, out)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m validate.roundtrip", description=__doc__)
    parser.add_argument("--binary", required=True, type=Path, help="the unplant executable")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="a new folder for the work files")
    parser.add_argument("folders", metavar="FOLDER", nargs="+", type=Path, help="holds FORMAT/FILE")
    args = parser.parse_args(argv)
    if not args.binary.is_file():
        parser.error(f"{args.binary} does not exist")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists already")
    if empty := [folder for folder in args.folders if not samples(folder)]:
        parser.error(f"{empty[0]} holds no FORMAT/FILE.json or .jsonl")
    sources = [source for folder in args.folders for source in samples(folder)]

    passed = failed = 0
    with TemporaryDirectory() as temporary:
        work = args.keep or Path(temporary)
        for label, failure in _results(args.binary.resolve(), sources, work):
            if failure is None:
                passed += 1
            else:
                failed += 1
                print(f"FAIL {label}: {failure}")
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
