"""Checks agent logs, where a file is one conversation."""

from collections.abc import Iterator
from itertools import pairwise

from . import bodies, rules, trees, turns
from .document import Json, Problem

_REFERENCES = ("leafUuid", "logicalParentUuid", "sourceToolAssistantUUID")


def claude_messages(lines: list[Json]) -> list[Json]:
    return [line["message"] for line in lines if line.get("type") in ("user", "assistant")]


def codex_items(lines: list[Json]) -> list[Json]:
    return [line["payload"] for line in lines if line.get("type") == "response_item"]


def claude_code(lines: list[Json]) -> Iterator[Problem]:
    parents = {line["uuid"]: line.get("parentUuid") for line in lines if "uuid" in line}
    yield from trees.links(parents, None)
    # Resuming walks up from the last line, so a second root hides what came before it.
    starts = [line for line in lines if "uuid" in line and line.get("parentUuid") is None]
    if sum("logicalParentUuid" not in line for line in starts) > 1:
        yield Problem("single-chain", "the parentUuid chain starts more than once")
    for line in lines:
        for key in _REFERENCES:
            if line.get(key) is not None and line[key] not in parents:
                yield Problem(key, f"{line[key]} does not exist")
    spoken = [turns.anthropic(message) for message in claude_messages(lines)]
    for rule in (rules.filled, rules.user_first, rules.paired_eventually):
        yield from rule(spoken)


def codex(lines: list[Json]) -> Iterator[Problem]:
    if lines[0].get("type") != "session_meta":
        yield Problem("meta-first", "the first line is not session_meta")
    if any(a > b for a, b in pairwise(line["timestamp"] for line in lines)):
        yield Problem("line-order", "the timestamps go backwards")
    ordinals = [line["ordinal"] for line in lines if "ordinal" in line]
    if any(b != a + 1 for a, b in pairwise(ordinals)):
        yield Problem("ordinals", "the ordinals are not consecutive")
    yield from bodies.response_items(codex_items(lines))
