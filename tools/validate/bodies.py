"""Rules that belong to one API's request body."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise

from . import rules
from .document import Json, Problem, holders
from .turns import Turn, blocks

_CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_DOCUMENT_NAME = re.compile(r"[A-Za-z0-9()\[\]-]+( [A-Za-z0-9()\[\]-]+)*")


def stays_json(value: Json, what: str) -> Iterator[Problem]:
    if isinstance(value, str):
        try:
            json.loads(value)
        except ValueError:
            yield Problem("json-in-string", f"{what} is not JSON")


def arguments(document: Json) -> Iterator[Problem]:
    for call in holders(document, "arguments"):
        yield from stays_json(call["arguments"], "arguments")


def from_model(item: Json) -> bool:
    kind: str = item.get("type", "message")
    return kind == "reasoning" or kind.endswith("_call") or bool(item.get("role") == "assistant")


def response_items(items: list[Json]) -> Iterator[Problem]:
    turns = []
    for item in items:
        turn = Turn(item.get("role", "item"))
        if item.get("type") in _CALLS:
            turn.calls = [item["call_id"]]
        elif item.get("type") in _OUTPUTS:
            turn.results = [item["call_id"]]
        elif "role" in item:
            content = item["content"]
            turn.empty = not content
            turn.texts = [part["text"] for part in blocks(content) if "text" in part]
            turn.texts += [content] if isinstance(content, str) else []
            if from_model(item) and any(p["type"] == "input_text" for p in blocks(content)):
                yield Problem("assistant-part", "an assistant message holds input_text")
        turns.append(turn)
    if not items:
        yield Problem("empty-parts", "there are no items")
    yield from rules.filled(turns)
    yield from rules.paired_eventually(turns)
    padded: list[Json] = [*items, {}]
    for item, following in pairwise(padded):
        if item.get("type") == "reasoning" and not from_model(following):
            yield Problem("reasoning-group", f"{item.get('id')} lacks the item that followed it")


def responses(body: Json) -> Iterator[Problem]:
    items = body["input"]
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    for problem in response_items(items):
        # The call may be stored with the earlier response.
        if not (problem.check == "orphan-result" and body.get("previous_response_id")):
            yield problem


def anthropic(body: Json) -> Iterator[Problem]:
    documents: list[Json] = []
    for message in body["messages"]:
        content = blocks(message["content"])
        is_result = [block["type"] == "tool_result" for block in content]
        if is_result != sorted(is_result, reverse=True):
            yield Problem("result-first", "a tool result follows other content")
        used = {b["id"] for b in content if b["type"] in ("server_tool_use", "mcp_tool_use")}
        answered = {b["tool_use_id"] for b in content if b["type"].endswith("_tool_result")}
        if used != answered:
            yield Problem("server-tool-pair", f"unpaired: {sorted(used ^ answered)}")
        documents += [block for block in content if block["type"] == "document"]
        for block in content:
            for citation in blocks(block.get("citations")):
                yield from _citation(citation, documents)
    roles = [None, *(message["role"] for message in body["messages"]), None]
    for before, role, after in zip(roles, roles[1:], roles[2:], strict=False):
        if role == "system" and (before != "user" or after == "user"):
            yield Problem("system-position", "a system message is out of place")


def _citation(citation: Json, documents: list[Json]) -> Iterator[Problem]:
    index = citation.get("document_index")
    if index is None:
        return
    if index >= len(documents):
        yield Problem("citation", f"document {index} does not exist")
    elif citation["type"] == "char_location":
        text = documents[index]["source"].get("data", "")
        cited = text[citation["start_char_index"] : citation["end_char_index"]]
        if cited.strip() != citation["cited_text"].strip():
            yield Problem("citation", f"the offsets into document {index} are stale")


def bedrock(body: Json) -> Iterator[Problem]:
    names = [block["document"]["name"] for block in holders(body["messages"], "document")]
    if len(names) != len(set(names)):
        yield Problem("document-twice", "two documents have one name")
    for message in body["messages"]:
        kinds = {key for block in message["content"] for key in block}
        if "document" in kinds and "text" not in kinds:
            yield Problem("document-text", "a document has no text block beside it")
        if "toolUse" in kinds and "toolConfig" not in body:
            yield Problem("tool-config", "a tool is used without toolConfig")
        for block in message["content"]:
            if "document" in block and not _DOCUMENT_NAME.fullmatch(block["document"]["name"]):
                yield Problem("document-name", "a document name has forbidden characters")


def sharegpt(record: Json) -> Iterator[Problem]:
    yield from stays_json(record.get("tools") or None, "tools")
    for message in record["conversations"]:
        if message["from"] == "function_call":
            yield from stays_json(message["value"], "a function_call value")
    markers = sum(message["value"].count("<image>") for message in record["conversations"])
    if "images" in record and markers != len(record["images"]):
        yield Problem("image-marker", f"{markers} markers for {len(record['images'])} images")


def otel(document: Json) -> Iterator[Problem]:
    for name in (
        "input.messages",
        "output.messages",
        "tool.definitions",
        "tool.call.arguments",
    ):
        key = f"gen_ai.{name}"
        for attributes in holders(document, key):
            yield from stays_json(attributes[key], key)
        for attribute in holders(document, "key"):
            if attribute["key"] == key:
                yield from stays_json(attribute["value"].get("stringValue"), key)
