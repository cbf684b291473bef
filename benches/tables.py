"""Markdown tables whose rows are held against targets."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from measure import RunError


class Tables:
    """Prints each row as soon as it is measured, and counts the verdicts."""

    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self.width = 0

    def start(self, title: str, note: str, columns: list[str]) -> None:
        self.width = len(columns)
        print(f"\n## {title}\n\n{note}\n")
        show([*columns, "Target", "Met"])
        show(["---"] * (self.width + 2))

    def row(self, cells: list[str], target: str = "", is_met: bool | None = None) -> None:
        verdict = {True: "yes", False: "**no**", None: ""}[is_met]
        self.verdicts[{True: "met", False: "missed", None: "untargeted"}[is_met]] += 1
        show([*cells, target, verdict])

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """A run that fails becomes a row, so that the other rows are still measured."""
        try:
            yield
        except RunError as error:
            self.verdicts["failed"] += 1
            show([name, *[""] * self.width, f"**failed**: {error}"])


def show(cells: list[str]) -> None:
    print("|", " | ".join(re.sub(r"[|<\x00-\x1f\x7f-\x9f]", " ", cell) for cell in cells), "|", flush=True)
