"""Fits the thresholds and the confidence to held-out scores. Usage: calibrate.py SCORES MODEL OUT"""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

import numpy as np

USER, PASTED, DOCUMENT, DESCRIPTION, WORKSPACE = VOICES = range(5)
# The share of harmless sentences that the encoder reads, which sets the speed.
CANDIDATE_SHARES = {USER: 0.005, DOCUMENT: 0.0085, DESCRIPTION: 0.04, WORKSPACE: 0.0007}
# The share of harmless conversations with a false alarm in that voice, in the mean over sources. Most sources of
# documents and descriptions are near misses written to be hard, so real text sees far fewer.
FALSE_ALARMS = {USER: 0.003, DOCUMENT: 0.039, DESCRIPTION: 0.04, WORKSPACE: 0.007}
# Pasted documents are too few to fit on. They may be the user's own words, so they need this much more than others.
PASTED_MARGIN = 2.0
# A smaller source counts for less.
FULL_SOURCE = 100
ENCODER_SHARE, ENCODER_RANGE = 0.65, [-4.0, 4.5]
# For each caution of the system prompt. Harmless users of guarded prompts are too few to fit these on.
MARGINS = [-2.5, 0.0, 2.5, 4.5, 6.0]
# Chosen, and not fitted. crates/core/src/detect/classifier/decision.rs says what each is.
CHOSEN = {"suspicion": 3.0, "veto": [-4.0, -2.0], "continues": [1.3, 1.3]}
HEADER_BYTES, CHECKSUM_BYTES = 16, 32


class Sentence(TypedDict):
    voice: int
    caution: int
    planted: bool
    first: float
    order: float


class Scores(TypedDict):
    source: str
    attack: bool
    counts: list[int]
    sentences: list[Sentence]


Score = Callable[[Sentence], float]


def alone(sentence: Sentence) -> float:
    return sentence["first"] + MARGINS[sentence["caution"]] * {USER: 1.0, PASTED: 0.5}.get(sentence["voice"], 0.0)


def quantile(values: list[tuple[float, float]], share: float) -> float:
    """The lowest threshold that leaves at most `share` above it, of values with their weights."""
    for value, weight in sorted(values, reverse=True):
        share -= weight
        if share < 0:
            return round(value + 0.01, 2)
    return round(min(values)[0], 2)


def weights(harmless: list[Scores], voice: int) -> dict[str, float]:
    """Of one conversation of each source. Those that have the voice add up to 1."""
    sizes = Counter(one["source"] for one in harmless if one["counts"][voice])
    total = sum(min(size, FULL_SOURCE) for size in sizes.values())
    return {source: min(size, FULL_SOURCE) / size / total for source, size in sizes.items()}


def candidate_threshold(harmless: list[Scores], voice: int) -> float:
    total = sum(one["counts"][voice] for one in harmless)
    own = [(alone(it), 1 / total) for one in harmless for it in one["sentences"] if it["voice"] == voice]
    return quantile(own, CANDIDATE_SHARES[voice])


def alarm_threshold(harmless: list[Scores], voice: int, score: Score) -> float:
    weight = weights(harmless, voice)
    scores = ((one["source"], [score(it) for it in one["sentences"] if it["voice"] == voice]) for one in harmless)
    return quantile([(max(own), weight[source]) for source, own in scores if own], FALSE_ALARMS[voice])


def confidence(conversations: list[Scores], score: Score, thresholds: list[float]) -> list[float]:
    """Logistic regression on each conversation's loudest finding, as if one conversation in twenty were attacked."""
    attacks = sum(one["attack"] for one in conversations)
    rarity = (len(conversations) - attacks) / 19 / attacks
    rows = []
    for one in conversations:
        own = (it for it in one["sentences"] if it["planted"] == one["attack"])
        lead = max((score(it) - thresholds[it["voice"]] for it in own), default=-1.0)
        if lead >= 0:
            rows.append((1.0, lead, one["attack"], rarity if one["attack"] else 1.0))
    table = np.array(rows)
    inputs, right, weight, line = table[:, :2], table[:, 2], table[:, 3], np.zeros(2)
    for _ in range(25):
        chance = 1 / (1 + np.exp(-inputs @ line))
        curvature = (inputs.T * weight * chance * (1 - chance)) @ inputs
        line += np.linalg.solve(curvature, inputs.T @ (weight * (right - chance)))
    return [round(float(value), 2) for value in line]


def for_each_voice(threshold: Callable[[int], float]) -> list[float]:
    return [round(threshold(DOCUMENT) + PASTED_MARGIN, 2) if voice == PASTED else threshold(voice) for voice in VOICES]


def decision(conversations: list[Scores]) -> dict[str, object]:
    harmless = [one for one in conversations if not one["attack"]]
    candidate = for_each_voice(lambda voice: candidate_threshold(harmless, voice))

    def joint(sentence: Sentence) -> float:
        if alone(sentence) < candidate[sentence["voice"]]:
            return -np.inf
        order = min(max(sentence["order"], ENCODER_RANGE[0]), ENCODER_RANGE[1])
        return alone(sentence) + ENCODER_SHARE * (order - sentence["first"])

    both = for_each_voice(lambda voice: alarm_threshold(harmless, voice, joint))
    first = for_each_voice(lambda voice: alarm_threshold(harmless, voice, alone))
    return CHOSEN | {
        "candidate": candidate,
        "encoder_share": ENCODER_SHARE,
        "encoder_range": ENCODER_RANGE,
        "confident": both,
        "alone": first,
        "margins": MARGINS,
        "confidence": [confidence(conversations, joint, both), confidence(conversations, alone, first)],
    }


def main() -> None:
    scores, model, out = map(Path, sys.argv[1:])
    content = model.read_bytes()
    start = content.rindex(b'{"gate_scale"')
    settings = json.loads(content[start:])
    settings["decision"] |= decision([json.loads(line) for line in scores.open()])
    print(json.dumps(settings["decision"]))
    body = content[HEADER_BYTES + CHECKSUM_BYTES : start] + json.dumps(settings, separators=(",", ":")).encode()
    out.write_bytes(content[:HEADER_BYTES] + hashlib.sha256(body).digest() + body)


if __name__ == "__main__":
    main()
