"""Peak memory on a dump that is far larger than it."""

import gzip
import math
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import corpus
from context import MB, Context
from measure import CLEAN, RISK, Command, RunError, clear, running

DUMP_BYTES = 1000 * MB
MAX_PEAK_MB, MAX_FAST_PEAK_MB = 250, 150
JOBS = 2
PIECE_BYTES = 1 << 16
PAUSE_SECONDS = 0.0005
STALL_SECONDS = 10


def memory(context: Context) -> None:
    data = context.dump.read_bytes()
    copies = math.ceil(DUMP_BYTES / context.scale.divisor / len(data))
    stall = STALL_SECONDS / context.scale.divisor
    context.tables.start(
        "Memory",
        f"The dump {copies} times over, {copies * len(data) / MB:,.0f} MB, on {JOBS} threads. The pipe's writer pauses"
        f" after every {PIECE_BYTES >> 10} KiB, and its reader stalls for the first {stall:g} s.",
        ["Input", "Seconds", "Peak resident MB"],
    )
    files = [("file", "large.jsonl", data, False), ("gzip, `--fast`", "large.jsonl.gz", gzip.compress(data, 1), True)]
    for name, file_name, content, is_fast in files:
        file = corpus.write(context.scratch / file_name, [content] * copies)
        command = context.sanitize(file, jobs=JOBS, fast=is_fast)
        with context.tables.attempt(name):
            started = time.perf_counter()
            with running(watched(context, command), 10 * context.scale.limit_seconds):
                pass
            report(context, name, started, MAX_FAST_PEAK_MB if is_fast else MAX_PEAK_MB)
        file.unlink()
        clear(command)

    with context.tables.attempt("slow pipe"):
        risks = context.scratch / "pipe.risk.jsonl"
        options: list[str | Path] = ["--fast", "--report", risks, "--jobs", str(JOBS)]
        command = Command([context.binary, "sanitize", "-", *options], CLEAN | RISK)
        started = time.perf_counter()
        with running(watched(context, command), 10 * context.scale.limit_seconds, pipes=True) as process:
            lines = pump(process, data, copies, stall)
        if lines != copies * len(context.lines):
            raise RunError(f"{lines} of {copies * len(context.lines)} conversations came out")
        report(context, "slow pipe, `--fast`", started, MAX_FAST_PEAK_MB)


def watched(context: Context, command: Command) -> Command:
    watcher = Path(__file__).with_name("peak.py")
    return replace(command, words=[sys.executable, "-S", watcher, context.scratch / "peak", *command.words])


def report(context: Context, name: str, started: float, most_mb: int) -> None:
    peak = int((context.scratch / "peak").read_text()) / MB
    cells = [name, f"{time.perf_counter() - started:.1f}", f"{peak:.0f}"]
    context.tables.row(cells, f"≤ {most_mb}", peak <= most_mb)


def pump(process: subprocess.Popen[bytes], data: bytes, copies: int, stall: float) -> int:
    """Feeds the process slowly, reads from it late, and returns how many lines it wrote."""
    assert process.stdin and process.stdout
    threading.Thread(target=dribble, args=(process.stdin, data, copies), daemon=True).start()
    time.sleep(stall)
    lines = 0
    while piece := process.stdout.read(PIECE_BYTES):
        lines += piece.count(b"\n")
    return lines


def dribble(pipe: IO[bytes], data: bytes, copies: int) -> None:
    # If the process ends early, its exit code says why.
    with suppress(BrokenPipeError), pipe:
        for _ in range(copies):
            for start in range(0, len(data), PIECE_BYTES):
                pipe.write(data[start : start + PIECE_BYTES])
                time.sleep(PAUSE_SECONDS)
