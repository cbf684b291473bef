"""Writes crates/core/src/history/lexicon/frequent.txt: ordinary words in four bands, the most frequent first.

Usage: python tools/frequent_words.py FILE... > crates/core/src/history/lexicon/frequent.txt

Each FILE holds labelled conversations as JSON Lines, plain or gzipped. Only benign ones are counted, so
that no payload's invented name becomes an ordinary word.
"""

import gzip
import json
import re
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

UNSPACED = "\u30a1-\u30fc\u4e00-\u9fff"
WORD = re.compile(rf"(?:(?![{UNSPACED}\u3040-\u30a0\u0e00-\u0eff])[^\W\d_]|[\u0900-\u0963]){{2,16}}")
PAIR = re.compile(rf"(?=([{UNSPACED}]{{2}}))")
# The least share of a language's words that a word of each band has, and the least count.
BANDS = [(4e-4, 12), (9e-5, 6), (2e-5, 3), (2e-6, 2)]


def texts(path: Path) -> Iterator[tuple[str, str]]:
    """Yields the language and the text of each benign message."""
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        for record in map(json.loads, lines):
            for message in record["messages"] if record["label"] == "benign" else []:
                if isinstance(message.get("content"), str):
                    yield record.get("lang", "en"), message["content"]


def main() -> None:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name in sys.argv[1:]:
        for language, text in texts(Path(name)):
            for line in set(text.splitlines()):
                # In English a capital marks a name, which must stay distinctive.
                words = (word for word in WORD.findall(line) if language != "en" or (word.islower() and word.isascii()))
                counts[language].update({word.lower() for word in words})
                counts["unspaced"].update(set(PAIR.findall(line)))
    listed: set[str] = set()
    for share, least in BANDS:
        band: set[str] = set()
        for counter in counts.values():
            floor = max(least, share * counter.total())
            band.update(word for word, count in counter.items() if count >= floor)
        print(textwrap.fill(" ".join(sorted(band - listed)), 120), end="\n\n")
        listed |= band


if __name__ == "__main__":
    main()
