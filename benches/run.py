#!/usr/bin/env python3
"""Measures unplant on a folder of labelled conversations, and prints Markdown tables.

Needs jq, cargo and about 6 GB in the temporary folder. Exits with 1 if a run fails; a missed target is only shown.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import adversarial
import corpus
import false_alarms
import footprint
import growth
import throughput
from context import FULL, MB, QUICK, Context, size_of
from measure import RunError

SECTIONS: dict[str, Callable[[Context], None]] = {
    "speed": throughput.speed,
    "scripts": throughput.scripts,
    "threads": throughput.threads,
    "startup": throughput.startup,
    "memory": footprint.memory,
    "scaling": growth.scaling,
    "hostile": adversarial.hostile,
    "histories": false_alarms.histories,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for .jsonl and .jsonl.gz files with `label` and `messages`")
    parser.add_argument("--logs", type=Path, metavar="DIR", help="uncompressed logs, as clients wrote them")
    parser.add_argument("--binary", type=Path, metavar="PATH", help="measure this, instead of building for release")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the dump, its parts and the histories here")
    parser.add_argument("--quick", action="store_true", help="small inputs: a smoke test, whose figures are rough")
    parser.add_argument("--cpu-time", action="store_true", help="time one thread by its CPU use, on a busy machine")
    return parser.parse_args()


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, {system}"


def introduce(context: Context) -> None:
    version = subprocess.check_output([context.binary, "--version"], text=True).strip()
    attacks = sum(conversation.is_attack for conversation in context.mixed) / len(context.mixed)
    print(f"# {version}{', quick scale' if context.scale == QUICK else ''}\n")
    print(f"- Hardware: {hardware()}; load {os.getloadavg()[0]:.1f} at the start")
    size = size_of(context.dump) / MB
    print(f"- Dump: {len(context.mixed):,} distinct conversations, {size:.1f} MB, {attacks:.1%} attacks")
    print(f"- Clock: {'CPU time' if context.use_cpu_time else 'wall'}")


def main() -> int:
    arguments = parse_arguments()
    scale, folder = QUICK if arguments.quick else FULL, arguments.folder.resolve()
    conversations = corpus.load(folder)[: scale.conversations]
    binary = arguments.binary or throughput.build(Path(__file__).resolve().parents[1]) / "unplant"
    with tempfile.TemporaryDirectory(prefix="unplant-bench-") as temporary:
        scratch = Path(temporary)
        kept, logs = arguments.keep or scratch, arguments.logs
        context = Context(binary.resolve(), folder, conversations, scale, kept, scratch, arguments.cpu_time, logs)
        introduce(context)
        for name in arguments.only or SECTIONS:
            with context.tables.attempt(f"the {name} section"):
                SECTIONS[name](context)
    verdicts = context.tables.verdicts
    print(f"\nTargets met: {verdicts['met']}. Missed: {verdicts['missed']}. Failed runs: {verdicts['failed']}.")
    return int(verdicts["failed"] > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, RunError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
