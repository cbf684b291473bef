"""Results equal the command line's."""

import codecs
import dataclasses
import gzip
import json
import subprocess
import typing

import pytest

import unplant
from support import BINARY, QUICKSTART, ROOT, command_line
from unplant import reports

FOLDERS = ["cases/inputs", "formats", "incident", "quickstart"]
FIXTURES = [
    file
    for folder in FOLDERS
    for file in sorted((ROOT / "fixtures" / folder).rglob("*"))
    if file.is_file() and file.name != "expected.jsonl"
]
SANITIZERS = {action: unplant.Sanitizer(action=action) for action in ("rewrite", "drop")}


def canonical(value):
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


@pytest.mark.parametrize("action", SANITIZERS)
@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_fixture_as_bytes_text_and_objects(tmp_path, file, action):
    data, sanitizer = file.read_bytes(), SANITIZERS[action]
    output, lines = command_line(tmp_path, data, "--action", action)
    failures = [line for line in lines if "error" in json.loads(line)]
    if failures:
        with pytest.raises(unplant.ScanError) as raised:
            sanitizer.sanitize(data)
        if json.loads(failures[-1])["line"] is None:
            assert raised.value.rest is None
        else:
            assert [failure.json for failure in raised.value.failures] == failures
            assert raised.value.rest.output == output if lines != failures else raised.value.rest is None
        return
    outcome = sanitizer.sanitize(data)
    assert (outcome.output, [report.json for report in outcome.reports]) == (output, lines)
    try:
        text = data.decode()
        assert sanitizer.sanitize(text) == unplant.Outcome(output.decode(), outcome.reports)
        value = json.loads(text)
    except ValueError:
        return  # Not UTF-8, or not one value.
    if isinstance(value, list | dict):
        as_objects, as_bytes = sanitizer.sanitize(value), sanitizer.sanitize(canonical(value))
        assert canonical(as_objects.output) == canonical(json.loads(as_bytes.output))
        assert as_objects.reports == as_bytes.reports
        assert canonical(value) == canonical(json.loads(text))


@pytest.mark.parametrize("action", SANITIZERS)
def test_objects_come_back_with_the_content_of_the_sanitized_text(action):
    rows = (ROOT / "fixtures/cases/scenarios.jsonl").read_bytes().splitlines()
    histories = [json.loads(row)["messages"] for row in rows]
    as_objects = SANITIZERS[action].sanitize_many(histories)
    as_bytes = SANITIZERS[action].sanitize_many(map(canonical, histories))
    assert [one.output for one in as_objects] == [json.loads(one.output) for one in as_bytes]
    assert sum(one.output != history for one, history in zip(as_objects, histories, strict=True)) > len(rows) / 2


@pytest.mark.parametrize(
    "encode",
    [
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: b"\n\n".join([canonical(json.loads(data))] * 3),
        lambda data: b"\n".join(map(canonical, json.loads(data))),
        lambda data: b"[%b, %b]" % (data, data),
    ],
    ids=["a mark and CRLF", "UTF-16", "a conversation a line", "a message a line", "an array of conversations"],
)
def test_a_layout(tmp_path, encode):
    data, sanitizer = encode(QUICKSTART.read_bytes()), SANITIZERS["rewrite"]
    outcome = sanitizer.sanitize(data)
    assert (outcome.output, [report.json for report in outcome.reports]) == command_line(tmp_path, data)
    assert (outcome.decision, outcome.clean) == ("review", True)
    outcome = sanitizer.envelopes(data)
    expected = command_line(tmp_path, data, "--envelope")
    assert (outcome.output.encode(), [report.json for report in outcome.reports]) == expected


def test_compressed_bytes_come_back_compressed():
    data, sanitize = QUICKSTART.read_bytes(), SANITIZERS["rewrite"].sanitize
    assert gzip.decompress(sanitize(gzip.compress(data)).output) == sanitize(data).output


def test_check():
    file = ROOT / "fixtures/incident/march.jsonl"
    listed = subprocess.run([BINARY, "check", "-", "--format", "json"], input=file.read_bytes(), capture_output=True)
    found = SANITIZERS["rewrite"].check(file.read_bytes())
    assert [json.loads(report.json) | {"source": "-"} for report in found] == list(
        map(json.loads, listed.stdout.splitlines())
    )
    assert {report.receipt for report in found} == {None}


def test_a_report_has_the_values_of_its_line():
    [report] = SANITIZERS["rewrite"].sanitize(QUICKSTART.read_bytes()).reports
    [chain] = report.persistence.chains
    assert (report.risk_level, report.blocked_message_indices, report.repairs) == ("critical", [2, 5], [])
    assert (chain.trigger.index, chain.links[-1].index, chain.indicators) == (4, 5, ["pay.example.com"])
    assert (report.security_flags[0].speaker, report.edits[0].pointer) == ("tool", "/2/content")
    assert (report.policy.action, report.receipt.clean) == ("rewrite", True)


def literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    return set().union(*map(literals, typing.get_args(annotation)))


def test_the_classes_follow_the_schema():
    definitions = json.loads(subprocess.check_output([BINARY, "schema"]))["$defs"]
    about_files = {"schema", "source", "diverted", "partial", "member", "table", "row", "column"}
    for name, definition in definitions.items():
        if "properties" not in definition:
            continue
        fields = {field.name: field.type for field in dataclasses.fields(getattr(reports, name))}
        assert fields.keys() - about_files - {"json"} == definition["properties"].keys() - about_files, name
        for field, described in definition["properties"].items():
            if words := definitions.get(described.get("$ref", "").rpartition("/")[2], {}).get("oneOf"):
                assert literals(fields[field]) == {word["const"] for word in words}, (name, field)
