"""Finds the text fields that unplant must be able to edit, format by format."""

import re

from .document import Json, Node, strings
from .turns import SYSTEM_ROLES, is_langchain

# Each pattern matches the end of a pointer. TOP is the root, N an index, `$` the step into a JSON
# string, and `/**` a value together with everything inside it.
_TOOLS = r"(tools|functions|toolConfig|dynamic_tools)/.*description"
_CONTENT = r"N/content(/$.*)? content/N/(text|refusal)(/$.*)?"
_CHAT = rf"""{_CONTENT} {_TOOLS} N/(refusal|reasoning_content) file/filename custom/input
    (function|function_call)/arguments/**"""
_RESPONSES = rf"""{_CONTENT} {_TOOLS} (TOP|body)/input annotations/N/title queries/N results/N/text
    (input/N|payload)/(arguments|input|output|error)/**"""
_ANTHROPIC = rf"""{_CONTENT} {_TOOLS} content/N/input/** content/N/(title|context) source/data
    citations/N/(cited_text|document_title)"""

_PATTERNS = {
    "plain": _CONTENT,
    "wrapper": _CONTENT,
    "openai-chat": _CHAT,
    "openai-finetune": _CHAT,
    "openai-preference": _CHAT,
    "openai-batch": f"{_CHAT} {_RESPONSES}",
    "openai-responses": _RESPONSES,
    "anthropic": _ANTHROPIC,
    "gemini": rf"""{_TOOLS} parts/N/text function_?[cC]all/args/** executable_?[cC]ode/code
        function_?[rR]esponse/response/** code_?[eE]xecution_?[rR]esult/output""",
    "bedrock": rf"""{_TOOLS} (content|sourceContent)/N/text(/$.*)? toolUse/input/**
        content/N/json/** document/(name|context|source/text) guardContent/text/text""",
    "sharegpt": rf"{_TOOLS} (conversations/N|chosen|rejected)/value/**",
    "langchain": rf"""{_CONTENT} (data|kwargs)/content/** tool_calls/N/args/** content/N/input/**
        function/arguments/** (input|output).value/** (message|document).content""",
    "vercel-ui": r"parts/N/(text|title|filename|errorText) parts/N/(input|output|data)/**",
    "otel-genai": r"""parts/N/content parts/N/(arguments|response|result)/**
        gen_ai.tool.definitions/.*description gen_ai.tool.call.(arguments|result)/**""",
    "chatgpt-export": r"""content/parts/N(/text|/$.*)? thoughts/N/(summary|content)
        message/content/(text|title|snippet|result|summary|content)
        content/(user_profile|user_instructions|model_set_context)""",
    "claude-export": r"""chat_messages/N/text content/N/(text|thinking) summaries/N/summary
        content/N/input/** extracted_content TOP/(N/)?(name|summary) conversations_memory
        project_memories/[^/]+ docs/N/content""",
    "open-webui": r"""messages/[^/]+/(content|lastSentence|originalContent) content/N/text
        sources/N/document/N""",
    "claude-code": rf"""{_ANTHROPIC} message/content TOP/N/(summary|lastPrompt)
        toolUseResult/(stdout|stderr|file/content) attachment/content(/content)?""",
    "codex": rf"""{_RESPONSES} payload/(message|text|last_agent_message|aggregated_output)
        user_instructions agents_md/text""",
}

_SYSTEM_KEY = re.compile(
    r"/(system|system_?[iI]nstruction|(base_|developer_)?instructions|prompt_template"
    r"|gen_ai\.system_instructions)(/|$)"
)
_FIXED_KEY = re.compile(
    r"/(\$|function|function_?[cC]all|toolUse|author|content/\d+)/name$|/id/\d+$"
    r"|/(type|role|id|\w+_id|\w+Id|url|\w+_url|detail|signature|encrypted_content)$"
)


def _compile(patterns: str) -> re.Pattern[str]:
    source = "|".join(patterns.split()).replace("/**", "(/.*)?").replace("$", r"\$")
    return re.compile("/(" + re.sub(r"\bN\b", r"\\d+", source) + ")$")


def _pointer(node: Node) -> str:
    """Spells an OTLP {key, value} attribute as other span dumps do, so one pattern fits both."""
    for owner in node.owners:
        if "key" in owner and "value" in owner:
            return "/TOP" + node.pointer.replace("/value/stringValue", f"/{owner['key']}", 1)
    return "/TOP" + node.pointer


def _is_system(owner: Json) -> bool:
    author = owner.get("author")
    role = author.get("role") if isinstance(author, dict) else owner.get("role", owner.get("from"))
    dumped = is_langchain(owner) and "lc" in owner and owner["id"][-1] == "SystemMessage"
    return role in SYSTEM_ROLES or owner.get("type") == "system" or dumped


def _is_opaque(owner: Json) -> bool:
    """Media, and reasoning that is signed or may only be flagged."""
    if owner.get("type") == "reasoning":
        # Only OpenTelemetry's reasoning, a bare string, is free to edit.
        return not isinstance(owner.get("content"), str)
    kinds = ("blob", "base64", "agent_reasoning")
    return owner.get("type") in kinds or "signature" in owner or "reasoningContent" in owner


def unprotected(document: Json) -> list[Node]:
    """Every string that is not part of the system prompt, opaque or an identifier."""
    return [
        node
        for node in strings(document)
        if node.value.strip()
        and not _SYSTEM_KEY.search(_pointer(node))
        and not _FIXED_KEY.search(node.pointer)
        and not any(_is_system(owner) or _is_opaque(owner) for owner in node.owners)
    ]


def editable(format_name: str, document: Json) -> list[Node]:
    pattern = _compile(_PATTERNS[format_name])
    return [node for node in unprotected(document) if pattern.search(_pointer(node))]
