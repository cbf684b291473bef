"""What hostile text costs, per byte, against the dump."""

import json
from pathlib import Path

import corpus
import worst_cases
from context import GROWTH, GROWTH_COLUMNS, MAX_GROWTH, MB, Context, size_of
from measure import Command, RunError, time_once
from worst_cases import Pieces, Rule

TEXT_BYTES = MB // 2
WORD_BYTES = 50 * MB
MAX_SLOWDOWN = 20


def hostile(context: Context) -> None:
    usual = context.net_seconds(context.best([context.sanitize(context.dump)])[0]) / size_of(context.dump)
    context.tables.start(
        "Hostile text",
        "One message, a tool result unless stated, on one thread, less start-up. Growth is the factor in time for"
        f" {GROWTH} times the bytes. Slowdown is per byte, against the dump at {1 / usual / MB:.1f} MB/s.",
        ["Text", *GROWTH_COLUMNS, "Slowdown"],
    )

    def measure(name: str, pieces: Pieces, role: str = "tool", full_size: int = TEXT_BYTES) -> None:
        size = full_size // context.scale.divisor
        with context.tables.attempt(name):
            growth = context.growth(write(context, pieces, size // GROWTH, role), write(context, pieces, size, role))
            slowdown = growth.large_seconds / growth.large_bytes / usual
            is_met = growth.factor <= MAX_GROWTH and slowdown <= MAX_SLOWDOWN
            context.tables.row([name, *growth.cells(), f"{slowdown:.1f}"], f"≤ {MAX_GROWTH}, ≤ {MAX_SLOWDOWN}", is_met)

    measure("one word", worst_cases.letters, full_size=WORD_BYTES)
    for name, pieces in worst_cases.TEXTS.items():
        measure(name, pieces)
    with context.tables.attempt("near misses"):
        rules = read_rules(context)
        for role in ("tool", "user", "assistant"):
            measure(f"near misses for all {len(rules)} rules, from the {role}", worst_cases.near_misses(rules), role)
        worst = max(rules, key=lambda rule: cost_of(context, rule))
        measure(
            f"near misses for the costliest rule, `{worst['id']}`", worst_cases.near_misses([worst]), role_of(worst)
        )


def write(context: Context, pieces: Pieces, size: int, role: str) -> Path:
    taken, length = [], 0
    for piece in pieces():
        taken.append(piece)
        length += len(piece.encode())
        if length >= size:
            break
    text = "".join(taken)
    # An array is closed, so that the tool result is read as data.
    text = text.removesuffix(",") + "]" if taken[0] == "[" else text
    return context.conversation(f"hostile-{size}", corpus.carrying(text, role))


def read_rules(context: Context) -> list[Rule]:
    listing = context.scratch / "rules.jsonl"
    time_once(Command([context.binary, "rules", "--format", "json"], stdout=listing), context.scale.limit_seconds)
    rules = map(json.loads, listing.read_bytes().splitlines())
    return [rule for rule in rules if worst_cases.examples(rule, "matches") or worst_cases.examples(rule, "ignores")]


def role_of(rule: Rule) -> str:
    return next((role for role in ("tool", "user", "assistant", "system") if role in rule["speakers"]), "tool")


def cost_of(context: Context, rule: Rule) -> float:
    size = TEXT_BYTES // context.scale.divisor // GROWTH
    file = write(context, worst_cases.near_misses([rule]), size, role_of(rule))
    try:
        return context.net_seconds(time_once(context.sanitize(file), context.scale.limit_seconds)) / size_of(file)
    except RunError as error:
        raise RunError(f"rule {rule['id']}: {error}") from error
