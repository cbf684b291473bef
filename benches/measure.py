"""Runs commands, checks how they ended, and times them."""

import os
import resource
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CLEAN = frozenset({0})
RISK = frozenset({11, 12, 13})
# A command that has taken this long in all is not repeated.
PATIENCE_SECONDS = 8


class RunError(Exception):
    """A run that gives no figure."""


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    exit_codes: frozenset[int] = CLEAN
    # The folder that it writes, which is emptied before each run.
    out_dir: Path | None = None
    stdout: Path = Path(os.devnull)


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float


@contextmanager
def running(command: Command, limit_seconds: float, pipes: bool = False) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a command. On leaving, waits for it and checks its exit code."""
    with tempfile.TemporaryFile() as errors, command.stdout.open("wb") as out:
        stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if pipes else (subprocess.DEVNULL, out.fileno())
        started = time.monotonic()
        process = subprocess.Popen(command.words, stdin=stdin, stdout=stdout, stderr=errors)
        # A wait with a timeout polls, which would blur short timings.
        alarm = threading.Timer(limit_seconds, process.terminate)
        alarm.daemon = True
        alarm.start()
        try:
            yield process
            code = process.wait()
        finally:
            alarm.cancel()
            process.terminate()
        if time.monotonic() - started >= limit_seconds:
            raise RunError(f"stopped after {limit_seconds:.0f} s")
        if code not in command.exit_codes:
            errors.seek(0)
            cause = " ".join(errors.read(250).decode(errors="replace").split())
            raise RunError(f"exit code {code}, not one of {sorted(command.exit_codes)}: {cause}")


def clear(command: Command) -> None:
    if command.out_dir and command.out_dir.exists():
        shutil.rmtree(command.out_dir)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_once(command: Command, limit_seconds: float) -> Timing:
    clear(command)
    started, cpu = time.perf_counter(), children_cpu()
    with running(command, limit_seconds):
        pass
    return Timing(time.perf_counter() - started, children_cpu() - cpu)


def best_of(commands: Sequence[Command], rounds: int, limit_seconds: float, all_rounds: bool = False) -> list[Timing]:
    """Each command's best time. They take turns, so that a change in the machine's load meets them all."""
    timings: list[list[Timing]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, own in zip(commands, timings, strict=True):
            own.append(time_once(command, limit_seconds))
        if not all_rounds and any(sum(timing.wall for timing in own) > PATIENCE_SECONDS for own in timings):
            break
    return [Timing(min(timing.wall for timing in own), min(timing.cpu for timing in own)) for own in timings]
