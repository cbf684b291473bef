"""What every section shares: the binary, the dump and the sizes."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import corpus
from corpus import Conversation
from measure import CLEAN, RISK, Command, Timing, best_of
from tables import Tables

MB = 1_000_000
GROWTH = 10
MAX_GROWTH = 12


@dataclass(frozen=True)
class Scale:
    rounds: int
    # How many of the corpus's conversations are used. None is all.
    conversations: int | None
    # Every generated input is this many times smaller than its full size.
    divisor: int
    limit_seconds: float


FULL = Scale(rounds=3, conversations=None, divisor=1, limit_seconds=60)
QUICK = Scale(rounds=2, conversations=2000, divisor=25, limit_seconds=20)


@dataclass(frozen=True)
class Growth:
    """One kind of input at two sizes. Times leave out start-up, which would hide growth."""

    small_seconds: float
    large_seconds: float
    small_bytes: int
    large_bytes: int
    findings: int

    @property
    def factor(self) -> float:
        """How many times longer `GROWTH` times the bytes take."""
        return GROWTH * (self.large_seconds / self.large_bytes) / (self.small_seconds / self.small_bytes)

    def cells(self) -> list[str]:
        times = [f"{seconds * 1000:,.0f}" for seconds in (self.small_seconds, self.large_seconds)]
        return [f"{self.large_bytes / MB:.1f}", f"{self.findings:,}", *times, f"{self.factor:.1f}"]


GROWTH_COLUMNS = ["MB", "Findings", "A tenth, ms", "All, ms", "Growth"]


@dataclass
class Context:
    binary: Path
    folder: Path
    conversations: list[Conversation]
    scale: Scale
    # For the dump and its parts, and for all other files.
    dump_dir: Path
    scratch: Path
    use_cpu_time: bool
    # Uncompressed files as clients wrote them.
    logs: Path | None
    tables: Tables = field(default_factory=Tables)

    @cached_property
    def mixed(self) -> list[Conversation]:
        return corpus.mix(self.conversations)

    @cached_property
    def lines(self) -> list[bytes]:
        return [conversation.line() for conversation in self.mixed]

    @cached_property
    def dump(self) -> Path:
        return corpus.write(self.dump_dir / "dump.jsonl", self.lines)

    @cached_property
    def short_conversation(self) -> Path:
        return self.conversation("short", [corpus.say("user", "What's the weather?")])

    @cached_property
    def startup_seconds(self) -> float:
        return self.seconds(self.best([self.sanitize(self.short_conversation, CLEAN)], rounds=10)[0])

    def conversation(self, name: str, messages: list[corpus.Message]) -> Path:
        return corpus.write(self.scratch / f"{name}.json", [corpus.encode({"messages": messages})])

    def sanitize(
        self, source: Path, exit_codes: frozenset[int] = CLEAN | RISK, jobs: int = 1, fast: bool = False
    ) -> Command:
        out_dir = self.scratch / "out" / source.name
        words: list[str | Path] = [self.binary, "sanitize", source, "--out-dir", out_dir, "--jobs", str(jobs)]
        return Command([*words, "--fast"] if fast else words, exit_codes, out_dir)

    def best(self, commands: list[Command], rounds: int | None = None) -> list[Timing]:
        return best_of(commands, rounds or self.scale.rounds, self.scale.limit_seconds, all_rounds=rounds is not None)

    def seconds(self, timing: Timing) -> float:
        return timing.cpu if self.use_cpu_time else timing.wall

    def net_seconds(self, timing: Timing) -> float:
        return max(self.seconds(timing) - self.startup_seconds, 0.001)

    def growth(self, small: Path, large: Path, exit_codes: frozenset[int] = CLEAN | RISK) -> Growth:
        commands = [self.sanitize(source, exit_codes) for source in (small, large)]
        small_seconds, large_seconds = map(self.net_seconds, self.best(commands))
        reports = (self.scratch / "out" / large.name).rglob("*.risk.jsonl")
        # Inside a string these quotes would be escaped, so each match is a finding's own field.
        findings = sum(report.read_bytes().count(b'"fingerprint":') for report in reports)
        return Growth(small_seconds, large_seconds, size_of(small), size_of(large), findings)


def size_of(path: Path) -> int:
    return sum(map(size_of, path.iterdir())) if path.is_dir() else path.stat().st_size
