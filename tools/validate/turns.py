"""Reduces each dialect's messages to what the ordering rules look at."""

from dataclasses import dataclass, field

from .document import Json, find

SYSTEM_ROLES = ("system", "developer")
_ROLES = {
    "human": "user",
    "ai": "assistant",
    "gpt": "assistant",
    "model": "assistant",
    "function": "tool",
    "function_call": "assistant",
    "observation": "user",
}


@dataclass
class Turn:
    role: str
    texts: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    empty: bool = False


def is_langchain(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    if "lc" in value:
        return str(value.get("id", [""])[-1]).endswith(("Message", "MessageChunk"))
    kinds = ("human", "ai", "system", "tool", "function", "chat")
    return value.get("type") in kinds and ("data" in value or "content" in value)


def is_message(value: Json) -> bool:
    keys = ("role", "from", "parts")
    return isinstance(value, dict) and (any(key in value for key in keys) or is_langchain(value))


def message_lists(document: Json) -> list[list[Json]]:
    """Every list of messages, whatever wraps it."""
    found = find(document, lambda v: isinstance(v, list) and any(map(is_message, v)))
    return [node.value for node in found]


def blocks(content: Json) -> list[Json]:
    return content if isinstance(content, list) else []


def _turn(role: str, parts: Json, text_key: str = "text") -> Turn:
    texts = [part[text_key] for part in blocks(parts) if text_key in part]
    texts = [parts] if isinstance(parts, str) else [t for t in texts if isinstance(t, str)]
    return Turn(_ROLES.get(role, role), texts, empty=not parts)


def _allow_silent_caller(turn: Turn, content: Json) -> Turn:
    if turn.calls and not content:
        turn.texts, turn.empty = [], False
    return turn


def openai(message: Json) -> Turn:
    content = message.get("content") or message.get("refusal")
    turn = _turn(message["role"], content)
    turn.calls = [call["id"] for call in message.get("tool_calls") or []]
    if message.get("function_call"):
        turn.calls.append(message["function_call"]["name"])
    if turn.role == "tool":
        turn.results = [message.get("tool_call_id") or message.get("name")]
    turn.empty |= message.get("tool_calls") == []
    return _allow_silent_caller(turn, content)


def anthropic(message: Json) -> Turn:
    turn = _turn(message["role"], message["content"])
    for block in blocks(message["content"]):
        if block["type"] == "tool_use":
            turn.calls.append(block.get("id"))
        elif block["type"] == "tool_result":
            turn.results.append(block.get("tool_use_id"))
            turn.texts += _turn("tool", blocks(block.get("content"))).texts
    return turn


def gemini(message: Json) -> Turn:
    turn = _turn(message.get("role", "user"), message["parts"])
    for part in message["parts"]:
        # Ids are optional, so calls pair by name.
        if call := part.get("functionCall") or part.get("function_call"):
            turn.calls.append(call["name"])
        if response := part.get("functionResponse") or part.get("function_response"):
            turn.results.append(response["name"])
    return turn


def bedrock(message: Json) -> Turn:
    content = message["content"]
    turn = _turn(message["role"], content)
    turn.calls = [b["toolUse"]["toolUseId"] for b in content if "toolUse" in b]
    turn.results = [b["toolResult"]["toolUseId"] for b in content if "toolResult" in b]
    return turn


def sharegpt(message: Json) -> Turn:
    turn = _turn(message["from"], message["value"])
    turn.calls = ["call"] if message["from"] == "function_call" else []
    turn.results = ["call"] if message["from"] == "observation" else []
    return turn


def langchain(message: Json) -> Turn:
    fields = message.get("kwargs") or message.get("data") or message
    kind = message["id"][-1].removesuffix("Message").lower() if "lc" in message else message["type"]
    turn = _turn(kind, fields["content"])
    turn.calls = [call["id"] for call in fields.get("tool_calls") or []]
    # A copy of a call is sent to the provider too, so it needs its result as well.
    copies = [b for b in blocks(fields["content"]) if "input" in b and b["type"] == "tool_use"]
    copies += fields.get("additional_kwargs", {}).get("tool_calls") or []
    turn.calls = list(dict.fromkeys(turn.calls + [call["id"] for call in copies]))
    if "tool_call_id" in fields:
        turn.results = [fields["tool_call_id"]]
    return _allow_silent_caller(turn, fields["content"])


def vercel(message: Json) -> Turn:
    turn = _turn(message["role"], message["parts"])
    turn.empty &= turn.role != "assistant"
    return turn


def otel(message: Json) -> Turn:
    parts = message["parts"]
    turn = _turn(message["role"], parts, "content")
    turn.calls = [p.get("id") for p in parts if p["type"] == "tool_call"]
    turn.results = [p.get("id") for p in parts if p["type"] == "tool_call_response"]
    return turn
