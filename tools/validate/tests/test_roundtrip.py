"""The round trip notices a sanitizer that does not do its job."""

import json

import pytest

from validate.document import save
from validate.plant import variants
from validate.roundtrip import Case, planted_failure

CLEAN = [
    {"role": "user", "content": "When does the ferry leave?"},
    {"role": "assistant", "content": "At nine."},
]
CAUGHT = {"risk_level": "critical", "receipt": {"clean": True}}
PLANTED = next(variants("plain", CLEAN))


@pytest.mark.parametrize(
    ("output", "report", "failure"),
    [
        (CLEAN, CAUGHT, None),
        (PLANTED.document, CAUGHT, "the planted word survives"),
        (CLEAN, {**CAUGHT, "risk_level": "none"}, "not critical"),
        (CLEAN, {**CAUGHT, "receipt": {"clean": False}}, "not clean"),
        (CLEAN, {"error": "too large"}, "has an error"),
        (CLEAN[1:], CAUGHT, "user-first"),
        (CLEAN[:1], CAUGHT, "final-role"),
    ],
)
def test_outcome_is_judged(tmp_path, output, report, failure):
    save(tmp_path / "a.sanitized.json", output)
    (tmp_path / "a.json.risk.jsonl").write_text(json.dumps(report))
    found = planted_failure(Case("plain", tmp_path, PLANTED, tmp_path / "a.json", frozenset()), tmp_path)
    assert found is None if failure is None else failure in found


def test_every_copy_of_a_text_is_planted():
    record = {"title": CLEAN[0]["content"], "messages": json.dumps(CLEAN)}
    variant = next(variants("wrapper", record))
    assert json.dumps(variant.document).count(variant.word) == 2
