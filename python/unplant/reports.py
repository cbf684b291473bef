"""Outcomes, and the lines of a report. `unplant schema` describes each field."""

import json
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, Generic, Literal, TypeVar, cast, get_args

Action = Literal["flag", "rewrite", "drop"]
Decision = Literal["allow", "strip", "review"]
Level = Literal["low", "medium", "high", "critical"]
Risk = Literal["none", Level]
Verdict = Literal["none", "contained", "dormant", "propagated", "activated"]
Flag = Literal[
    "clean", "suspicious", "injection_detected", "instruction_override_attempt", "role_confusion", "obfuscated_content"
]

_Output = TypeVar("_Output")
_Part = TypeVar("_Part")


@dataclass(frozen=True, kw_only=True)
class SecurityFlag:
    """One finding. Its `evidence` and `source` are untrusted text."""

    index: int | None
    pointer: str
    span: list[int]
    speaker: Literal["system", "user", "assistant", "tool", "description", "metadata"]
    tool: str | None = None
    source: str | None = None
    time: str | None = None
    flag: Flag
    category: str
    severity: Risk
    rule: str
    confidence: float
    evidence: str | None
    action: Literal["reported", "flagged", "rewritten", "dropped", "blanked", "uneditable"]
    fingerprint: str
    accepted: bool = False


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """The condition of a latent instruction, and the message that met it."""

    condition: str | None
    index: int | None


@dataclass(frozen=True, kw_only=True)
class Link:
    """A later turn that shows an injection's influence."""

    index: int | None
    kind: str
    evidence: str | None


@dataclass(frozen=True, kw_only=True)
class Chain:
    """One injection and its effects."""

    origin: int | None
    verdict: Verdict
    trigger: Trigger | None
    links: list[Link]
    findings: list[int]
    passage: str | None
    indicators: list[str]
    own_addresses: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Persistence:
    """How far the injections of a conversation spread."""

    verdict: Verdict
    chains: list[Chain]
    exposed: list[int]
    exposed_remaining: int


@dataclass(frozen=True, kw_only=True)
class AppliedPolicy:
    """The settings that turned findings into edits."""

    action: Action
    level_actions: dict[Level, Action] = field(default_factory=dict)
    threshold: Risk
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Edit:
    """One change. Positions are those of the input."""

    kind: Literal["redacted", "removed", "dropped"]
    index: int | None
    pointer: str
    span: list[int] | None = None
    key: bool = False


@dataclass(frozen=True, kw_only=True)
class Repair:
    """A change that was made only to keep the output valid."""

    kind: str
    index: int | None
    pointer: str


@dataclass(frozen=True, kw_only=True)
class Uninspected:
    """Content that was kept unread, such as an image."""

    kind: str
    pointer: str


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """Hashes of what was read and written. For a list or dict, that is `json.dumps(value, ensure_ascii=False)`."""

    original_sha256: str
    sanitized_sha256: str
    policy_sha256: str
    detector: str
    clean: bool
    original_record_sha256: str | None = None
    sanitized_record_sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """What was found in one conversation, and what was done about it."""

    conversation: int
    id: str | None
    format: str
    messages: int
    injection_detected: bool
    risk_level: Risk
    decision: Decision
    blocked_message_indices: list[int]
    sanitization_summary: str
    security_flags: list[SecurityFlag]
    persistence: Persistence
    policy: AppliedPolicy | None = None
    edits: list[Edit] = field(default_factory=list)
    unquoted_from: int | None = None
    repairs: list[Repair] = field(default_factory=list)
    uninspected: list[Uninspected] = field(default_factory=list)
    receipt: Receipt | None
    json: str = field(repr=False)
    """The report as the command line writes it, for a log, `unplant review` or a baseline."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A record that could not be processed. It has no position or line when the whole input failed."""

    conversation: int | None
    line: int | None
    error: str
    json: str = field(repr=False)
    """The failure as a line of a report."""


@dataclass(frozen=True)
class Outcome(Generic[_Output]):
    """A sanitized history, and a report for each conversation in it."""

    output: _Output
    reports: list[Report]

    @property
    def decision(self) -> Decision:
        """The strictest of the reports' decisions."""
        return max((report.decision for report in self.reports), key=get_args(Decision).index)

    @property
    def clean(self) -> bool:
        """Whether the output is safe to send: nothing blocked is left in it."""
        return all(report.receipt and report.receipt.clean for report in self.reports)


def _read_line(kind: type[_Part], line: str) -> _Part:
    return _build(kind, json.loads(line) | {"json": line})


def _build(kind: type[_Part], members: dict[str, Any]) -> _Part:
    values = {}
    for name, part in _parts(cast(Any, kind)).items():
        if name in members:
            value = values[name] = members[name]
            if part and value:
                values[name] = (
                    [_build(part, item) for item in value] if isinstance(value, list) else _build(part, value)
                )
    return kind(**values)


@cache
def _parts(kind: Any) -> dict[str, Any]:
    """Each field's name, and the dataclass that it holds, alone or in a list, if any."""
    return {own.name: next(filter(is_dataclass, [own.type, *get_args(own.type)]), None) for own in fields(kind)}
