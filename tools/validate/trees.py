"""Checks the links in product exports, whose conversations are trees."""

from collections.abc import Iterator, Mapping

from .document import Json, Problem, holders

# Claude.ai gives its first message this parent in place of null.
_CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"


def ancestry(parents: Mapping[str, str | None], node: str | None) -> list[str]:
    """From the root down to the node. Stops at a broken link or a cycle."""
    path: list[str] = []
    while node is not None and node in parents and node not in path:
        path.append(node)
        node = parents[node]
    return path[::-1]


def links(parents: Mapping[str, str | None], leaf: str | None) -> Iterator[Problem]:
    if not parents:
        yield Problem("empty-parts", "the conversation has no messages")
    for node, parent in parents.items():
        if parent is not None and parent not in parents:
            yield Problem("parent-link", f"the parent of {node} does not exist")
        elif node in ancestry(parents, parent):
            yield Problem("cycle", f"{node} is its own ancestor")
    if leaf is not None and leaf not in parents:
        yield Problem("current-leaf", f"{leaf} does not exist")


def _tree(nodes: Json, up: str, down: str, leaf: str | None) -> Iterator[Problem]:
    parents = {key: node.get(up) for key, node in nodes.items()}
    yield from links(parents, leaf)
    for key, node in nodes.items():
        children = node.get(down, [])
        if any(parents.get(child) != key for child in children):
            yield Problem("child-link", f"{key} lists a child that is not its own")
        if parents[key] in nodes and nodes[parents[key]].get(down, []).count(key) != 1:
            yield Problem("child-list", f"{key} is not listed once by its parent")


def chatgpt(conversation: Json) -> Iterator[Problem]:
    return _tree(conversation["mapping"], "parent", "children", conversation.get("current_node"))


def open_webui(chat: Json) -> Iterator[Problem]:
    nodes, leaf = chat["history"]["messages"], chat["history"].get("currentId")
    yield from _tree(nodes, "parentId", "childrenIds", leaf)
    if "messages" not in chat:
        return
    branch = ancestry({key: node.get("parentId") for key, node in nodes.items()}, leaf)
    if [message.get("id") for message in chat["messages"]] != branch:
        yield Problem("active-branch", "messages[] is not the branch that ends at currentId")
    for copy in chat["messages"]:
        node = nodes.get(copy.get("id"), copy)
        if any(copy.get(key) != node.get(key) for key in ("content", "parentId")):
            yield Problem("branch-copy", f"the two copies of {copy['id']} differ")


def claude(document: Json) -> Iterator[Problem]:
    for conversation in holders(document, "chat_messages"):
        messages = conversation["chat_messages"]
        parents = {m["uuid"]: m.get("parent_message_uuid") for m in messages}
        parents = {key: None if up == _CLAUDE_ROOT else up for key, up in parents.items()}
        yield from links(parents, conversation.get("current_leaf_message_uuid"))
        for message in messages:
            content = message.get("content", [])
            if not content and not message.get("text") and not message.get("attachments"):
                yield Problem("empty-parts", f"{message['uuid']} has no content")
            kinds = [block["type"] for block in content]
            if kinds.count("tool_use") != kinds.count("tool_result"):
                yield Problem("unanswered-call", f"calls and results differ in {message['uuid']}")
