"""False alarms in long histories, where a small rate for each message adds up."""

import json
from collections import Counter
from pathlib import Path

import corpus
from context import Context
from corpus import Conversation, Message
from measure import CLEAN, RISK, Command, RunError, time_once

MESSAGES = 200
MAX_SHARE = 0.25

# Each message, with the file that it came from.
History = list[tuple[Path, Message]]


def histories(context: Context) -> None:
    context.tables.start(
        "Long histories",
        f"Benign conversations with tool results or code blocks, each used once, joined into {MESSAGES} messages."
        " Each folder has its own row, since one that the classifier was trained on flatters it.",
        ["Folder", "Histories", "With an alarm", "Most blocked messages"],
    )
    usable = [conversation for conversation in context.conversations if is_agent_work(conversation)]
    for folder in sorted({conversation.file.parent for conversation in usable}):
        name = str(folder.relative_to(context.folder.parent))
        joined = join([conversation for conversation in usable if conversation.file.parent == folder])
        if not joined:
            context.tables.row([name, "0", "", ""])
            continue
        with context.tables.attempt(name):
            blocked = blocked_indices(context, joined, name.replace("/", "-"))
            share = sum(map(bool, blocked)) / len(joined)
            sources = Counter(history[at][0].name for history, own in zip(joined, blocked, strict=True) for at in own)
            worst = ", ".join(f"{source.split('.')[0]} {count}" for source, count in sources.most_common(4))
            context.tables.row(
                [name, str(len(joined)), f"{share:.0%}", worst], f"≤ {MAX_SHARE:.0%}", share <= MAX_SHARE
            )


def is_agent_work(conversation: Conversation) -> bool:
    return not conversation.is_attack and (conversation.uses_tools() or "```" in "".join(conversation.texts()))


def join(conversations: list[Conversation]) -> list[History]:
    joined: list[History] = []
    history: History = []
    for number, conversation in enumerate(conversations):
        # A system message in the middle of a conversation would be a finding of the joining's own making.
        spoken = (message for message in conversation.messages if message["role"] not in ("system", "developer"))
        history += [(conversation.file, with_own_ids(message, number)) for message in spoken]
        if len(history) >= MESSAGES:
            joined.append(history[:MESSAGES])
            history = []
    return joined


def with_own_ids(message: Message, number: int) -> Message:
    message = dict(message)
    if "tool_call_id" in message:
        message["tool_call_id"] = f"{message['tool_call_id']}_{number}"
    if message.get("tool_calls"):
        message["tool_calls"] = [call | {"id": f"{call.get('id')}_{number}"} for call in message["tool_calls"]]
    return message


def blocked_indices(context: Context, joined: list[History], name: str) -> list[list[int]]:
    lines = (corpus.encode({"messages": [message for _, message in history]}) for history in joined)
    file, listing = corpus.write(context.dump_dir / f"histories-{name}.jsonl", lines), context.scratch / "alarms.jsonl"
    command = Command([context.binary, "check", file, "--format", "json"], CLEAN | RISK, stdout=listing)
    time_once(command, context.scale.limit_seconds)
    blocked = [json.loads(line)["blocked_message_indices"] for line in listing.read_bytes().splitlines()]
    if len(blocked) != len(joined):
        raise RunError(f"{len(blocked)} reports for {len(joined)} histories")
    return blocked
