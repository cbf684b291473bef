"""How long the Python module takes before a model call, on one core. It needs the wheel installed.

Usage: python benches/history.py CORPUS [--fast] [--samples N]

CORPUS is a folder of labelled conversations, of which the harmless ones are used. A turn is one message.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import corpus
import unplant
from corpus import Conversation, Message

HISTORY_TURNS, NEW_TURNS, CHAT_TURNS = 100, 10, 20
STARTS = 20
QUICKSTART = Path(__file__).parents[1] / "fixtures/quickstart/chat.json"
START = """
import sys, time
started = time.perf_counter()
import json, unplant
unplant.Sanitizer(fast=json.loads(sys.argv[1])).sanitize(json.loads(sys.argv[2]))
print(1000 * (time.perf_counter() - started))
"""


def milliseconds(sanitizer: unplant.Sanitizer, messages: list[Message]) -> float:
    started = time.perf_counter()
    sanitizer.sanitize(messages)
    return 1000 * (time.perf_counter() - started)


def new_turns(sanitizer: unplant.Sanitizer, logs: list[Conversation]) -> Iterator[float]:
    """Each call has one turn more than the one before."""
    for log in logs:
        sanitizer.sanitize(log.messages[:HISTORY_TURNS])
        for count in range(HISTORY_TURNS + 1, min(HISTORY_TURNS + NEW_TURNS, len(log.messages)) + 1):
            yield milliseconds(sanitizer, log.messages[:count])


def starts(is_fast: bool) -> Iterator[float]:
    """The first call meets an injection, so it loads the models."""
    for _ in range(STARTS):
        yield float(subprocess.check_output([sys.executable, "-c", START, json.dumps(is_fast), QUICKSTART.read_text()]))


def row(case: str, times: list[float], median_target: int, tail_target: int | None = None) -> None:
    median, tail = statistics.median(times), sorted(times)[math.ceil(0.99 * len(times)) - 1]
    target = f"{median_target}" + (f", {tail_target}" if tail_target else "")
    is_met = median <= median_target and (tail_target is None or tail <= tail_target)
    print(f"| {case} | {len(times)} | {median:.1f} | {tail:.1f} | {target} | {'yes' if is_met else 'no'} |", flush=True)


def kilobytes(conversations: list[Conversation], turns: int) -> str:
    return f"{statistics.median(len(corpus.encode(one.messages[:turns])) for one in conversations) / 1000:.0f} kB"


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the Python module on growing histories, on one core.")
    parser.add_argument("corpus", type=Path, help="a folder of labelled conversations")
    parser.add_argument("--fast", action="store_true", help="skip the encoder")
    parser.add_argument("--samples", type=int, default=200, help="the most conversations for each case")
    arguments = parser.parse_args()
    harmless = [conversation for conversation in corpus.load(arguments.corpus) if not conversation.is_attack]
    logs = [one for one in harmless if len(one.messages) > HISTORY_TURNS][: arguments.samples]
    chats = [one for one in harmless if len(one.messages) >= CHAT_TURNS and not one.uses_tools()][: arguments.samples]
    if not logs or not chats:
        parser.error(f"it needs a log of over {HISTORY_TURNS} turns, and a chat of {CHAT_TURNS} without tools")
    if sys.platform == "linux":
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    sanitizer = unplant.Sanitizer(fast=arguments.fast)
    sanitizer.sanitize(QUICKSTART.read_bytes())
    print("| Case, with its median size | Calls | Median ms | 99th percentile ms | Target | Met |")
    print("|---|--:|--:|--:|--:|---|")
    # The chats come first, since a log may begin as one of them.
    cold = [milliseconds(sanitizer, chat.messages[:CHAT_TURNS]) for chat in chats]
    row(f"An unseen chat of {CHAT_TURNS} turns, {kilobytes(chats, CHAT_TURNS)}", cold, 50)
    grown = list(new_turns(sanitizer, logs))
    row(f"A new turn on a log of {HISTORY_TURNS}, {kilobytes(logs, HISTORY_TURNS)}", grown, 10, 100)
    row("Import and first call", list(starts(arguments.fast)), 300)


if __name__ == "__main__":
    main()
