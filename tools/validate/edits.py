"""Rules that only show when a file is compared with what it was before an edit."""

from collections.abc import Iterator
from itertools import takewhile

from . import logs
from .bodies import from_model
from .document import Json, Problem, holders
from .turns import blocks, message_lists


def problems(format_name: str, before: Json, after: Json) -> Iterator[Problem]:
    if format_name in ("plain", "wrapper"):
        if _final_roles(before) != _final_roles(after):
            yield Problem("final-role", "a list is gone, or ends with another role")
    elif format_name in ("anthropic", "bedrock"):
        yield from _stale_thinking(before, after)
    elif format_name == "claude-code":
        old, new = ({"messages": logs.claude_messages(lines)} for lines in (before, after))
        yield from _stale_thinking(old, new)
    elif format_name == "openai-responses":
        yield from _reasoning(blocks(before["input"]), blocks(after["input"]))
    elif format_name == "vercel-ui":
        yield from _stored_items(before, after)
    elif format_name == "codex":
        yield from _reasoning(logs.codex_items(before), logs.codex_items(after))
        if "ordinal" in before[0] and len(before) != len(after):
            yield Problem("ordinals", "a line was removed from an indexed log")


def _final_roles(document: Json) -> list[str]:
    return [messages[-1].get("role") for messages in message_lists(document)]


def _stale_thinking(before: Json, after: Json) -> Iterator[Problem]:
    """A signature covers the tools and every earlier message."""
    edited = any(before.get(key) != after.get(key) for key in ("tools", "toolConfig"))
    for old, new in zip(before["messages"], after["messages"], strict=False):
        for block in blocks(new["content"]):
            signed = block.get("type") == "thinking" and block.get("signature")
            sealed = block.get("type") == "redacted_thinking" or "reasoningContent" in block
            if (signed or sealed) and (edited or block not in blocks(old["content"])):
                yield Problem("stale-thinking", "signed thinking follows an edit")
        edited |= old != new


def _reasoning(before: list[Json], after: list[Json]) -> Iterator[Problem]:
    """A reasoning item and the item after it stay or go together, and the rest of that reply needs it too."""
    kept = {item["id"] for item in holders(after, "id")}
    for position, item in enumerate(before):
        if item.get("type") != "reasoning" or "id" not in item:
            continue
        reply = takewhile(lambda other: from_model(other) and other.get("type") != "reasoning", before[position + 1 :])
        for distance, other in enumerate(reply):
            is_parted = "id" in other and (item["id"] in kept) != (other["id"] in kept)
            if is_parted and (distance == 0 or other["id"] in kept):
                yield Problem("reasoning-group", f"{item['id']} and {other['id']} were parted")


def _stored_items(before: Json, after: Json) -> Iterator[Problem]:
    """The AI SDK sends an item's id in place of its text, so a part that keeps its id must be as it was."""
    originals = [part for message in holders(before, "parts") for part in message["parts"]]
    for message in holders(after, "parts"):
        for part in message["parts"]:
            if holders(part, "itemId") and part not in originals:
                yield Problem("stored-item", "an edited part keeps its itemId")
