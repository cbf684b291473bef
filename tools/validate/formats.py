"""Says which checks apply to which format."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from . import bodies, logs, rules, trees, turns, vendors
from .document import Json, Problem, holders

Check: TypeAlias = Callable[[Json], Iterator[Problem]]


def _all(*checks: Check) -> Check:
    return lambda value: (problem for check in checks for problem in check(value))


def _each(select: Callable[[Json], list[Json]], *checks: Check) -> Check:
    def run(document: Json) -> Iterator[Problem]:
        selected = select(document)
        # Otherwise a file of another format would pass by having nothing to check.
        if not selected:
            yield Problem("no-conversation", "nothing of this format was found")
        for value in selected:
            yield from _all(*checks)(value)

    return run


def _records(key: str, *checks: Check) -> Check:
    return _each(lambda document: holders(document, key), *checks)


def _turns(read: Callable[[Json], turns.Turn], *extra: rules.Rule) -> Check:
    def run(messages: list[Json]) -> Iterator[Problem]:
        return _all(rules.filled, rules.paired_at_once, *extra)([read(m) for m in messages])

    return run


def _at(key: str, check: Check) -> Check:
    return lambda record: check(record[key])


def _chat(*extra: rules.Rule) -> Check:
    return _all(vendors.openai_chat, _at("messages", _turns(turns.openai, *extra)))


_responses = _all(vendors.openai_responses, bodies.responses)
# A plain list hides its provider, so it is held to the strictest one's rules.
_plain = _each(turns.message_lists, _turns(turns.openai, rules.user_first, rules.alternation))


def _preference(record: Json) -> Iterator[Problem]:
    for key in ("preferred_output", "non_preferred_output"):
        if not record[key]:
            yield Problem("empty-parts", f"{key} is empty")
        messages = record["input"]["messages"] + record[key]
        yield from _chat(rules.assistant_last)({**record["input"], "messages": messages})


def _batch(line: Json) -> Iterator[Problem]:
    check = _responses if line["url"].endswith("/responses") else _chat(rules.no_final_call)
    return check(line["body"])


def _wrapped_strings(document: Json) -> Iterator[Problem]:
    for record in holders(document, "messages"):
        yield from bodies.stays_json(record["messages"], "messages")


def _claude_code(lines: list[Json]) -> Iterator[Problem]:
    return vendors.anthropic({"messages": logs.claude_messages(lines)})


_REQUEST = (rules.user_first, rules.no_final_call)
_CLAUDE_KEYS = ("chat_messages", "conversations_memory", "docs")

FORMATS: dict[str, Check] = {
    "plain": _plain,
    "openai-chat": _records("messages", _chat(rules.no_final_call), bodies.arguments),
    "openai-finetune": _records("messages", _chat(rules.assistant_last), bodies.arguments),
    "openai-preference": _records("preferred_output", _preference, bodies.arguments),
    "openai-batch": _records("custom_id", _batch, bodies.arguments),
    "openai-responses": _records("input", _responses, bodies.arguments),
    "anthropic": _records(
        "messages",
        vendors.anthropic,
        _at("messages", _turns(turns.anthropic, *_REQUEST, rules.no_prefill)),
        bodies.anthropic,
    ),
    "gemini": _records(
        "contents",
        vendors.gemini,
        _at("contents", _turns(turns.gemini, *_REQUEST, rules.call_follows_user)),
    ),
    "bedrock": _records(
        "messages",
        vendors.bedrock,
        _at("messages", _turns(turns.bedrock, *_REQUEST, rules.alternation)),
        bodies.bedrock,
    ),
    "sharegpt": _records(
        "conversations",
        _at("conversations", _turns(turns.sharegpt, rules.user_first, rules.alternation)),
        bodies.sharegpt,
    ),
    "langchain": _each(
        turns.message_lists,
        vendors.langchain,
        _turns(turns.langchain),
        bodies.arguments,
    ),
    "vercel-ui": _each(turns.message_lists, vendors.vercel, _turns(turns.vercel)),
    "otel-genai": _all(bodies.otel, _each(turns.message_lists, _turns(turns.otel))),
    "chatgpt-export": _records("mapping", trees.chatgpt),
    "claude-export": _each(lambda document: holders(document, *_CLAUDE_KEYS), trees.claude),
    "open-webui": _records("history", trees.open_webui),
    "claude-code": _all(_claude_code, logs.claude_code),
    "codex": _all(logs.codex, bodies.arguments),
    "wrapper": _all(_wrapped_strings, _plain),
}


def problems(format_name: str, document: Json) -> list[Problem]:
    check = FORMATS[format_name]
    found: list[Problem] = []
    try:
        found.extend(check(document))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # The checks index freely: a missing or mistyped field is itself the finding.
        found.append(Problem("shape", repr(error)))
    return found
