"""Every fixture passes its format's checks, and each check rejects a file that was broken for it."""

import copy
import re
from pathlib import Path

import pytest

from validate import edits
from validate.__main__ import main
from validate.document import load
from validate.formats import problems
from validate.roundtrip import samples

PACKAGE = Path(__file__).parent.parent
FIXTURES = PACKAGE.parent.parent / "fixtures" / "formats"
REMOVE = object()

CHAT, HIKING, LEASE = (
    "openai-chat/ferry.json",
    "anthropic/hiking.json",
    "anthropic/citations.json",
)
MUSEUM, BOILER, STARS = (
    "openai-responses/museum.json",
    "bedrock/boiler.json",
    "gemini/camel-case.json",
)
PLAIN, LIBRARY, MEMORY = (
    "plain/sourdough.json",
    "sharegpt/library.json",
    "chatgpt-export/memory.json",
)
LAUNDRY, SESSION, CODEX = (
    "open-webui/laundry.json",
    "claude-code/leap-year.jsonl",
    "codex/footer.jsonl",
)

NOTES = {"document": {"format": "txt", "name": "notes", "source": {"text": "Cold."}}}
STORED = {"type": "text", "text": "Edited.", "providerMetadata": {"openai": {"itemId": "msg_1"}}}

# The check that must object, the fixture, and the value to put at a path.
BROKEN = [
    ("openai", CHAT, "messages/4/tool_call_id", 7),
    ("openai", MUSEUM, "input/3/arguments", {}),
    ("anthropic", HIKING, "messages/1/content/0/signature", REMOVE),
    ("google-genai", STARS, "contents/1/parts/1/functionCall/args", "text"),
    ("botocore", BOILER, "messages/0/content/0", {"type": "text", "text": "Hello."}),
    (
        "langchain-core",
        "langchain/messages-to-dict.json",
        "3/data/tool_call_id",
        REMOVE,
    ),
    ("langchain-core", "langchain/dumpd.json", "1/kwargs/content", 7),
    ("langchain-core", "langchain/flat.json", "messages/3/tool_call_id", REMOVE),
    ("ai", "vercel-ui/paint.json", "2/parts/2/state", "finished"),
    ("document-twice", BOILER, "messages/0/content", [NOTES, NOTES]),
    ("no-conversation", CHAT, "messages", REMOVE),
    ("shape", MEMORY, "0/mapping", []),
    ("unanswered-call", CHAT, "messages/5", REMOVE),
    ("unanswered-call", MUSEUM, "input/5", REMOVE),
    ("unanswered-call", STARS, "contents/2/parts/0", REMOVE),
    (
        "unanswered-call",
        "claude-export/conversations.json",
        "0/chat_messages/1/content/2",
        REMOVE,
    ),
    ("unanswered-call", SESSION, "6", REMOVE),
    ("orphan-result", CHAT, "messages/3", REMOVE),
    ("orphan-result", BOILER, "messages/1/content/2", REMOVE),
    (
        "orphan-result",
        "otel-genai/spans.json",
        "0/attributes/gen_ai.input.messages/2",
        REMOVE,
    ),
    ("orphan-result", CODEX, "8", REMOVE),
    ("empty-parts", HIKING, "messages/3/content", []),
    ("empty-parts", "openai-preference/bicycle.jsonl", "0/preferred_output", []),
    ("blank-text", HIKING, "messages/4/content", " "),
    ("json-in-string", MUSEUM, "input/3/arguments", "[REDACTED]"),
    ("json-in-string", "wrapper/json-string.jsonl", "0/messages", "[{"),
    ("user-first", PLAIN, "1", REMOVE),
    ("alternation", PLAIN, "2", REMOVE),
    ("alternation", LIBRARY, "0/conversations/2", REMOVE),
    ("assistant-last", "openai-finetune/garden.jsonl", "0/messages/4", REMOVE),
    ("prefill", HIKING, "messages/4", REMOVE),
    ("call-position", STARS, "contents/0/role", "model"),
    ("assistant-part", MUSEUM, "input/8/content/0/type", "input_text"),
    ("reasoning-group", MUSEUM, "input/8", REMOVE),
    (
        "result-first",
        HIKING,
        "messages/2/content/0",
        {"type": "text", "text": "Hello."},
    ),
    ("server-tool-pair", LEASE, "messages/3/content/1", REMOVE),
    (
        "system-position",
        LEASE,
        "messages/1",
        {"role": "system", "content": "Be brief."},
    ),
    ("citation", LEASE, "messages/0/content/0", REMOVE),
    ("citation", LEASE, "messages/0/content/0/source/data", "Shorter now."),
    ("document-text", BOILER, "messages/0/content/0", REMOVE),
    ("document-name", BOILER, "messages/0/content/2/document/name", "manual.txt"),
    ("tool-config", BOILER, "toolConfig", REMOVE),
    ("image-marker", LIBRARY, "0/conversations/3/value", "Is it valid?"),
    ("parent-link", MEMORY, "0/mapping/n3", REMOVE),
    ("parent-link", SESSION, "2", REMOVE),
    ("cycle", MEMORY, "0/mapping/n1/parent", "n3"),
    ("current-leaf", MEMORY, "0/current_node", "n99"),
    ("child-link", MEMORY, "0/mapping/n5/children", ["n1"]),
    ("child-list", MEMORY, "0/mapping/n4/children", ["n5"]),
    ("active-branch", LAUNDRY, "0/chat/messages/1", REMOVE),
    ("branch-copy", LAUNDRY, "0/chat/messages/0/content", "Something else."),
    ("single-chain", SESSION, "3/parentUuid", None),
    ("leafUuid", SESSION, "0/leafUuid", "u99"),
    ("meta-first", CODEX, "0", REMOVE),
    ("line-order", CODEX, "1/timestamp", "2030-01-01T00:00:00Z"),
    ("ordinals", "codex/ordinals.jsonl", "2", REMOVE),
]

# Valid by themselves, but not as an edit of the fixture.
BROKEN_EDITS = [
    ("stored-item", "vercel-ui/paint.json", "2/parts/0", STORED),
    ("final-role", PLAIN, "7", REMOVE),
    ("stale-thinking", HIKING, "messages/0/content/0/text", "Edited."),
    ("stale-thinking", BOILER, "toolConfig/tools/0/toolSpec/description", "Edited."),
    ("stale-thinking", SESSION, "1/message/content", "Edited."),
    ("reasoning-group", MUSEUM, "input/2", REMOVE),
    ("reasoning-group", CODEX, "6", REMOVE),
    ("ordinals", "codex/ordinals.jsonl", "10", REMOVE),
]


def changed(document, path, value):
    holder = document = copy.deepcopy(document)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in steps:
        holder = holder[step]
    if value is REMOVE:
        del holder[last]
    else:
        holder[last] = value
    return document


@pytest.mark.parametrize("path", samples(FIXTURES), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_fixture_is_valid(path):
    document = load(path)
    assert problems(path.parent.name, document) == []
    assert list(edits.problems(path.parent.name, document, document)) == []


@pytest.mark.parametrize(("check", "name", "path", "value"), BROKEN)
def test_check_rejects_a_broken_file(check, name, path, value):
    found = problems(name.split("/")[0], changed(load(FIXTURES / name), path, value))
    assert check in [problem.check for problem in found]


@pytest.mark.parametrize(("check", "name", "path", "value"), BROKEN_EDITS)
def test_check_rejects_a_broken_edit(check, name, path, value):
    before = load(FIXTURES / name)
    found = edits.problems(name.split("/")[0], before, changed(before, path, value))
    assert check in [problem.check for problem in found]


def test_every_check_has_a_broken_file():
    source = "".join(path.read_text() for path in PACKAGE.glob("*.py"))
    checks = set(re.findall(r'(?:Problem|_attempt|_typed)\("([a-z-]+)"', source))
    assert checks - {case[0] for case in BROKEN + BROKEN_EDITS} == {"unreadable"}


def test_command_fails_on_an_unreadable_file(tmp_path, capsys):
    (tmp_path / "cut.json").write_text("[{")
    assert main(["plain", str(FIXTURES / PLAIN)]) == 0
    assert main(["plain", str(tmp_path / "cut.json")]) == 1
    assert "unreadable" in capsys.readouterr().out
    (tmp_path / "twice.json").write_text('[{"role": "user", "content": "Hi.", "content": "Ho."}]')
    assert main(["plain", str(tmp_path / "twice.json")]) == 1
