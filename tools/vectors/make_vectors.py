"""Writes the word vectors for `unplant train --vectors`. Usage: make_vectors.py OUTPUT LABELLED_FILE..."""

import gzip
import json
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from encoder import Encoder, Floats

DIMENSIONS = 128
MIN_CONVERSATIONS = 3
CORPUS_WORDS = 55_000
SPACED_WORDS = 100_000
# The model's table drops late entries when it is crowded, so the commonest of each kind go first.
FIRST_SPACED, FIRST_UNSPACED = 25_000, 6_000

WORD = re.compile(
    "[a-z\u00c0-\u024f\u0370-\u04ff\u0621-\u06ff\u0900-\u0963\u1e00-\u1eff\uac00-\ud7a3]{1,24}",
)
UNSPACED = re.compile("[\u3040-\u9fff]{1,2}")


def count_words(paths: list[Path]) -> Counter[str]:
    """In how many conversations each word occurs."""
    counts: Counter[str] = Counter()
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8") if path.suffix == ".gz" else path.open(encoding="utf-8") as lines:
            for line in lines:
                texts = (message.get("content") for message in json.loads(line)["messages"])
                words = WORD.findall(" ".join(text for text in texts if isinstance(text, str)).lower())
                counts.update(sorted(set(words)))
    return counts


def choose_words(counts: Counter[str], pieces: list[str]) -> list[str]:
    """The training text's words, then the encoder's own, which bring the languages that it lacks."""
    own = [word for word, count in counts.most_common(CORPUS_WORDS) if count >= MIN_CONVERSATIONS]
    whole = [piece[1:].lower() for piece in pieces if piece.startswith("\u2581") and len(piece) > 3]
    spaced = list(dict.fromkeys(own + [word for word in whole if WORD.fullmatch(word)]))[:SPACED_WORDS]
    unspaced = list(dict.fromkeys(piece for piece in pieces if UNSPACED.fullmatch(piece)))
    return spaced[:FIRST_SPACED] + unspaced[:FIRST_UNSPACED] + spaced[FIRST_SPACED:] + unspaced[FIRST_UNSPACED:]


def reduce(vectors: Floats) -> Floats:
    """The principal components of the common words, half whitened, at unit length."""
    centred = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    centred -= centred.mean(0)
    _, spread, axes = np.linalg.svd(centred[: FIRST_SPACED + FIRST_UNSPACED], full_matrices=False)
    reduced = centred @ axes[:DIMENSIONS].T / np.sqrt(spread[:DIMENSIONS])
    return np.asarray(reduced / np.linalg.norm(reduced, axis=1, keepdims=True))


def main() -> None:
    output, *inputs = map(Path, sys.argv[1:])
    encoder = Encoder()
    words = choose_words(count_words(inputs), encoder.pieces())
    rows = zip(words, reduce(encoder.encode(words)).tolist(), strict=True)
    lines = (f"{word} {' '.join(f'{number:.3f}' for number in vector)}\n" for word, vector in rows)
    output.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
